//! Reductions written so that the compiler turns them into vector code. The order of additions is
//! fixed, so results do not depend on the instruction set.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use crate::vectorised;

pub const WIDTH: usize = 8;

#[derive(Clone, Copy)]
pub struct Lanes<const N: usize = WIDTH>(pub [f64; N]);

macro_rules! lanewise {
    ($($trait:ident $method:ident),*) => {$(
        impl<const N: usize> $trait for Lanes<N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, Mul mul);

impl<const N: usize> Lanes<N> {
    pub const ZERO: Self = Self([0.0; N]);

    #[inline(always)]
    pub fn splat(value: f64) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(from_fn(|lane| if self.0[lane] > other.0[lane] { self.0[lane] } else { other.0[lane] }))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(from_fn(|lane| if self.0[lane] < other.0[lane] { self.0[lane] } else { other.0[lane] }))
    }

    /// Combines the lanes pairwise.
    #[inline(always)]
    fn reduce(mut self, combine: impl Fn(f64, f64) -> f64) -> f64 {
        for half in (0..N.ilog2()).rev().map(|level| 1 << level) {
            (0..half).for_each(|lane| self.0[lane] = combine(self.0[lane], self.0[lane + half]));
        }
        self.0[0]
    }

    // Out of line, so that the optimiser vectorises along lanes and not across accumulators.
    #[inline(never)]
    pub fn sum(self) -> f64 {
        self.reduce(f64::add)
    }

    #[inline(never)]
    pub fn largest(self) -> f64 {
        self.reduce(|a, b| if a > b { a } else { b })
    }

    #[inline(never)]
    pub fn smallest(self) -> f64 {
        self.reduce(|a, b| if a < b { a } else { b })
    }
}

/// Folds equally long columns. The last lanes are filled with `padding`, which `step` must treat as no row.
#[inline(always)]
pub fn fold<const N: usize, S: Copy>(
    columns: [&[f64]; N],
    padding: [f64; N],
    mut state: S,
    step: impl Fn(S, [Lanes; N]) -> S,
) -> S {
    let (count, rest) = (columns[0].len() / WIDTH, columns[0].len() % WIDTH);
    let whole: [&[[f64; WIDTH]]; N] = from_fn(|c| &columns[c].as_chunks().0[..count]);
    for lanes in (0..count).map(|i| from_fn(|c| Lanes(whole[c][i]))) {
        state = step(state, lanes);
    }
    if rest > 0 {
        state = step(state, from_fn(|c| padded(&columns[c][count * WIDTH..], padding[c])));
    }
    state
}

#[inline(never)]
fn padded(values: &[f64], padding: f64) -> Lanes {
    Lanes(from_fn(|lane| *values.get(lane).unwrap_or(&padding)))
}

vectorised! {
pub fn sum(values: &[f64]) -> f64 {
    let sums = fold([values], [0.0], Lanes::ZERO, #[inline(always)] |total, [x]| total + x);
    sums.sum()
}
}

vectorised! {
/// `(Σw, Σw·x)`.
pub fn weighted_sum(values: &[f64], weights: &[f64]) -> (f64, f64) {
    let sums = fold([values, weights], [0.0; 2], [Lanes::ZERO; 2], #[inline(always)] |[mass, total], [x, w]| [mass + w, total + w * x]);
    (sums[0].sum(), sums[1].sum())
}
}

vectorised! {
/// `Σw·(x − centre)²`.
pub fn squared_deviation(values: &[f64], weights: &[f64], centre: f64) -> f64 {
    let centre = Lanes::splat(centre);
    let sums = fold([values, weights], [0.0; 2], Lanes::ZERO, #[inline(always)] |total, [x, w]| total + w * (x - centre) * (x - centre));
    sums.sum()
}
}

vectorised! {
/// The least and greatest value, or `(−∞, ∞)` if any is not finite.
pub fn extremes(values: &[f64]) -> (f64, f64) {
    let Some(&first) = values.first() else { return (f64::INFINITY, f64::NEG_INFINITY) };
    let start = [Lanes::splat(first), Lanes::splat(first), Lanes::ZERO];
    let sums = fold([values], [first], start, #[inline(always)] |[low, high, probe], [x]| [low.min(x), high.max(x), probe + x]);
    if sums[2].sum().is_finite() || values.iter().all(|value| value.is_finite()) {
        (sums[0].smallest(), sums[1].largest())
    } else {
        (f64::NEG_INFINITY, f64::INFINITY)
    }
}
}

/// A dot product with little set-up, for lines as short as a handful of actions.
#[inline(always)]
pub fn short_dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks(), b.as_chunks());
    let total = a.iter().zip(b).fold(Lanes::<4>::ZERO, |total, (&a, &b)| total + Lanes(a) * Lanes(b));
    a_rest.iter().zip(b_rest).fold(total.reduce(f64::add), |total, (a, b)| total + a * b)
}

#[inline(always)]
pub fn short_sum(line: &[f64]) -> f64 {
    let (whole, rest) = line.as_chunks();
    let total = whole.iter().fold(Lanes::<4>::ZERO, |total, &chunk| total + Lanes(chunk));
    rest.iter().fold(total.reduce(f64::add), f64::add)
}

/// `ln(1 + x)` for `x > −1` to a few units in the last place, without branches or tables.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    const TWO_52: f64 = (1u64 << 52) as f64;
    let y = 1.0 + x;
    // y = 2^k · m with m in [√½, √2), and ln m = 2 atanh((m − 1)/(m + 1)).
    let biased = y.to_bits().wrapping_add(1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits()) >> 52;
    let k = f64::from_bits(TWO_52.to_bits() | biased) - (TWO_52 + 1023.0);
    let m = f64::from_bits(y.to_bits().wrapping_sub(biased << 52).wrapping_add(1f64.to_bits()));
    let excess = if k == 0.0 { x } else { m - 1.0 };
    let s = excess / (2.0 + excess);
    let (s2, s4) = (s * s, s * s * (s * s));
    let even = 1.0 + s4 * (1.0 / 5.0 + s4 * (1.0 / 9.0 + s4 * (1.0 / 13.0 + s4 * (1.0 / 17.0))));
    let odd = 1.0 / 3.0 + s4 * (1.0 / 7.0 + s4 * (1.0 / 11.0 + s4 * (1.0 / 15.0 + s4 * (1.0 / 19.0))));
    k * std::f64::consts::LN_2 + 2.0 * s * (even + s2 * odd)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logarithm_matches_the_standard_library() {
        for x in [-0.999_999, -0.5, -0.3, -1e-9, 0.0, 1e-300, 1e-7, 0.41, 0.42, 1.0, 3e5, 1e200] {
            assert!((ln_1p(x) - f64::ln_1p(x)).abs() <= 1e-15 * f64::ln_1p(x).abs(), "{x}");
        }
    }

    #[test]
    fn extremes_see_a_nan_anywhere() {
        for place in 0..19 {
            let mut values = [1.0; 19];
            values[place] = f64::NAN;
            assert_eq!(extremes(&values), (f64::NEG_INFINITY, f64::INFINITY));
        }
    }
}
