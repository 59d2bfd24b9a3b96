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

vectorised! {
/// Of a term with itself twice over, where the order of the factors does not matter.
pub(super) fn own_cubes(term: Factor) -> Cubes {
    let (mean, scale) = constants(term);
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
