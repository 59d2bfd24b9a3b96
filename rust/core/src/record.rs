//! Structs of numbers whose fields keep their names outside Rust, as a table's columns.

pub trait Record: bytemuck::Pod {
    /// The name of each number in it, in order. A nested field has a dotted name.
    fn field_names(path: &str) -> Vec<String>;
}

impl Record for f64 {
    fn field_names(path: &str) -> Vec<String> {
        vec![path.trim_start_matches('.').to_owned()]
    }
}

/// Declares a struct that is a [`Record`]. Saved files hold these names, so a change needs a migration.
macro_rules! record {
    ($(#[$about:meta])* pub struct $name:ident { $($(#[$note:meta])* $access:vis $field:ident: $kind:ty,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $name { $($(#[$note])* $access $field: $kind,)+ }

        impl $crate::record::Record for $name {
            fn field_names(path: &str) -> Vec<String> {
                [$(<$kind>::field_names(&format!("{path}.{}", stringify!($field)))),+].concat()
            }
        }
    };
}
pub(crate) use record;
