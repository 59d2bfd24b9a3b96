//! The numerics of off-policy evaluation. Nothing here knows Python.
//!
//! [`scores`] turns rows into units, [`summary`] turns units into sums that merge, and [`resample`]
//! draws them again. [`risk`] is the return distribution, and [`bounds`] holds the guarantees.

pub mod bounds;
mod cache;
pub mod group;
pub mod ids;
mod lanes;
pub mod markov;
pub mod rankers;
pub mod record;
pub mod resample;
pub mod risk;
pub mod scores;
pub mod summary;
pub mod wide;
pub mod workers;

#[derive(Debug, thiserror::Error, PartialEq)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    Invalid(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Compiles a function once for each vector instruction set, and picks one at run time.
macro_rules! vectorised {
    ($function:item) => {
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512dq+avx512vl+avx512bw+bmi1+bmi2",
            "x86_64+avx2+bmi1+bmi2"
        ))]
        $function
    };
}
pub(crate) use vectorised;
