//! Third co-moments of terms, which give the skew of any estimate. [`super::products`] defines `e` and `d`.

use super::WeightedMean;
use super::products::Move;
use crate::lanes::{self, Lanes};
use crate::record::record;
use crate::scores::Units;
use crate::vectorised;

record! {
/// For three terms, the sums over units of each one's `e` or `d`, multiplied.
pub struct Cubes {
    pub eee: f64,
    pub eed: f64,
    pub ede: f64,
    pub edd: f64,
    pub dee: f64,
    pub ded: f64,
    pub dde: f64,
    pub ddd: f64,
}
}

/// A term in one block.
pub(super) type Factor<'a> = (Units<'a>, WeightedMean);

impl Cubes {
    /// `moves` holds, for each of the three terms, how this side and the other one change.
    #[inline]
    pub(super) fn merge(&mut self, other: Self, moves: [[Move; 2]; 3]) {
        let ours = self.moved(moves.map(|[ours, _]| ours));
        let theirs = other.moved(moves.map(|[_, theirs]| theirs));
        *self = bytemuck::cast((ours + theirs).0);
    }

    /// Applies `e ← e + shift·d` to one factor after another, and then the shares.
    #[inline]
    fn moved(mut self, [first, second, third]: [Move; 3]) -> Lanes<8> {
        self.eee += first.shift * self.dee;
        self.eed += first.shift * self.ded;
        self.ede += first.shift * self.dde;
        self.edd += first.shift * self.ddd;

        self.eee += second.shift * self.ede;
        self.eed += second.shift * self.edd;
        self.dee += second.shift * self.dde;
        self.ded += second.shift * self.ddd;

        self.eee += third.shift * self.eed;
        self.ede += third.shift * self.edd;
        self.dee += third.shift * self.ded;
        self.dde += third.shift * self.ddd;
        Lanes(bytemuck::cast(self)) * Lanes::splat(first.share * second.share * third.share)
    }
}

/// The centre of a term's values, and what turns its weights into shares.
#[inline(always)]
fn constants((units, weighted): Factor) -> (Lanes, Lanes) {
    (Lanes::splat(weighted.mean), Lanes::splat(weighted.scale(units.exponent)))
}

/// Every unit has the same share, so the sums of `e` times shares alone are 0.
#[inline(always)]
fn plain_cubes((units, weighted): Factor) -> Cubes {
    let mean = Lanes::splat(weighted.mean);
    let step = |[squares, cubes]: [Lanes; 2], [x]: [Lanes; 1]| {
        let square = (x - mean) * (x - mean);
        [squares + square, cubes + square * (x - mean)]
    };
    let sums = lanes::fold([units.values], [weighted.mean], [Lanes::ZERO; 2], step);
    let share = weighted.scale(0.0);
    let [eed, eee] = sums.map(|sum| sum.sum() * share.powi(3));
    Cubes { eee, eed, ede: eed, edd: 0.0, dee: eed, ded: 0.0, dde: 0.0, ddd: share * share }
}

vectorised! {
/// Of a term with itself twice over, where the order of the factors does not matter.
pub(super) fn own_cubes(term: Factor) -> Cubes {
    let (mean, scale) = constants(term);
    if term.0.plain {
        return plain_cubes(term);
    }
    let sums = lanes::fold([term.0.values, term.0.weights], [0.0; 2], [Lanes::ZERO; 4], #[inline(always)] |[eee, eed, edd, ddd], [x, w]| {
        let d = w * scale;
        let e = d * (x - mean);
        let (ee, dd) = (e * e, d * d);
        [eee + ee * e, eed + ee * d, edd + e * dd, ddd + dd * d]
    });
    let [eee, eed, edd, ddd] = sums.map(Lanes::sum);
    Cubes { eee, eed, ede: eed, edd, dee: eed, ded: edd, dde: edd, ddd }
}
}

vectorised! {
pub(super) fn cross_cubes(j: Factor, k: Factor, l: Factor) -> Cubes {
    let [(mean_j, scale_j), (mean_k, scale_k), (mean_l, scale_l)] = [j, k, l].map(constants);
    let columns = [j.0.values, j.0.weights, k.0.values, k.0.weights, l.0.values, l.0.weights];
    let sums = lanes::fold(columns, [0.0; 6], [Lanes::ZERO; 8], #[inline(always)] |sums, [x_j, w_j, x_k, w_k, x_l, w_l]| {
        let ddd = (w_j * scale_j) * (w_k * scale_k) * (w_l * scale_l);
        let (gap_k, gap_l) = (x_k - mean_k, x_l - mean_l);
        let edd = ddd * (x_j - mean_j);
        let (eed, ded) = (edd * gap_k, ddd * gap_k);
        let products = [eed * gap_l, eed, edd * gap_l, edd, ded * gap_l, ded, ddd * gap_l, ddd];
        std::array::from_fn(|field| sums[field] + products[field])
    });
    bytemuck::cast(sums.map(Lanes::sum))
}
}

/// Of one term, and another twice over.
pub(super) fn times_square(once: Factor, twice: Factor) -> Cubes {
    let Cubes { eee, eed, ede, edd, dde, ddd, .. } = square_times(twice, once);
    Cubes { eee, eed: ede, ede, edd: dde, dee: eed, ded: edd, dde: edd, ddd }
}

vectorised! {
/// Of one term twice over, and another.
pub(super) fn square_times(twice: Factor, once: Factor) -> Cubes {
    let [(mean, scale), (other_mean, other_scale)] = [twice, once].map(constants);
    let columns = [twice.0.values, twice.0.weights, once.0.values, once.0.weights];
    let sums = lanes::fold(columns, [0.0; 4], [Lanes::ZERO; 6], #[inline(always)] |sums, [x, w, other_x, other_w]| {
        let (d, gap, other_gap) = (w * scale, x - mean, other_x - other_mean);
        let ddd = d * d * (other_w * other_scale);
        let edd = ddd * gap;
        let eed = edd * gap;
        let products = [eed * other_gap, eed, edd * other_gap, edd, ddd * other_gap, ddd];
        std::array::from_fn(|field| sums[field] + products[field])
    });
    let [eee, eed, ede, edd, dde, ddd] = sums.map(Lanes::sum);
    Cubes { eee, eed, ede, edd, dee: ede, ded: edd, dde, ddd }
}
}
