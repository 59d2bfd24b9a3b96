//! Blocks of numbers that fill a vector register. No step fuses a product with a sum, so results do not
//! depend on the instruction set.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8};

pub const LANES: usize = 8;
pub type Block<S> = f64x8<S>;

#[inline(always)]
pub fn all<S: Simd>(simd: S, value: f64) -> Block<S> {
    Block::splat(simd, value)
}

/// `eˣ` to a few units in the last place. It is 0 below −708, and stops rising at 708.
#[inline(always)]
pub fn exp<S: Simd>(x: Block<S>) -> Block<S> {
    // Adding this rounds to a whole number, which the low bits then hold.
    const SHIFT: f64 = (3u64 << 51) as f64;
    const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
    const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
    let capped = x.min(708.0);
    // x = k·ln 2 + r with |r| ≤ ½·ln 2, and Taylor's series gives eʳ.
    let shifted = capped * std::f64::consts::LOG2_E + SHIFT;
    let k = shifted - SHIFT;
    let r = capped - k * LN_2_HIGH - k * LN_2_LOW;
    let r2 = r * r;
    let r4 = r2 * r2;
    let low = (1.0 + r) + r2 * (1.0 / 2.0 + r * (1.0 / 6.0));
    let middle = (1.0 / 24.0 + r * (1.0 / 120.0)) + r2 * (1.0 / 720.0 + r * (1.0 / 5_040.0));
    let high = (1.0 / 40_320.0 + r * (1.0 / 362_880.0)) + r2 * (1.0 / 3_628_800.0 + r * (1.0 / 39_916_800.0));
    let series = low + r4 * (middle + r4 * (high + r4 * (1.0 / 479_001_600.0)));
    let power: Block<S> = ((shifted.bitcast::<i64x8<S>>() + 1023) << 52).bitcast();
    x.simd_lt(-708.0).select(all(x.simd, 0.0), series * power)
}

/// Each lane's greatest value, or the least finite number if that is greater.
#[inline(always)]
pub fn greatest<S: Simd>(simd: S, blocks: &[Block<S>]) -> Block<S> {
    let mut best = all(simd, f64::MIN);
    for &block in blocks {
        best = best.max(block);
    }
    best
}

/// Turns rows into columns.
#[inline(always)]
pub fn transposed<S: Simd>(rows: [Block<S>; LANES]) -> [Block<S>; LANES] {
    #[inline(always)]
    fn shuffled<S: Simd>([a, b, c, d, e, f, g, h]: [Block<S>; LANES]) -> [Block<S>; LANES] {
        [
            a.zip_low(e),
            a.zip_high(e),
            b.zip_low(f),
            b.zip_high(f),
            c.zip_low(g),
            c.zip_high(g),
            d.zip_low(h),
            d.zip_high(h),
        ]
    }
    shuffled(shuffled(shuffled(rows)))
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn exponential_matches_the_standard_library() {
        let ours = |x: f64| dispatch!(Level::new(), simd => exp(all(simd, x))[0]);
        for x in (-7079..7079).map(|tenths| f64::from(tenths) / 10.0) {
            assert!((ours(x) - x.exp()).abs() <= 1e-15 * x.exp(), "{x}");
        }
        assert_eq!([0.0, -709.0, f64::NEG_INFINITY].map(ours), [1.0, 0.0, 0.0]);
    }
}
