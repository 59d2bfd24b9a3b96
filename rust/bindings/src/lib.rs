//! A file for each type that crosses between Python and `offpolicy-core`. They only convert;
//! `_core.pyi` describes each call.

mod arrays;
mod bootstrap;
mod bounds;
mod cdf;
mod cluster_sums;
mod group;
mod histogram;
#[cfg(target_os = "linux")]
mod huge_pages;
mod ids;
mod inputs;
mod markov;
mod moments;
mod operations;
mod pool;
mod program;
mod rankers;
mod returns;
mod sketch;
mod statistic;
mod steps;
mod tables;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::{
        bootstrap::{Bca, Replicates, Size, normal_quantile},
        bounds::{BandEdges, Evidence, band_bounds, key_point_band, skewed_quantiles},
        cdf::Cdf,
        cluster_sums::ClusterSums,
        group::{draw_counts, group_rows, repeat_indices},
        histogram::Histogram,
        ids::{factorize, factorize_text, recode},
        markov::{Course, count_action_values, count_course, count_refits, count_returns, resampled_sums},
        moments::{Estimates, Levers, Moments, Span},
        pool::{get_threads, set_threads},
        program::{Program, softmax},
        rankers::Ranker,
        returns::{bin_masses, bins_of, drift_deviations, equal_count_edges, sort_pairs},
        sketch::{Sketch, per_test},
        statistic::Statistic,
        steps::StepSums,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const OUTLIER_RANKS: usize = offpolicy_core::summary::outliers::RANKS;
    #[pymodule_export]
    const HEAVY_CLUSTERS: usize = offpolicy_core::summary::heaviest::KEPT;
}
