//! A step CDF, and the statistics that follow from it.

use crate::Result;
use crate::lanes;
use crate::workers::Workers;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Mean,
    Variance,
    Quantile(f64),
    /// The second quantile less the first.
    Range(f64, f64),
    /// The mean of the worst (or best) share `alpha` of returns.
    Cvar {
        alpha: f64,
        upper: bool,
    },
    Entropy,
}

impl Statistic {
    /// The quantile level at which a tail begins.
    pub fn boundary(alpha: f64, upper: bool) -> f64 {
        if upper { 1.0 - alpha } else { alpha }
    }
}

/// A level that rounding leaves this little short counts as reached.
pub(super) const REACHED: f64 = 1.0 - 1e-13;
const CHUNK: usize = 1 << 16;

/// Rising values with their masses. Ties need not be merged, and masses may be 0.
#[derive(Clone, Copy)]
pub struct Cdf<'a> {
    pub values: &'a [f64],
    pub masses: &'a [f64],
    pub cumulative: &'a [f64],
    /// The mass that counts as probability 1.
    pub total: f64,
}

/// Running sums, restarted in chunks so that they run in parallel and lose little to rounding.
pub fn accumulate(workers: &Workers, masses: &[f64], out: &mut [f64]) -> Result<()> {
    let running = |masses: &[f64]| masses.iter().fold(0.0, |total, mass| total + mass);
    let totals = workers.map(masses.len(), masses.chunks(CHUNK), |masses| Ok(running(masses)))?;
    let starts = totals.iter().scan(0.0, |total, part| Some(std::mem::replace(total, *total + part)));
    workers.map(
        masses.len(),
        masses.chunks(CHUNK).zip(out.chunks_mut(CHUNK)).zip(starts),
        |((masses, out), start)| {
            let mut total = 0.0;
            for (out, mass) in out.iter_mut().zip(masses) {
                total += mass;
                *out = start + total;
            }
            Ok(())
        },
    )?;
    Ok(())
}

impl Cdf<'_> {
    fn mass(&self) -> f64 {
        self.cumulative[self.cumulative.len() - 1]
    }

    /// The first row at which the cumulative mass reaches `mass`, or the last with any mass.
    fn row_reaching(&self, mass: f64) -> usize {
        let goal = mass.min(self.mass()) * REACHED;
        self.cumulative
            .partition_point(|&reached| reached < goal || reached == 0.0)
            .min(self.values.len() - 1)
    }

    pub fn probability_up_to(&self, value: f64) -> f64 {
        let rows = self.values.partition_point(|&other| other <= value);
        rows.checked_sub(1).map_or(0.0, |row| self.cumulative[row] / self.total)
    }

    pub fn quantile(&self, level: f64) -> f64 {
        self.values[self.row_reaching(level * self.total)]
    }

    fn weighted_sum(&self, rows: std::ops::Range<usize>) -> (f64, f64) {
        let parts = self.values[rows.clone()].chunks(CHUNK).zip(self.masses[rows].chunks(CHUNK));
        parts
            .map(|(values, masses)| lanes::weighted_sum(values, masses))
            .fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1))
    }

    pub fn mean(&self) -> f64 {
        self.weighted_sum(0..self.values.len()).1 / self.total
    }

    /// `(1/α)∫Q` over the tail: the atom at the boundary counts only in part.
    fn cvar(&self, alpha: f64, upper: bool) -> f64 {
        let wanted = alpha * self.total;
        let row = self.row_reaching(if upper { self.mass() - wanted } else { wanted });
        let (mass, total) = self.weighted_sum(if upper { row + 1..self.values.len() } else { 0..row });
        let rest = wanted - mass;
        let mean = (total + if rest > 1e-13 * wanted { rest * self.values[row] } else { 0.0 }) / wanted;
        // Rounding must not carry a constant tail's mean off its value.
        let ends = if upper { [row, self.values.len() - 1] } else { [0, row] };
        mean.max(self.values[ends[0]]).min(self.values[ends[1]])
    }

    /// Each distinct value with its probability, and the number of rows that hold it.
    pub fn atoms(&self) -> impl Iterator<Item = (f64, f64, usize)> {
        let mut start = 0;
        self.values.chunk_by(|a, b| a == b).map(move |ties| {
            let masses = &self.masses[start..start + ties.len()];
            start += ties.len();
            (
                ties[0],
                if ties.len() < 16 { masses.iter().sum() } else { lanes::sum(masses) } / self.total,
                ties.len(),
            )
        })
    }

    pub fn statistic(&self, statistic: Statistic) -> f64 {
        if self.mass() == 0.0 {
            return f64::NAN;
        }
        match statistic {
            Statistic::Mean => self.mean(),
            Statistic::Variance if self.values.first() == self.values.last() && self.total == self.mass() => {
                0.0
            }
            Statistic::Variance => {
                lanes::squared_deviation(self.values, self.masses, self.mean()) / self.total
            }
            Statistic::Quantile(level) => self.quantile(level),
            Statistic::Range(low, high) => self.quantile(high) - self.quantile(low),
            Statistic::Cvar { alpha, upper } => self.cvar(alpha, upper),
            Statistic::Entropy => entropy(self.atoms().map(|atom| atom.1)),
        }
    }
}

pub(super) fn entropy(probabilities: impl Iterator<Item = f64>) -> f64 {
    probabilities.filter(|&p| p > 0.0).fold(0.0, |total, p| total - p * p.ln())
}
