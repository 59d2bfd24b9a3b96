//! Arrays in, arrays out. The statistics live in `offpolicy-core`; `_core.pyi` describes each call.

mod arrays;
mod bounds;
mod diagnostics;
mod expr;
mod graph;
mod group;
#[cfg(target_os = "linux")]
mod huge_pages;
mod ids;
mod plan;
mod pool;
mod risk;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::bounds::{
        Evidence, band_bounds, histogram, key_point_band, merge_histograms, merge_sketches, sketch_bounds,
    };
    #[pymodule_export]
    use crate::diagnostics::{assess, normality, verdicts};
    #[pymodule_export]
    use crate::expr::{Expr, constant, spread};
    #[pymodule_export]
    use crate::graph::Graph;
    #[pymodule_export]
    use crate::group::{draw_counts, group_rows, repeat_indices};
    #[pymodule_export]
    use crate::ids::{factorize, factorize_text, recode};
    #[pymodule_export]
    use crate::plan::{Plan, fit_steps, merge_steps, softmax};
    #[pymodule_export]
    use crate::pool::{get_threads, set_threads};
    #[pymodule_export]
    use crate::risk::{
        Cdf, bca, bin_masses, bins_of, drift_deviations, equal_count_edges, normal_quantile, sort_pairs,
    };

    #[pymodule_export]
    const FEWEST_EFFECTIVE: f64 = offpolicy_core::summary::diagnostics::FEWEST_EFFECTIVE;
    #[pymodule_export]
    const MOST_CONCENTRATION: f64 = offpolicy_core::summary::diagnostics::MOST_CONCENTRATION;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
