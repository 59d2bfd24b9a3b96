//! Efron's bias-corrected and accelerated bootstrap interval (1987).

use statrs::distribution::{ContinuousCDF, Normal};

pub fn normal_quantile(probability: f64) -> f64 {
    Normal::standard().inverse_cdf(probability)
}

/// From the power sums of the influence values, in place of a quadratic jackknife.
pub fn acceleration(squares: f64, cubes: f64) -> f64 {
    cubes / (6.0 * squares.powf(1.5))
}

pub struct Interval {
    pub low: f64,
    pub high: f64,
    /// False where the correction is undefined, and plain percentiles stand in.
    pub corrected: bool,
}

/// Misses with probability `delta`. A replicate with no value counts against both ends.
pub fn interval(estimate: f64, replicates: &[f64], acceleration: f64, delta: f64) -> Interval {
    let mut sorted: Vec<f64> = replicates.iter().copied().filter(|value| !value.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let undefined = (replicates.len() - sorted.len()) as f64;
    // Ties count as half, and rounding must not break them.
    let tie = 1e-14 * estimate.abs();
    let below = sorted.partition_point(|&value| value < estimate - tie)
        + sorted.partition_point(|&value| value <= estimate + tie);
    let bias = normal_quantile(below as f64 / (2 * sorted.len().max(1)) as f64);
    let shifted = [1.0, -1.0].map(|side| bias + side * normal_quantile(delta / 2.0));
    let varies = sorted.last().zip(sorted.first()).is_some_and(|(last, first)| last - first > tie);
    let corrected = varies && bias.is_finite() && shifted.iter().all(|z| 1.0 - acceleration * z > 0.0);
    let levels = match corrected {
        true => shifted.map(|z| Normal::standard().cdf(bias + z / (1.0 - acceleration * z))),
        false => [delta / 2.0, 1.0 - delta / 2.0],
    };
    let last = (replicates.len() - 1) as f64;
    let at = |rank: f64, beyond: f64| match (
        sorted.get(rank.floor() as usize),
        sorted.get(rank.ceil() as usize),
    ) {
        (Some(a), Some(b)) if rank >= 0.0 => {
            if a == b {
                *a
            } else {
                a + rank.fract() * (b - a)
            }
        }
        _ => beyond,
    };
    let (low, high) =
        (at(levels[0] * last - undefined, f64::NEG_INFINITY), at(levels[1] * last, f64::INFINITY));
    Interval { low, high, corrected }
}
