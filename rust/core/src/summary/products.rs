//! Weighted means with their co-moments: Welford's update, extended to ratios.
//!
//! A unit with value `x` and weight `w` has the share `d = w/Σw` and the influence `e = d·(x − mean)`.
//! Sums of products of `e` and `d` give the delta method's variance. A merge rescales and recentres
//! them, so nothing is ever a difference of large squares.

use super::WeightedMean;
use crate::lanes::{self, Lanes};
use crate::record::record;
use crate::scores::Units;
use crate::vectorised;
use crate::wide::Wide;

record! {
/// For two terms, the sums over units of the first's `e` or `d` times the second's.
pub struct Products {
    pub ee: f64,
    pub ed: f64,
    pub de: f64,
    pub dd: f64,
}
}

record! {
pub struct TermMoments {
    pub weighted: WeightedMean,
    /// Of the term with itself.
    pub products: Products,
    /// The greatest `d`.
    pub peak_share: f64,
}
}

impl TermMoments {
    pub(super) fn of(units: Units) -> Self {
        if units.plain { plain_moments(units.values) } else { weighted_moments(units) }
    }

    pub fn standard_error(&self, units: f64) -> f64 {
        (self.products.ee * units / (units - 1.0)).sqrt()
    }

    /// `(Σw)²/Σw²`.
    pub fn effective_units(&self) -> f64 {
        if self.products.dd > 0.0 { 1.0 / self.products.dd } else { 0.0 }
    }

    /// The most weight that one unit holds.
    pub fn heaviest_unit(&self) -> f64 {
        self.peak_share * self.weighted.total.value()
    }
}

/// How one side's `e` and `d` change in a merge: `e ← share·(e + shift·d)`, `d ← share·d`.
#[derive(Clone, Copy, Default)]
pub(super) struct Move {
    pub share: f64,
    pub shift: f64,
}

impl Products {
    #[inline]
    pub(super) fn merge(&mut self, other: Self, first: [Move; 2], second: [Move; 2]) {
        let moved = |p: Self, j: Move, k: Move| {
            let ee = p.ee + k.shift * p.ed + j.shift * (p.de + k.shift * p.dd);
            Lanes([ee, p.ed + j.shift * p.dd, p.de + k.shift * p.dd, p.dd]) * Lanes::splat(j.share * k.share)
        };
        *self = bytemuck::cast((moved(*self, first[0], second[0]) + moved(other, first[1], second[1])).0);
    }
}

impl TermMoments {
    #[inline]
    pub(super) fn merge(&mut self, other: &Self) -> [Move; 2] {
        let means = [self.weighted.mean, other.weighted.mean];
        let shares = self.weighted.merge(other.weighted);
        let moves = [0, 1].map(|side| Move { share: shares[side], shift: means[side] - self.weighted.mean });
        self.products.merge(other.products, moves, moves);
        self.peak_share = (shares[0] * self.peak_share).max(shares[1] * other.peak_share);
        moves
    }
}

vectorised! {
/// In one sweep, around the first value: a block is too short for that to cancel many digits.
fn plain_moments(values: &[f64]) -> TermMoments {
    let (count, first) = (values.len() as f64, Lanes::splat(values[0]));
    let [sum, squares] = lanes::fold([values], [values[0]], [Lanes::ZERO; 2], #[inline(always)] |[sum, squares], [x]| {
        let gap = x - first;
        [sum + gap, squares + gap * gap]
    });
    let (shift, share) = (sum.sum() / count, 1.0 / count);
    let ee = (squares.sum() * share - shift * shift) * share;
    TermMoments {
        weighted: WeightedMean { total: count.into(), mean: values[0] + shift },
        products: Products { ee, ed: 0.0, de: 0.0, dd: share },
        peak_share: share,
    }
}
}

vectorised! {
fn weighted_moments(units: Units) -> TermMoments {
    let columns = [units.values, units.weights];
    let [mass, total, heaviest] = lanes::fold(columns, [0.0; 2], [Lanes::ZERO; 3], #[inline(always)] |[mass, total, heaviest], [x, w]| {
        [mass + w, total + w * x, heaviest.max(w)]
    });
    let mass = mass.sum();
    if mass == 0.0 {
        return TermMoments::default();
    }
    let mean = total.sum() / mass;
    let (centre, scale) = (Lanes::splat(mean), Lanes::splat(1.0 / mass));
    let [ee, ed, dd] = lanes::fold(columns, [0.0; 2], [Lanes::ZERO; 3], #[inline(always)] |[ee, ed, dd], [x, w]| {
        let d = w * scale;
        let e = d * (x - centre);
        [ee + e * e, ed + e * d, dd + d * d]
    });
    let ed = ed.sum();
    TermMoments {
        weighted: WeightedMean { total: Wide::new(mass, units.exponent), mean },
        products: Products { ee: ee.sum(), ed, de: ed, dd: dd.sum() },
        peak_share: heaviest.largest() / mass,
    }
}
}

vectorised! {
pub(super) fn cross_products(first: (Units, WeightedMean), second: (Units, WeightedMean)) -> Products {
    let constants = |(units, weighted): (Units, WeightedMean)| {
        (Lanes::splat(weighted.mean), Lanes::splat(weighted.scale(units.exponent)))
    };
    let ((mean_j, scale_j), (mean_k, scale_k)) = (constants(first), constants(second));
    let columns = [first.0.values, first.0.weights, second.0.values, second.0.weights];
    let sums = lanes::fold(columns, [0.0; 4], [Lanes::ZERO; 4], #[inline(always)] |[ee, ed, de, dd], [x_j, w_j, x_k, w_k]| {
        let both = (w_j * scale_j) * (w_k * scale_k);
        let (left, gap_k) = (both * (x_j - mean_j), x_k - mean_k);
        [ee + left * gap_k, ed + left, de + both * gap_k, dd + both]
    });
    bytemuck::cast(sums.map(Lanes::sum))
}
}
