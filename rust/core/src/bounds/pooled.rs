//! Evidence from units that pool several episodes.

use std::ops::Range;

use super::betting::Points;
use super::evidence::{Evidence, Minorant, Tally};
use crate::cache::fetch;

/// Clustered or down-sampled episodes, sorted by return. Each unit sums over its members.
pub struct Pooled<'a> {
    values: &'a [f64],
    /// Importance weight times sample weight.
    masses: &'a [f64],
    members: &'a [u32],
    /// Each unit's total sample weight, and its total mass.
    sizes: &'a [f64],
    totals: Vec<f64>,
    ones: Vec<f64>,
    largest_size: f64,
    bins: Vec<[f64; 2]>,
    starts: Vec<usize>,
}

impl<'a> Pooled<'a> {
    pub fn new(
        values: &'a [f64],
        masses: &'a [f64],
        members: &'a [u32],
        sizes: &'a [f64],
        largest_size: f64,
        edges: &[f64],
    ) -> Self {
        let mut starts = vec![0];
        for length in crate::risk::sort::bin_lengths(values, edges).into_iter().filter(|&length| length > 0) {
            starts.push(starts[starts.len() - 1] + length);
        }
        let bins = starts.windows(2).map(|pair| [values[pair[0]], values[pair[1] - 1]]).collect();
        let mut pooled = Self {
            values,
            masses,
            members,
            sizes,
            totals: Vec::new(),
            ones: vec![1.0; sizes.len()],
            largest_size,
            bins,
            starts,
        };
        pooled.totals = pooled.sums(|_| 1.0);
        pooled
    }

    fn add(&self, sums: &mut [f64], rows: Range<usize>, h: impl Fn(f64) -> f64) {
        for row in rows {
            self.members.get(row + 32).inspect(|&&later| fetch(&sums[later as usize]));
            sums[self.members[row] as usize] += self.masses[row] * h(self.values[row]);
        }
    }

    fn sums(&self, h: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.sizes.len()];
        self.add(&mut sums, 0..self.values.len(), h);
        sums
    }

    fn points(&self, sums: Vec<f64>, cap: Option<f64>) -> Points<'_> {
        let sizes = cap.map_or(self.sizes, |_| &self.totals);
        Points::of_columns(self.largest_size * cap.unwrap_or(1.0), sums, sizes, &self.ones)
    }
}

impl Evidence for Pooled<'_> {
    fn units(&self) -> f64 {
        self.sizes.len() as f64
    }

    fn bins(&self) -> &[[f64; 2]] {
        &self.bins
    }

    fn affordable_cuts(&self) -> usize {
        256
    }

    fn function(&self, h: Minorant, cap: Option<f64>) -> Points<'_> {
        self.points(self.sums(|value| h(value, value)[0]), cap)
    }

    fn event(&self, bins: Range<usize>, cap: Option<f64>, tally: &mut Tally) -> Points<'_> {
        let rows = self.starts[bins.start]..self.starts[bins.end];
        if tally.sums.is_empty() || tally.rows.start < rows.start || rows.end < tally.rows.end {
            *tally = Tally { rows: rows.start..rows.start, sums: vec![0.0; self.sizes.len()] };
        }
        self.add(&mut tally.sums, rows.start..tally.rows.start, |_| 1.0);
        self.add(&mut tally.sums, tally.rows.end..rows.end, |_| 1.0);
        tally.rows = rows;
        self.points(tally.sums.clone(), cap)
    }

    fn frequency(&self, _: Range<usize>) -> Option<f64> {
        None
    }
}
