//! The band of Chandak et al. (2021): truncated empirical-Bernstein bounds (Thomas et al. 2015) at a
//! few key points. The points, their error rates and the truncations are tuned on held-out episodes.

use std::array::from_fn;

use rand::{Rng, RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::band::Edge;
use crate::Result;
use crate::workers::Workers;

const TUNING_STEPS: usize = 10_000;
/// As in the authors' code, the truncation is the best of this many random ones.
const TRUNCATIONS: usize = 100;

/// A lower bound on a mean from `n` draws in `[0, ceiling]` with the given first two moments.
/// `log` is `ln(2/δ)`.
fn empirical_bernstein([mean, square]: [f64; 2], ceiling: f64, n: f64, log: f64) -> f64 {
    mean - 7.0 * ceiling * log / (3.0 * (n - 1.0))
        - (2.0 * log * (square - mean * mean).max(0.0) / (n - 1.0)).sqrt()
}

/// Adds a truncated weight's share to the first two moments of a sample of `n`.
fn add([mean, square]: [f64; 2], weight: f64, n: usize) -> [f64; 2] {
    [mean + weight / n as f64, square + weight * weight / n as f64]
}

#[derive(Clone, Copy)]
struct Key {
    value: f64,
    /// In proportion to δᵢ, the error rate of its two-sided interval.
    share: f64,
}

/// `held_out` tunes and `kept` bounds; both are sorted returns with their weights.
pub fn band(
    workers: &Workers,
    held_out: [&[f64]; 2],
    kept: [&[f64]; 2],
    range: (f64, f64),
    key_count: usize,
    delta: f64,
    seed: u64,
) -> Result<[Edge; 2]> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let largest = held_out[1].iter().copied().fold(0.0, f64::max);
    let ceilings: [f64; TRUNCATIONS] = from_fn(|_| largest * rng.random::<f64>());
    let (rows, n) = (held_out[0].len(), kept[0].len());
    let mut running = vec![[[0.0; 2]; TRUNCATIONS]];
    for (row, weight) in held_out[1].iter().enumerate() {
        running.push(from_fn(|c| add(running[row][c], weight.min(ceilings[c]), rows)));
    }
    // The best bound that the held-out episodes forecast, at or below a key or above it; and its truncation.
    let forecast = |key: f64, above: bool, log: f64| {
        let (below, all) = (&running[held_out[0].partition_point(|&value| value <= key)], &running[rows]);
        let moments = |c: usize| if above { from_fn(|k| all[c][k] - below[c][k]) } else { below[c] };
        let bounds = (0..TRUNCATIONS)
            .map(|c| (empirical_bernstein(moments(c), ceilings[c], n as f64, log), ceilings[c]));
        bounds.fold((0.0, 0.0), |best, other| if other.0 > best.0 { other } else { best })
    };
    // The error rates are scaled to sum to delta, whatever the search does.
    let edges = |keys: &[Key], bound: &dyn Fn(f64, bool, f64) -> f64| {
        let total: f64 = keys.iter().map(|key| 2.0 * key.share).sum();
        let claim =
            |key: &Key, above| (key.value, bound(key.value, above, (2.0 * total / (delta * key.share)).ln()));
        [
            Edge::from_claims(keys.iter().rev().map(|key| claim(key, true)), range.0, true),
            Edge::from_claims(keys.iter().map(|key| claim(key, false)), range.1, false),
        ]
    };
    let keys = tuned(key_count, range, &mut rng, |keys| {
        let [worst, best] = edges(keys, &|key, above, log| forecast(key, above, log).0);
        best.cdf().mean() - worst.cdf().mean()
    });
    let band = edges(&keys, &|key, above, log| {
        if workers.poll().is_err() {
            return 0.0;
        }
        let (ceiling, cut) = (forecast(key, above, log).1, kept[0].partition_point(|&value| value <= key));
        let weights = if above { &kept[1][cut..] } else { &kept[1][..cut] };
        let moments = weights.iter().fold([0.0; 2], |moments, weight| add(moments, weight.min(ceiling), n));
        empirical_bernstein(moments, ceiling, n as f64, log)
    });
    workers.proceed().map(|()| band)
}

/// Changes one key at a time, and keeps each change that does not enlarge the `area`.
fn tuned(
    count: usize,
    (low, high): (f64, f64),
    rng: &mut impl Rng,
    area: impl Fn(&[Key]) -> f64,
) -> Vec<Key> {
    let evenly = |key: usize| Key { value: low + (high - low) * key as f64 / (count + 1) as f64, share: 1.0 };
    let mut keys: Vec<Key> = (1..=count).map(evenly).collect();
    let mut least = area(&keys);
    for _ in 0..TUNING_STEPS {
        let mut trial = keys.clone();
        let (key, step) = (&mut trial[rng.random_range(0..count)], rng.sample::<f64, _>(StandardNormal));
        if rng.random() {
            key.share = (key.share * step.exp()).clamp(1e-3, 1e3);
        } else {
            key.value = (key.value + step * (high - low) * 0.001f64.powf(rng.random())).clamp(low, high);
        }
        trial.sort_by(|a, b| a.value.total_cmp(&b.value));
        let trial_area = area(&trial);
        if trial_area <= least {
            (keys, least) = (trial, trial_area);
        }
    }
    keys
}
