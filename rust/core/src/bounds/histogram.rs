//! A mergeable histogram of returns and weights, from which valid bounds follow for any edges.
//!
//! A row is split between the two weight nodes around it. Before a test, each cell is split between
//! its bin's extremes. Both keep the mean, so by Jensen's inequality they can only widen a bound.

use itertools::Itertools;

use super::grid::Grid;
use crate::record::record;
use crate::workers::Workers;
use crate::{Result, lanes};

pub(super) const WEIGHTS: Grid = Grid { octave_bits: 3, least_exponent: -10 };
/// Weights are clipped here, which the plain test survives.
pub const LARGEST_WEIGHT: f64 = (1u64 << 40) as f64;

record! {
/// The rows of one bin that have weight. `least > greatest` if there are none.
pub struct Bin {
    pub least: f64,
    pub greatest: f64,
    pub rows: f64,
    pub mass: f64,
    pub mean: f64,
    /// `Σw(G − mean)²`.
    pub spread: f64,
}
}

record! {
pub struct Cell {
    pub bin: f64,
    pub weight: f64,
    pub count: f64,
    /// The mean return of what was counted here.
    pub mean: f64,
}
}

/// Cells are ordered by bin, then weight.
#[derive(Clone, Default)]
pub struct Histogram {
    pub bins: Vec<Bin>,
    pub cells: Vec<Cell>,
}

impl Cell {
    fn key(&self) -> (u64, u64) {
        (self.bin.to_bits(), self.weight.to_bits())
    }

    /// One cell if they have one key, and else both.
    fn join(self, next: Self) -> std::result::Result<Self, (Self, Self)> {
        let count = self.count + next.count;
        let joined =
            || Self { count, mean: self.mean + next.count / count * (next.mean - self.mean), ..self };
        (self.key() == next.key()).then(joined).ok_or((self, next))
    }
}

impl Bin {
    fn of(values: &[f64], weights: &[f64]) -> Self {
        let (mut least, mut greatest, mut rows) = (f64::INFINITY, f64::NEG_INFINITY, 0.0);
        for (&value, _) in values.iter().zip(weights).filter(|(_, weight)| **weight > 0.0) {
            least = if value < least { value } else { least };
            greatest = if value > greatest { value } else { greatest };
            rows += 1.0;
        }
        let (mass, total) = lanes::weighted_sum(values, weights);
        let mean = if rows == 0.0 { 0.0 } else { (total / mass).clamp(least, greatest) };
        Self { least, greatest, rows, mass, mean, spread: lanes::squared_deviation(values, weights, mean) }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        if self.rows == 0.0 {
            *self = *other;
        } else if other.rows > 0.0 {
            let (gap, share) = (other.mean - self.mean, other.mass / (self.mass + other.mass));
            self.spread += other.spread + gap * gap * self.mass * share;
            self.mean += share * gap;
            self.mass += other.mass;
            self.rows += other.rows;
            (self.least, self.greatest) = (self.least.min(other.least), self.greatest.max(other.greatest));
        }
    }
}

/// Cells of one bin. Nodes above `cap` move down to it.
fn cells(bin: usize, origin: f64, values: &[f64], weights: &[f64], cap: f64, out: &mut Vec<Cell>) {
    let (top, _) = WEIGHTS.locate(cap.next_down());
    let stretch = (WEIGHTS.point(top + 1) - WEIGHTS.point(top)) / (cap - WEIGHTS.point(top));
    let mut sums = vec![[0.0; 2]; top as usize + 3];
    for (value, &weight) in values.iter().zip(weights) {
        let (node, share) = if weight < cap { WEIGHTS.locate(weight) } else { (top + 1, 0.0) };
        let share = if node == top { (share * stretch).min(1.0) } else { share };
        for (sums, share) in sums[node as usize..][..2].iter_mut().zip([1.0 - share, share]) {
            *sums = [sums[0] + share, sums[1] + share * (value - origin)];
        }
    }
    out.extend((0..).zip(sums).filter(|(_, sums)| sums[0] > 0.0).map(|(node, [count, total])| Cell {
        bin: bin as f64,
        weight: WEIGHTS.point(node).min(cap),
        count,
        mean: origin + total / count,
    }));
}

impl Histogram {
    /// From rows that are grouped by bin, with the bins' `lengths`.
    pub fn build(
        workers: &Workers,
        mut values: &[f64],
        mut weights: &[f64],
        lengths: &[usize],
        cap: Option<f64>,
    ) -> Result<Self> {
        let cap = cap.unwrap_or(f64::INFINITY).min(LARGEST_WEIGHT);
        let cost = 5 * values.len();
        let take =
            |&length: &usize| values.split_off(..length).zip(weights.split_off(..length)).unwrap_or_default();
        let rows: Vec<_> = lengths.iter().map(take).enumerate().collect();
        let parts = workers.map(cost, rows.chunks(32), |rows| {
            let mut part = Self::default();
            for &(index, (values, weights)) in rows {
                let bin = Bin::of(values, weights);
                if !values.is_empty() {
                    cells(index, bin.mean, values, weights, cap, &mut part.cells);
                }
                part.bins.push(bin);
            }
            Ok(part)
        })?;
        Ok(parts.into_iter().fold(Self::default(), |mut all, part| {
            all.bins.extend(part.bins);
            all.cells.extend(part.cells);
            all
        }))
    }

    /// One bin, of the rows whose value is 0.
    pub fn of_zeros(workers: &Workers, values: &[f64], weights: &[f64], cap: Option<f64>) -> Result<Self> {
        const CHUNK: usize = 1 << 13;
        static ZEROS: [f64; CHUNK] = [0.0; CHUNK];
        let chunks = values.chunks(CHUNK).zip(weights.chunks(CHUNK));
        let parts = workers.map(5 * values.len(), chunks, |(values, weights)| {
            let mut kept = weights.to_vec();
            let mut count = 0;
            // Without a branch, since zeros come at random.
            for (&value, &weight) in values.iter().zip(weights) {
                kept[count] = weight;
                count += usize::from(value == 0.0);
            }
            Self::build(&Workers::serial(), &ZEROS[..count], &kept[..count], &[count], cap)
        })?;
        let empty = Self { bins: vec![Bin::of(&[], &[])], cells: Vec::new() };
        Ok(parts.iter().fold(empty, |all, part| all.merged(part)))
    }

    /// The sum of two histograms with the same edges.
    pub fn merged(&self, other: &Self) -> Self {
        let mut bins = self.bins.clone();
        bins.iter_mut().zip(&other.bins).for_each(|(bin, other)| bin.merge(other));
        let mut cells = Vec::with_capacity(self.cells.len() + other.cells.len());
        let in_order = self.cells.iter().merge_by(&other.cells, |a, b| a.key() <= b.key());
        cells.extend(in_order.copied().coalesce(Cell::join));
        Self { bins, cells }
    }

    /// Joins neighbours into bins of at most about `1/parts` of the span and of the rows.
    pub(super) fn coarsened(&self, parts: f64) -> Self {
        let whole = self.bins.iter().fold(Bin::of(&[], &[]), |mut whole, bin| (whole.merge(bin), whole).1);
        let (mut bins, mut places) = (vec![Bin::of(&[], &[])], Vec::new());
        for bin in &self.bins {
            let last = bins.len() - 1;
            let mut joined = bins[last];
            joined.merge(bin);
            let fits = joined.rows <= whole.rows / parts
                && joined.greatest - joined.least <= (whole.greatest - whole.least) / parts;
            if fits || bin.rows == 0.0 {
                bins[last] = joined
            } else {
                bins.push(*bin)
            }
            places.push((bins.len() - 1) as f64);
        }
        let cells = self.cells.iter().map(|cell| Cell { bin: places[cell.bin as usize], ..*cell });
        Self { bins, cells: cells.sorted_by_key(Cell::key).coalesce(Cell::join).collect() }
    }
}
