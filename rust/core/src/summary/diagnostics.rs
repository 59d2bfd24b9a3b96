//! What the weights say about how far an estimate can be trusted.

use super::formula::Estimate;
use super::moments::{Moments, TermMoments};

/// Fewer effective units than 30, but for rounding, cannot carry an estimate.
pub const FEWEST_EFFECTIVE: f64 = 30.0 * (1.0 - 1e-9);
/// From this Hill index on, averages of the weights settle too slowly to use (Vehtari et al. 2024).
const HEAVY_TAIL: f64 = 0.7;
/// The mean weight may miss 1 by this many standard errors, plus what rounded probabilities explain.
const ERRORS: f64 = 4.0;
const ROUNDING: f64 = 1e-4;
/// Under a known cap W, the normal interval needs this many times W units.
const UNITS_PER_CAP: f64 = 10.0;
/// The normal interval needs `Σψ⁴/(Σψ²)²` below this: no few units may carry the variance.
pub const MOST_CONCENTRATION: f64 = 0.02;
/// A heavy row with a zero influence hides from that rule. So the heaviest rows must also be enough to expect
/// this many extreme returns among them.
const EXTREMES_EXPECTED: f64 = 4.0;
/// Among fewer heavy rows than this, one extreme return may not move a value by a standard error.
const FEW_HEAVY_ROWS: f64 = 500.0;

/// Where one set of weights' sums lie, and what was declared about them.
pub struct Weighting {
    pub weight_term: usize,
    pub return_term: usize,
    pub return_watch: usize,
    pub tail: usize,
    pub cap: Option<f64>,
    pub declared_range: Option<[f64; 2]>,
}

/// One estimate in each segment.
pub struct Cell {
    pub weightings: Vec<usize>,
    pub uses_weights: bool,
    /// Whether it is a policy's value, and so must lie within the range of returns.
    pub is_value: bool,
}

/// One set of weights in one segment.
pub struct Weights<'a> {
    own: &'a Weighting,
    units: f64,
    returns: &'a TermMoments,
    seen: [f64; 2],
    pub mean: f64,
    pub error: f64,
    pub effective: f64,
}

impl<'a> Weights<'a> {
    pub fn new(own: &'a Weighting, moments: &Moments<'a>) -> Self {
        let (units, weights, returns) =
            (moments.units, &moments.terms[own.weight_term], &moments.terms[own.return_term]);
        Self {
            own,
            units,
            returns,
            seen: moments.extremes[own.return_watch],
            mean: weights.weighted.mean,
            error: (weights.own.ee * units / (units - 1.0)).sqrt(),
            effective: if returns.own.dd > 0.0 { 1.0 / returns.own.dd } else { 0.0 },
        }
    }

    /// Whether the mean weight agrees with 1.
    pub fn is_centred(&self) -> bool {
        (self.mean - 1.0).abs() <= ERRORS * if self.error.is_finite() { self.error } else { 0.0 } + ROUNDING
    }

    /// Hill's estimate from the `largest` weights, in falling order; NaN if they are too few.
    pub fn tail_index(&self, largest: &[f64]) -> f64 {
        let count = largest.len().min(self.units as usize / 10);
        if count < 20 {
            return f64::NAN;
        }
        let logs: f64 = largest[..count - 1].iter().map(|weight| weight.ln()).sum();
        Some(logs / (count - 1) as f64 - largest[count - 1].ln())
            .filter(|index| index.is_finite())
            .unwrap_or(f64::NAN)
    }

    pub fn is_heavy(&self, tail_index: f64) -> bool {
        tail_index > HEAVY_TAIL && self.own.cap.is_none() && self.effective < 0.1 * self.units
    }

    pub fn is_reliable(&self, tail_index: f64) -> bool {
        self.is_centred() && self.effective >= FEWEST_EFFECTIVE && !self.is_heavy(tail_index)
    }

    /// A bound on `Σw⁴/(Σw²)²`, which is 1 over the number of heavy rows, and those rows' variance of returns.
    fn spread(&self) -> [f64; 2] {
        [self.returns.peak_share.powi(2), self.returns.own.ee].map(|sum| sum / self.returns.own.dd)
    }

    /// How far one extreme return could move the value, if the weights allow a normal interval at all.
    fn sway(&self, [concentration, variance]: [f64; 2]) -> Option<f64> {
        let gaps = self.seen.map(|end| (end - self.returns.weighted.mean).abs());
        let extreme = concentration * gaps[0].max(gaps[1]).powi(2);
        let is_regular = self.is_centred() && self.units >= UNITS_PER_CAP * self.own.cap.unwrap_or(0.0);
        let sway = if concentration * FEW_HEAVY_ROWS > 1.0 { (extreme / self.effective).sqrt() } else { 0.0 };
        (is_regular && EXTREMES_EXPECTED * extreme <= variance).then_some(sway)
    }
}

/// Whether the normal interval holds. The first pass only bounds each concentration, and may leave it open.
#[derive(Clone, Copy)]
pub enum Normality {
    Holds,
    Fails,
    NeedsWeightSpread,
    NeedsPowerSums,
}

impl Cell {
    /// `measured` holds, for each weighting, `Σw⁴/(Σw²)²` and the plain variance of returns.
    pub fn normality(
        &self,
        estimate: Estimate,
        weights: &[Weights],
        measured: Option<&[[f64; 2]]>,
    ) -> Normality {
        let Estimate { value, standard_error: error, concentration } = estimate;
        if !(error > 0.0 && (value + error).is_finite() && weights[0].units > 1.0 / MOST_CONCENTRATION) {
            return Normality::Fails;
        }
        let allow = |spread: &dyn Fn(usize) -> [f64; 2]| {
            let mut sways = self.weightings.iter().map(|&own| weights[own].sway(spread(own)));
            sways.all(|sway| sway.is_some_and(|sway| sway <= error || !self.is_value))
        };
        let allowed = !self.uses_weights
            || allow(&|own| weights[own].spread())
            || measured
                .is_some_and(|all| allow(&|own| [all[own][0], all[own][1].max(weights[own].spread()[1])]));
        match allowed {
            true if concentration < MOST_CONCENTRATION => Normality::Holds,
            true => Normality::NeedsPowerSums,
            false if measured.is_none() && allow(&|_| [0.0, 1.0]) => Normality::NeedsWeightSpread,
            false => Normality::Fails,
        }
    }

    /// What its value must lie within: the declared range of returns, or else the logged one.
    pub fn limits(&self, weightings: &[Weighting], moments: &Moments) -> [f64; 2] {
        let own = &weightings[self.weightings[0]];
        let range = own.declared_range.unwrap_or(moments.extremes[own.return_watch]);
        if self.is_value { range } else { [f64::NEG_INFINITY, f64::INFINITY] }
    }
}

/// But for rounding.
pub fn is_within(value: f64, [low, high]: [f64; 2]) -> bool {
    let slack = 1e-9 * value.abs();
    value + slack >= low && value - slack <= high && value.is_finite()
}
