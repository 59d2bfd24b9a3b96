//! What a log says about functions of the return, in the form that the betting test takes.

use std::ops::Range;

use super::betting::Points;
use super::histogram::Histogram;

/// Maps a bin's least and greatest return to the values there of a line under the function.
pub type Minorant<'a> = &'a (dyn Fn(f64, f64) -> [f64; 2] + Sync);

/// What was added up for one event, so that a larger one need only add the rest.
#[derive(Clone, Default)]
pub struct Tally {
    pub(super) rows: Range<usize>,
    pub(super) sums: Vec<f64>,
}

/// `cap` selects the capped test, in which the weight is a control variate.
pub trait Evidence: Sync {
    fn units(&self) -> f64;
    /// The least and greatest return of each bin, rising.
    fn bins(&self) -> &[[f64; 2]];
    /// How many bins a band can afford to test.
    fn affordable_cuts(&self) -> usize;
    fn function(&self, h: Minorant, cap: Option<f64>) -> Points<'_>;
    /// For the event that the return lies in one of `bins`.
    fn event(&self, bins: Range<usize>, cap: Option<f64>, tally: &mut Tally) -> Points<'_>;
    /// The share of the units in `bins`, if that makes sense: for independent, unweighted ones.
    fn frequency(&self, bins: Range<usize>) -> Option<f64>;
}

/// Independent episodes, from their histogram.
pub struct Binned {
    bins: Vec<[f64; 2]>,
    /// Smooth functions lose almost nothing on wider bins, and cost far less.
    coarse: Histogram,
    nodes: Vec<f64>,
    /// For each bin and one more, the count at each node in the bins before it.
    before: Vec<f64>,
    idle: f64,
}

impl Binned {
    pub fn new(histogram: &Histogram) -> Self {
        let active = || histogram.cells.iter().filter(|cell| cell.weight > 0.0);
        let mut nodes: Vec<f64> = active()
            .map(|cell| cell.weight.to_bits())
            .collect::<rustc_hash::FxHashSet<_>>()
            .into_iter()
            .map(f64::from_bits)
            .collect();
        nodes.sort_by(f64::total_cmp);
        let (mut bins, mut before) = (Vec::new(), vec![0.0; nodes.len()]);
        for cells in histogram.cells.chunk_by(|a, b| a.bin == b.bin) {
            let bin = histogram.bins[cells[0].bin as usize];
            if bin.rows > 0.0 {
                bins.push([bin.least, bin.greatest]);
                let line = before.len();
                before.extend_from_within(line - nodes.len()..);
                for cell in cells.iter().filter(|cell| cell.weight > 0.0) {
                    before[line + nodes.partition_point(|&node| node < cell.weight)] += cell.count;
                }
            }
        }
        let idle = histogram.cells.iter().filter(|cell| cell.weight == 0.0).map(|cell| cell.count).sum();
        let coarse =
            if histogram.cells.len() > 20_000 { histogram.coarsened(256.0) } else { histogram.clone() };
        Self { bins, coarse, nodes, before, idle }
    }

    fn counts(&self, bins: Range<usize>) -> impl Iterator<Item = f64> {
        let line = |bin: usize| &self.before[bin * self.nodes.len()..][..self.nodes.len()];
        line(bins.end).iter().zip(line(bins.start)).map(|(end, start)| end - start)
    }
}

impl Evidence for Binned {
    fn units(&self) -> f64 {
        (self.idle + self.counts(0..self.bins.len()).sum::<f64>()).round()
    }

    fn bins(&self) -> &[[f64; 2]] {
        &self.bins
    }

    fn affordable_cuts(&self) -> usize {
        4096
    }

    fn function(&self, h: Minorant, cap: Option<f64>) -> Points<'_> {
        let mut points = Points::new(cap.unwrap_or(1.0));
        points.push(0.0, cap.map_or(1.0, |_| 0.0), self.idle);
        for cells in self.coarse.cells.chunk_by(|a, b| a.bin == b.bin) {
            let bin = self.coarse.bins[cells[0].bin as usize];
            let ends = h(bin.least, bin.greatest);
            for cell in cells.iter().filter(|cell| cell.weight > 0.0) {
                let share = if ends[0] == ends[1] {
                    0.0
                } else {
                    ((cell.mean - bin.least) / (bin.greatest - bin.least)).clamp(0.0, 1.0)
                };
                let y = cap.map_or(1.0, |_| cell.weight);
                points.push(cell.weight * ends[0], y, cell.count * (1.0 - share));
                points.push(cell.weight * ends[1], y, cell.count * share);
            }
        }
        points
    }

    fn event(&self, bins: Range<usize>, cap: Option<f64>, _: &mut Tally) -> Points<'_> {
        let mut points = Points::new(cap.unwrap_or(1.0));
        let mut missed = if cap.is_none() { self.idle } else { 0.0 };
        for ((&weight, inside), all) in
            self.nodes.iter().zip(self.counts(bins)).zip(self.counts(0..self.bins.len()))
        {
            points.push(weight, cap.map_or(1.0, |_| weight), inside);
            if cap.is_some() { points.push(0.0, weight, all - inside) } else { missed += all - inside }
        }
        points.push(0.0, 1.0, missed);
        points
    }

    fn frequency(&self, bins: Range<usize>) -> Option<f64> {
        (self.idle == 0.0 && self.nodes == [1.0]).then(|| self.counts(bins).sum::<f64>() / self.units())
    }
}
