//! Bounds that hold at every sample size. `docs/methods.md` gives the proofs.

pub mod band;
pub mod band_statistics;
pub mod betting;
pub mod evidence;
pub mod grid;
pub mod histogram;
pub mod key_points;
pub mod named;
pub mod pooled;
pub mod skewed;

/// What is known in advance, and what is asked.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The least and greatest possible return. Either may be infinite.
    pub range: (f64, f64),
    /// A known cap on the weights. It halves the error budget of each test.
    pub cap: Option<f64>,
    /// Whether the mean weight may be taken to be 1, which the capped test needs.
    pub full_support: bool,
    /// Every possible return, rising.
    pub support: Option<&'a [f64]>,
    /// How far the CDF of interest may lie from the logged one.
    pub shift: f64,
    /// Whether the bounds must hold at all sample sizes at once.
    pub anytime: bool,
    /// The chance that any bound fails.
    pub delta: f64,
}

impl Setting<'_> {
    /// The plain test, and the capped one where it is valid.
    pub fn tests(&self) -> Vec<Option<f64>> {
        let capped = self.cap.filter(|&cap| self.full_support && cap <= histogram::LARGEST_WEIGHT);
        std::iter::once(None).chain(capped.map(Some)).collect()
    }

    /// The log-wealth at which each test rejects, if all together may err with probability `delta`.
    pub fn threshold(&self, delta: f64, units: f64) -> f64 {
        betting::threshold(per_test(delta, self.cap.is_some()), units, self.anytime)
    }
}

/// The error rate of each test behind one end of a bound. A cap adds a second test.
pub fn per_test(delta: f64, has_cap: bool) -> f64 {
    if has_cap { delta / 2.0 } else { delta }
}
