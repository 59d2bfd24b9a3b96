//! The distribution of returns (Chandak et al. 2021): its CDF, its statistics and their bootstrap.

pub mod bootstrap;
mod cdf;
pub mod drift;
pub mod sort;
mod tiled;

pub use cdf::{Cdf, Statistic, accumulate};
