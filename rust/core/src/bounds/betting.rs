//! The one test behind every guarantee.
//!
//! Units give pairs `x ≥ 0` and `0 ≤ y ≤ Y`. If `E[x]/E[y] ≤ m`, then `Eᵢ = 1 + (xᵢ/m − yᵢ)/Y` is
//! non-negative with mean at most 1, and `Φ(m) = max_λ Σ log(1 + λ(Eᵢ − 1))` reaches `log(1/δ)` with
//! probability at most δ. Choosing λ in hindsight costs nothing.

use std::borrow::Cow;

use itertools::izip;

use crate::lanes::{self, Lanes};
use crate::vectorised;

/// The log-wealth that rejects. An anytime bound also pays the universal portfolio's regret.
pub fn threshold(delta: f64, units: f64, anytime: bool) -> f64 {
    -delta.ln() + if anytime { (2.0 * (units + 1.0).sqrt()).ln() } else { 0.0 }
}

/// Pairs with their counts, which need not be whole.
pub struct Points<'a> {
    x: Vec<f64>,
    y: Cow<'a, [f64]>,
    counts: Cow<'a, [f64]>,
    largest_y: f64,
}

/// `Φ(m)` at some λ, with its derivatives in λ and in `log m`.
struct Wealth {
    log: f64,
    slope: f64,
    curvature: f64,
    sensitivity: f64,
}

/// Keeps every `1 + λ(E − 1)` positive.
const BOLDEST: f64 = 1.0 - 1e-9;
const TOLERANCE: f64 = 1e-6;
const BLOCK: usize = 128;

vectorised! {
fn wealth(points: &Points, m: f64, bet: f64) -> Wealth {
    let (per_x, per_y) = (1.0 / (m * points.largest_y), 1.0 / points.largest_y);
    let (mut sums, mut logs, mut inverses) = ([Lanes::ZERO; 4], [0.0; BLOCK], [0.0; BLOCK]);
    for (x, y, counts) in izip!(points.x.chunks(BLOCK), points.y.chunks(BLOCK), points.counts.chunks(BLOCK)) {
        // The logarithm turns into vector code only in a plain loop of its own.
        for (log, inverse, x, y) in izip!(&mut logs, &mut inverses, x, y) {
            let change = bet * (x * per_x - y * per_y);
            (*log, *inverse) = (lanes::ln_1p(change), 1.0 / (1.0 + change));
        }
        let (per_x, per_y) = (Lanes::splat(per_x), Lanes::splat(per_y));
        let columns = [x, y, counts, &logs[..x.len()], &inverses[..x.len()]];
        sums = lanes::fold(columns, [0.0; 5], sums, #[inline(always)] |[log, slope, curvature, sensitivity], [x, y, count, logs, inverse]| {
            let relative = (x * per_x - y * per_y) * inverse;
            [log + count * logs, slope + count * relative, curvature + count * relative * relative, sensitivity + count * x * per_x * inverse]
        });
    }
    let [log, slope, curvature, sensitivity] = sums.map(Lanes::sum);
    Wealth { log, slope, curvature, sensitivity: bet * sensitivity }
}
}

/// Lowering x is always safe, and keeps squares finite.
fn lowered(x: f64) -> f64 {
    x.clamp(0.0, 1e100)
}

impl<'a> Points<'a> {
    pub fn new(largest_y: f64) -> Self {
        Self { x: Vec::new(), y: Cow::default(), counts: Cow::default(), largest_y }
    }

    pub fn of_columns(largest_y: f64, mut x: Vec<f64>, y: &'a [f64], counts: &'a [f64]) -> Self {
        x.iter_mut().for_each(|x| *x = lowered(*x));
        let fits = lanes::extremes(y).1 <= largest_y;
        let y = if fits { y.into() } else { y.iter().map(|y| y.min(largest_y)).collect() };
        Self { x, y, counts: counts.into(), largest_y }
    }

    #[inline]
    pub fn push(&mut self, x: f64, y: f64, count: f64) {
        if count > 0.0 {
            self.x.push(lowered(x));
            self.y.to_mut().push(y.min(self.largest_y));
            self.counts.to_mut().push(count);
        }
    }

    pub fn units(&self) -> f64 {
        lanes::sum(&self.counts)
    }

    /// Maximises over λ by safeguarded Newton steps from `bet`, which is left at the best found.
    fn best_wealth(&self, m: f64, bet: &mut f64) -> Wealth {
        let (mut low, mut high) = (0.0, BOLDEST);
        let mut reached = wealth(self, m, *bet);
        for _ in 0..80 {
            if reached.slope > 0.0 {
                low = *bet
            } else {
                high = *bet
            }
            let step = reached.slope / reached.curvature;
            if !step.is_finite() || reached.slope.abs() * step.abs().min(high - low) < TOLERANCE {
                break;
            }
            *bet += step.clamp(0.9 * (low - *bet), 0.99 * (high - *bet));
            reached = wealth(self, m, *bet);
        }
        reached
    }

    pub fn rejects(&self, m: f64, threshold: f64) -> bool {
        self.best_wealth(m, &mut 0.0).log >= threshold
    }

    /// The largest `m` that is verified as rejected, or 0: a lower bound on `E[x]/E[y]`.
    pub fn lower_bound(&self, threshold: f64) -> f64 {
        let total = |column| lanes::weighted_sum(column, &self.counts).1;
        let (sum_x, sum_y) = (total(&self.x), total(&self.y));
        if sum_x == 0.0 || sum_y == 0.0 {
            return 0.0;
        }
        let (mut rejected, mut accepted) = (0.0, sum_x / sum_y);
        // Start from the normal approximation.
        let spread = wealth(self, accepted, 0.0).curvature;
        let mut m = accepted
            * (-(2.0 * threshold * spread).sqrt().max(threshold) * self.largest_y / sum_y).max(-8.0).exp();
        let mut bet = (2.0 * threshold / spread).sqrt().min(0.5);
        for _ in 0..100 {
            let reached = self.best_wealth(m, &mut bet);
            if reached.log >= threshold {
                rejected = m
            } else {
                accepted = m
            }
            if (0.0..4.0 * TOLERANCE).contains(&(reached.log / threshold - 1.0))
                || accepted - rejected <= 1e-14 * accepted
            {
                break;
            }
            // √Φ is nearly linear in log m. Aim just inside the rejected side.
            let root = reached.log.sqrt();
            let next = m
                * (2.0 * root * (root - (threshold * (1.0 + 2.0 * TOLERANCE)).sqrt()) / reached.sensitivity)
                    .exp();
            m = if rejected < next && next < accepted { next } else { rejected.midpoint(accepted) };
        }
        rejected
    }
}
