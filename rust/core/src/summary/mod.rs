//! Units to summaries: sums that merge, and the estimates that follow from them.

mod block_sums;
pub mod buckets;
pub mod by_segment;
mod cluster_shard;
pub mod cluster_sums;
pub mod cubes;
pub mod formula;
pub mod greatest;
pub mod heaviest;
pub mod influence;
pub mod levers;
pub mod moments;
pub mod outliers;
pub mod products;
pub mod replicates;
pub mod sketch;
pub mod steps;

use crate::record::record;
use crate::wide::Wide;

record! {
/// A weighted mean that merges without overflow or cancellation.
pub struct WeightedMean {
    pub total: Wide,
    pub mean: f64,
}
}

impl WeightedMean {
    /// Adds `other`, and returns the shares of the new total that the two sides hold.
    #[inline]
    pub fn merge(&mut self, other: Self) -> [f64; 2] {
        if other.total.is_zero() {
            return [1.0, 0.0];
        }
        if self.total.is_zero() {
            *self = other;
            return [0.0, 1.0];
        }
        let total = self.total + other.total;
        let shares = [(self.total / total).value(), (other.total / total).value()];
        let gap = other.mean - self.mean;
        let mean =
            if shares[0] >= shares[1] { self.mean + shares[1] * gap } else { other.mean - shares[0] * gap };
        *self = Self { total, mean };
        shares
    }

    /// The mean, or NaN if nothing has weight.
    pub fn value(&self) -> f64 {
        if self.total.is_zero() { f64::NAN } else { self.mean }
    }

    /// What turns weights in units of `2^exponent` into shares of the total.
    pub fn scale(&self, exponent: f64) -> f64 {
        if self.total.is_zero() { 0.0 } else { (Wide::new(1.0, exponent) / self.total).value() }
    }
}
