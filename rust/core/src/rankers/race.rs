//! An item's chances of the first ranks, for slates of any length and scores of any size.
//!
//! Plackett-Luce orders the items as a race of exponential clocks with rates w (Yellott 1977). So
//!
//! P(i has rank r) = ∫ wᵢt·exp(−wᵢt) · P(exactly r others ring before t) d(ln t).
//!
//! The integrand is smooth and vanishes at both ends, so the trapezoid rule converges exponentially.

use fearless_simd::prelude::*;

use super::blocks::{Block, LANES, all, exp};
use super::ranks::SHORT;

/// A wider gap between log rates is narrowed to this. That moves only chances below e⁻⁵⁰.
const WIDEST_GAP: f64 = 50.0;
/// The chance of a later rank is the rest of 1, unless that rest is too small to be accurate.
const SMALL_REST: f64 = 0.01;

/// For each of the first `items` scores: its chance of each of the first `slots` ranks, then of a later one.
pub fn race_ranks<S: Simd>(
    simd: S,
    scores: &[f64],
    temperature: f64,
    items: usize,
    slots: usize,
) -> Vec<f64> {
    let rates = Rates::new(scores, temperature, slots);
    let log_all = rates.log_total_from(0);
    // The time of rank r has a spread of about 1/√r in ln t. Short slates get ten digits, and others four.
    let (step, earliest) = if slots <= SHORT { (0.25, -14.0) } else { (1.0 / (slots as f64).sqrt(), -7.0) };
    let first = earliest - log_all;
    let last = (40.0 + 2.0 * slots as f64).ln() - rates.log_total_from(slots - 1);

    let width = slots + 1;
    let mut sums = vec![all(simd, 0.0); items * width];
    let mut counts = vec![all(simd, 0.0); width * (items.ilog2() as usize + 2)];
    let mut shown = Vec::new();
    for node in (0..=((last - first) / step) as usize).step_by(LANES) {
        simd.vectorize(
            #[inline(always)]
            || {
                let log_times = Block::from_fn(simd, |lane| first + (node + lane) as f64 * step);
                counts[..width].fill(all(simd, 0.0));
                counts[0] = all(simd, 1.0);
                shown.clear();
                for (place, &log_rate) in rates.logs.iter().enumerate() {
                    let clock = Clock::at(log_rate, log_times);
                    if place < items { shown.push(clock) } else { clock.count_in(&mut counts[..width]) }
                }
            },
        );
        leave_each_out(simd, &shown, &mut counts, &mut sums);
    }

    let mut chances: Vec<_> = sums.iter().map(|sums| step * sums.as_slice().iter().sum::<f64>()).collect();
    for (chances, log_rate) in chances.chunks_exact_mut(width).zip(&rates.logs) {
        chances[0] = (log_rate - log_all).exp();
        let rest = 1.0 - chances[..slots].iter().sum::<f64>();
        if rest > SMALL_REST {
            chances[slots] = rest;
        }
    }
    chances
}

struct Rates {
    logs: Vec<f64>,
    fastest_first: Vec<usize>,
}

impl Rates {
    /// Only gaps above the last slot are narrowed: they alone lengthen the integral.
    fn new(scores: &[f64], temperature: f64, slots: usize) -> Self {
        let mut fastest_first: Vec<_> = (0..scores.len()).collect();
        fastest_first.sort_unstable_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let mut logs = vec![0.0; scores.len()];
        for (rank, pair) in fastest_first.windows(2).enumerate() {
            let gap = (scores[pair[0]] - scores[pair[1]]) / temperature;
            let widest = if rank + 1 < slots { WIDEST_GAP } else { f64::INFINITY };
            logs[pair[1]] = logs[pair[0]] - gap.min(widest);
        }
        Self { logs, fastest_first }
    }

    /// ln Σw, leaving out the `skipped` fastest clocks.
    fn log_total_from(&self, skipped: usize) -> f64 {
        let places = &self.fastest_first[skipped..];
        let fastest = self.logs[places[0]];
        fastest + places.iter().map(|&place| (self.logs[place] - fastest).exp()).sum::<f64>().ln()
    }
}

/// One clock, at a time in each lane.
struct Clock<S: Simd> {
    has_rung: Block<S>,
    is_silent: Block<S>,
    /// Of ringing then, per unit of ln t.
    density: Block<S>,
}

impl<S: Simd> Clock<S> {
    #[inline(always)]
    fn at(log_rate: f64, log_times: Block<S>) -> Self {
        let hazard = exp(log_times + log_rate);
        let is_silent = exp(-hazard);
        let early = hazard * (1.0 - hazard * (0.5 - hazard * (1.0 / 6.0)));
        let has_rung = hazard.simd_lt(1e-4).select(early, 1.0 - is_silent);
        Self { has_rung, is_silent, density: hazard * is_silent }
    }

    /// Adds it to the distribution of how many have rung, whose last entry means "at least".
    #[inline(always)]
    fn count_in(&self, counts: &mut [Block<S>]) {
        let (at_least, exactly) = counts.split_last_mut().expect("there is a slot");
        let mut carried = all(self.density.simd, 0.0);
        for count in exactly {
            let before = *count;
            *count = before * self.is_silent + carried;
            carried = before * self.has_rung;
        }
        *at_least += carried;
    }
}

/// Adds each clock's integrand to its part of `sums`. `counts` starts with the distribution for all clocks
/// but these, and has room for more. Halving the clocks each time spares counting all but one for each.
fn leave_each_out<S: Simd>(simd: S, clocks: &[Clock<S>], counts: &mut [Block<S>], sums: &mut [Block<S>]) {
    simd.vectorize(
        #[inline(always)]
        || {
            let width = sums.len() / clocks.len();
            let (counts, room) = counts.split_at_mut(width);
            if let [clock] = clocks {
                for (sum, &mut count) in sums.iter_mut().zip(counts) {
                    *sum += clock.density * count;
                }
                return;
            }
            let (first, second) = clocks.split_at(clocks.len() / 2);
            let (first_sums, second_sums) = sums.split_at_mut(first.len() * width);
            for (half, others, sums) in [(first, second, first_sums), (second, first, second_sums)] {
                room[..width].copy_from_slice(counts);
                for clock in others {
                    clock.count_in(&mut room[..width]);
                }
                leave_each_out(simd, half, room, sums);
            }
        },
    );
}
