//! How far one episode's reward can move an estimate. The calibrated interval sizes its extra unit by these.

use crate::lanes::{self, Lanes};
use crate::record::record;
use crate::vectorised;

record! {
/// `Σℓ²` and `Σℓ³` of some levers' sizes.
pub struct Powers {
    pub squares: f64,
    pub cubes: f64,
}
}

record! {
pub struct LeverSums {
    /// Over the episodes whose lever is positive.
    pub up: Powers,
    pub down: Powers,
    /// Over clusters, whose lever is the sum of their episodes' sizes. Zero if there are none.
    pub clusters: Powers,
}
}

impl Powers {
    /// `Σℓ³/Σℓ²`: the size of the levers that carry the variance.
    pub fn typical(self) -> f64 {
        if self.squares > 0.0 { self.cubes / self.squares } else { 0.0 }
    }

    fn add(&mut self, other: Self) {
        self.squares += other.squares;
        self.cubes += other.cubes;
    }
}

impl LeverSums {
    pub(super) fn of(levers: &[f64], cluster_sizes: &[f64]) -> Self {
        let [up, down] = by_sign(levers);
        let [clusters, _] =
            if cluster_sizes.is_empty() { Default::default() } else { by_sign(cluster_sizes) };
        Self { up, down, clusters }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.up.add(other.up);
        self.down.add(other.down);
        self.clusters.add(other.clusters);
    }
}

vectorised! {
fn by_sign(levers: &[f64]) -> [Powers; 2] {
    let sums = lanes::fold([levers], [0.0], [Lanes::ZERO; 4], #[inline(always)] |[up_2, up_3, down_2, down_3], [lever]| {
        let up = lever.max(Lanes::ZERO);
        let down = up - lever;
        let (up_squared, down_squared) = (up * up, down * down);
        [up_2 + up_squared, up_3 + up_squared * up, down_2 + down_squared, down_3 + down_squared * down]
    });
    bytemuck::cast(sums.map(Lanes::sum))
}
}
