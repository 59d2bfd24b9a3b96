//! Reductions written so that the compiler turns them into vector code. The order of additions is
//! fixed, so results do not depend on the instruction set.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use crate::vectorised;

pub const WIDTH: usize = 4;

#[derive(Clone, Copy)]
pub struct Lanes(pub [f64; WIDTH]);

macro_rules! lanewise {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Lanes {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, Mul mul);

impl Lanes {
    pub const ZERO: Self = Self([0.0; WIDTH]);

    #[inline(always)]
    pub fn splat(value: f64) -> Self {
        Self([value; WIDTH])
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(from_fn(|lane| if self.0[lane] > other.0[lane] { self.0[lane] } else { other.0[lane] }))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self(from_fn(|lane| if self.0[lane] < other.0[lane] { self.0[lane] } else { other.0[lane] }))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(from_fn(|lane| self.0[lane].abs()))
    }

    // Out of line, so that the optimiser vectorises along lanes and not across accumulators.
    #[inline(never)]
    pub fn sum(self) -> f64 {
        (self.0[0] + self.0[1]) + (self.0[2] + self.0[3])
    }

    #[inline(never)]
    pub fn largest(self) -> f64 {
        self.0.into_iter().fold(f64::NEG_INFINITY, f64::max)
    }

    #[inline(never)]
    pub fn smallest(self) -> f64 {
        self.0.into_iter().fold(f64::INFINITY, f64::min)
    }
}

/// Folds equally long columns into two interleaved states, which hides the latency of additions.
/// The last lanes are filled with `padding`, which `step` must treat as no row.
#[inline(always)]
pub fn fold<const N: usize, S: Copy>(
    columns: [&[f64]; N],
    padding: [f64; N],
    start: S,
    step: impl Fn(S, [Lanes; N]) -> S,
) -> [S; 2] {
    let length = columns[0].len();
    let pairs = length / (2 * WIDTH);
    let whole: [&[[[f64; WIDTH]; 2]]; N] = from_fn(|c| &columns[c].as_chunks().0.as_chunks().0[..pairs]);
    let (mut even, mut odd) = (start, start);
    for pair in (0..pairs).map(|i| from_fn::<_, N, _>(|c| &whole[c][i])) {
        even = step(even, from_fn(|c| Lanes(pair[c][0])));
        odd = step(odd, from_fn(|c| Lanes(pair[c][1])));
    }
    for first in (pairs * 2 * WIDTH..length).step_by(WIDTH) {
        let padded = |c: usize| Lanes(from_fn(|lane| *columns[c].get(first + lane).unwrap_or(&padding[c])));
        even = step(even, from_fn(padded));
    }
    [even, odd]
}

vectorised! {
pub fn sum(values: &[f64]) -> f64 {
    let [a, b] = fold([values], [0.0], Lanes::ZERO, |total, [x]| total + x);
    (a + b).sum()
}
}

vectorised! {
/// `(Σw, Σw·x)`.
pub fn weighted_sum(values: &[f64], weights: &[f64]) -> (f64, f64) {
    let [a, b] = fold([values, weights], [0.0; 2], [Lanes::ZERO; 2], |[mass, total], [x, w]| [mass + w, total + w * x]);
    ((a[0] + b[0]).sum(), (a[1] + b[1]).sum())
}
}

vectorised! {
/// `Σw·(x − centre)²`.
pub fn squared_deviation(values: &[f64], weights: &[f64], centre: f64) -> f64 {
    let centre = Lanes::splat(centre);
    let [a, b] = fold([values, weights], [0.0; 2], Lanes::ZERO, |total, [x, w]| total + w * (x - centre) * (x - centre));
    (a + b).sum()
}
}

vectorised! {
/// The least and greatest value, or `(−∞, ∞)` if any is not finite.
pub fn extremes(values: &[f64]) -> (f64, f64) {
    let Some(&first) = values.first() else { return (f64::INFINITY, f64::NEG_INFINITY) };
    let start = [Lanes::splat(first), Lanes::splat(first), Lanes::ZERO];
    let [a, b] = fold([values], [first], start, |[low, high, probe], [x]| [low.min(x), high.max(x), probe + x * Lanes::ZERO]);
    if (a[2] + b[2]).sum() == 0.0 {
        (a[0].min(b[0]).smallest(), a[1].max(b[1]).largest())
    } else {
        (f64::NEG_INFINITY, f64::INFINITY)
    }
}
}

/// A dot product with little set-up, for lines as short as a handful of actions.
#[inline(always)]
pub fn short_dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks(), b.as_chunks());
    let Lanes(total) = a.iter().zip(b).fold(Lanes::ZERO, |total, (&a, &b)| total + Lanes(a) * Lanes(b));
    a_rest
        .iter()
        .zip(b_rest)
        .fold((total[0] + total[2]) + (total[1] + total[3]), |total, (a, b)| total + a * b)
}

/// The sum of a short line, or its least entry if that is negative.
#[inline(always)]
pub fn short_mass(line: &[f64]) -> f64 {
    let (whole, rest) = line.as_chunks();
    let (mut total, mut signs) = (Lanes::ZERO, [0; WIDTH]);
    for &chunk in whole {
        total = total + Lanes(chunk);
        signs = from_fn(|lane| signs[lane] | chunk[lane].to_bits());
    }
    let start = (
        (total.0[0] + total.0[2]) + (total.0[1] + total.0[3]),
        (signs[0] | signs[2]) | (signs[1] | signs[3]),
    );
    let (total, signs) = rest.iter().fold(start, |(total, signs), x| (total + x, signs | x.to_bits()));
    if signs >> 63 == 0 {
        total
    } else {
        line.iter().copied().filter(|&x| x < 0.0).reduce(f64::min).unwrap_or(total)
    }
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
