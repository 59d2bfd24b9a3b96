//! The band of Chandak et al. (2021): truncated empirical-Bernstein bounds (Thomas et al. 2015) at a
//! few key points. The points, their error rates and the truncations are tuned on held-out episodes.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::band::Edge;

const TUNING_DRAWS: usize = 10_000;
const TRUNCATIONS: usize = 8;

/// A lower bound on a mean from `n` draws in `[0, ceiling]` with the given first two moments.
fn empirical_bernstein([mean, square]: [f64; 2], ceiling: f64, n: f64, delta: f64) -> f64 {
    let log = (2.0 / delta).ln();
    mean - 7.0 * ceiling * log / (3.0 * (n - 1.0))
        - (2.0 * log * (square - mean * mean).max(0.0) / (n - 1.0)).sqrt()
}

/// Sorted returns, with running sums of their weights under each truncation.
struct Sample<'a> {
    values: &'a [f64],
    sums: Vec<Vec<[f64; 2]>>,
}

impl<'a> Sample<'a> {
    fn new([values, weights]: [&'a [f64]; 2], ceilings: &[f64]) -> Self {
        let running = |&ceiling: &f64| {
            let add = |sums: &mut [f64; 2], w: &f64| {
                *sums = [sums[0] + w.min(ceiling), sums[1] + w.min(ceiling).powi(2)];
                Some(*sums)
            };
            std::iter::once([0.0; 2]).chain(weights.iter().scan([0.0; 2], add)).collect()
        };
        Self { values, sums: ceilings.iter().map(running).collect() }
    }

    /// The moments of `min(w, ceiling)` on the returns at or below `key`, then on those above it.
    fn moments(&self, key: f64, truncation: usize) -> [[f64; 2]; 2] {
        let (sums, n) = (&self.sums[truncation], self.values.len());
        let below = sums[self.values.partition_point(|&value| value <= key)];
        [below, [sums[n][0] - below[0], sums[n][1] - below[1]]].map(|sums| sums.map(|sum| sum / n as f64))
    }
}

#[derive(Clone, Copy)]
struct Key {
    value: f64,
    /// In proportion to δᵢ, the error rate of its two-sided interval.
    share: f64,
}

/// `held_out` tunes and `kept` bounds; both are sorted returns with their weights.
pub fn band(
    held_out: [&[f64]; 2],
    kept: [&[f64]; 2],
    range: (f64, f64),
    key_count: usize,
    delta: f64,
    seed: u64,
) -> [Edge; 2] {
    let largest = held_out[1].iter().copied().fold(1.0, f64::max);
    let ceilings: Vec<f64> =
        (1..=TRUNCATIONS).map(|step| largest.powf(step as f64 / TRUNCATIONS as f64)).collect();
    let (tuning, n) = (Sample::new(held_out, &ceilings), kept[0].len() as f64);
    // The error rates are scaled to sum to delta, whatever the search does.
    let edges = |keys: &[Key], sample: &Sample| {
        let total: f64 = keys.iter().map(|key| 2.0 * key.share).sum();
        let claim = |key: &Key, side: usize| {
            let bound = |sample: &Sample, truncation: usize| {
                empirical_bernstein(
                    sample.moments(key.value, truncation)[side],
                    ceilings[truncation],
                    n,
                    delta * key.share / total,
                )
            };
            let forecasts = (0..TRUNCATIONS).map(|truncation| (bound(&tuning, truncation), truncation));
            (key.value, bound(sample, forecasts.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |best| best.1)))
        };
        [
            Edge::from_claims(keys.iter().rev().map(|key| claim(key, 1)), range.0, true),
            Edge::from_claims(keys.iter().map(|key| claim(key, 0)), range.1, false),
        ]
    };
    let area = |keys: &[Key]| {
        let [worst, best] = edges(keys, &tuning);
        best.cdf().mean() - worst.cdf().mean()
    };
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    // The authors' search: the best of many draws of the gaps between keys, and of their error rates.
    let draw = |_| {
        let gaps: Vec<f64> = (0..=key_count).map(|_| rng.random()).collect();
        let scale = (range.1 - range.0) / gaps.iter().sum::<f64>();
        let values =
            gaps[..key_count].iter().scan(range.0, |value, gap| (*value += scale * gap, Some(*value)).1);
        let keys: Vec<Key> = values.map(|value| Key { value, share: rng.random() }).collect();
        (area(&keys), keys)
    };
    let (_, keys) = (0..TUNING_DRAWS).map(draw).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    edges(&keys, &Sample::new(kept, &ceilings))
}
