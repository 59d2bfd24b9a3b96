//! Rows to units: a [`Plan`] of vector operations, run over cache-sized blocks of a [`Batch`].
//!
//! Every estimator is a function of weighted means of such scores, so one pass feeds them all.

mod batch;
mod block;
mod episodes;
mod lines;
mod operations;
mod plan;
mod prefetch;
mod scan;
mod staging;

pub use batch::{Batch, Column, Layout, Matrix};
pub use block::{Block, Units};
pub use lines::softmax;
pub use operations::{Binary, Unary};
pub use plan::{Instruction, Op, Plan, Term};
pub use scan::{each_block, fold, fold_chunks, unit_columns, values};
