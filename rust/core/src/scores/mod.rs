//! Rows to units: a [`Plan`] of vector operations, run over cache-sized blocks of a [`Batch`].
//!
//! Every estimator is a function of weighted means of such scores, so one pass feeds them all.

mod batch;
mod block;
mod episodes;
mod operations;
mod plan;
mod scan;

pub use batch::{Batch, Column, Layout, Matrix};
pub use block::{Block, Units};
pub use operations::{Binary, Unary};
pub use plan::{Op, Plan, Term};
pub use scan::{fold, values};
