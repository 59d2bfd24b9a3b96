//! One replicate of a sorted log, known by its sums over each tile of rows. A statistic needs the rows' own
//! counts only in a few tiles, such as the one in which a quantile falls.

use super::cdf::{REACHED, entropy};
use super::{Cdf, Statistic};
use crate::resample::TILE;

/// How often each row of a tile was drawn.
type Counts<'a> = &'a dyn Fn(usize) -> [u32; TILE];

pub struct Tiled<'a> {
    cdf: Cdf<'a>,
    centre: f64,
    /// Mass, and its first two moments about the centre.
    sums: [f64; 3],
    /// For each tile, the first two sums over the tiles before it.
    before: Vec<[f64; 2]>,
}

impl<'a> Tiled<'a> {
    pub fn new(cdf: Cdf<'a>, centre: f64) -> Self {
        Self { cdf, centre, sums: [0.0; 3], before: Vec::with_capacity(cdf.values.len().div_ceil(TILE)) }
    }

    /// Adds the next tile's sums. Only the variance needs the third.
    #[inline]
    pub fn push(&mut self, sums: &[f64]) {
        self.before.push([self.sums[0], self.sums[1]]);
        self.sums.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
    }

    pub fn statistics(&self, statistics: &[Statistic], counts: Counts) -> Vec<f64> {
        statistics.iter().map(|&statistic| self.statistic(statistic, counts)).collect()
    }

    /// A tile's returns with their drawn masses.
    fn rows(&self, tile: usize, counts: Counts) -> impl Iterator<Item = (f64, f64)> {
        let rows = self.cdf.values[tile * TILE..].iter().zip(&self.cdf.masses[tile * TILE..]);
        rows.zip(counts(tile)).map(|((&value, mass), count)| (value, mass * f64::from(count)))
    }

    /// The quantile `Q(level)`, and the integral of `Q − centre` up to the level.
    fn walk(&self, level: f64, counts: Counts) -> (f64, f64) {
        let goal = level * self.sums[0];
        let tile = self.before.partition_point(|before| before[0] < goal * REACHED || before[0] == 0.0) - 1;
        let [mut mass, mut moment] = self.before[tile];
        let mut quantile = self.centre;
        for (value, row_mass) in self.rows(tile, counts) {
            quantile = if row_mass > 0.0 { value } else { quantile };
            if mass + row_mass >= goal * REACHED && mass + row_mass > 0.0 {
                break;
            }
            mass += row_mass;
            moment += row_mass * (value - self.centre);
        }
        (quantile, (moment + (goal - mass) * (quantile - self.centre)) / self.sums[0])
    }

    /// Each distinct return's mass.
    fn atoms(&self, counts: Counts) -> Vec<f64> {
        let (mut masses, mut last) = (Vec::new(), f64::NAN);
        let mut add =
            |(value, mass): (f64, f64)| match (masses.last_mut(), std::mem::replace(&mut last, value)) {
                (Some(total), before) if value == before => *total += mass,
                _ => masses.push(mass),
            };
        for (tile, values) in self.cdf.values.chunks(TILE).enumerate() {
            if values.first() == values.last() {
                let end = self.before.get(tile + 1).map_or(self.sums[0], |next| next[0]);
                add((values[0], end - self.before[tile][0]));
            } else {
                self.rows(tile, counts).for_each(&mut add);
            }
        }
        masses
    }

    fn statistic(&self, statistic: Statistic, counts: Counts) -> f64 {
        let shift = self.sums[1] / self.sums[0];
        // Rounding must not carry a mean beyond the returns, or give constant ones a spread.
        let (first, last) = (self.cdf.values[0], self.cdf.values[self.cdf.values.len() - 1]);
        match statistic {
            _ if self.sums[0] == 0.0 => f64::NAN,
            Statistic::Mean => (self.centre + shift).max(first).min(last),
            Statistic::Variance if first == last => 0.0,
            Statistic::Variance => (self.sums[2] / self.sums[0] - shift * shift).max(0.0),
            Statistic::Quantile(level) => self.walk(level, counts).0,
            Statistic::Range(low, high) => self.walk(high, counts).0 - self.walk(low, counts).0,
            Statistic::Cvar { alpha, upper } => {
                let (quantile, below) = self.walk(Statistic::boundary(alpha, upper), counts);
                let mean = self.centre + if upper { shift - below } else { below } / alpha;
                if upper { mean.max(quantile).min(last) } else { mean.max(first).min(quantile) }
            }
            Statistic::Entropy => {
                let masses = self.atoms(counts);
                let total: f64 = masses.iter().sum();
                entropy(masses.iter().map(|mass| mass / total))
            }
        }
    }
}
