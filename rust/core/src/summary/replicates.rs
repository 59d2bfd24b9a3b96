//! Bootstrap replicates of a plan's weighted means.

use std::ops::Range;

use itertools::{iproduct, izip};

use super::WeightedMean;
use super::by_segment::BySegment;
use super::formula::Formula;
use super::moments::Moments;
use crate::Result;
use crate::record::record;
use crate::resample::{Draws, Size, column_sums, mix};
use crate::scores::{self, Batch, Plan};
use crate::workers::Workers;

record! {
/// One replicate of one term.
pub struct Replicate {
    /// Its weight, as a share of the log's own.
    pub share: f64,
    pub mean: f64,
}
}

#[derive(Clone)]
pub struct Replicates {
    /// The plan's terms that were resampled.
    pub terms: Vec<usize>,
    /// Each of those terms in the log itself.
    pub originals: BySegment<WeightedMean>,
    /// Resample by resample, each with all its terms.
    pub replicates: BySegment<Replicate>,
}

/// What to draw. A resample depends only on its segment's seed, its id, the size and the number of units.
pub struct Resampling<'a> {
    pub terms: &'a [usize],
    pub seeds: &'a [u64],
    pub ids: &'a [u64],
    pub size: Size,
}

/// Terms with the same weight share a column, and plain means need none: they count draws.
struct Columns {
    /// For each term, the column of its shares. The column of its influence is its own index.
    shares: Vec<Option<usize>>,
    count: usize,
}

impl Columns {
    fn of(plan: &Plan, batch: &Batch, terms: &[usize]) -> Self {
        let counted = plan.sample_weight.is_none() && batch.layout.clusters.is_none();
        let mut weights = Vec::new();
        let mut column = |weight| {
            let known = weights.iter().position(|&other| other == weight);
            known.unwrap_or_else(|| (weights.len(), weights.push(weight)).0)
        };
        let weight_of =
            |&term: &usize| Some(plan.terms[term].weight).filter(|weight| weight.is_some() || !counted);
        let shares =
            terms.iter().map(|term| weight_of(term).map(|weight| terms.len() + column(weight))).collect();
        Self { shares, count: terms.len() + weights.len() }
    }
}

/// `moments` describes this batch.
pub fn resample(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    moments: &Moments,
    &Resampling { terms, seeds, ids, size }: &Resampling,
) -> Result<Replicates> {
    let segments = moments.counts.len();
    let columns = Columns::of(plan, batch, terms);
    let scores = unit_scores(workers, plan, batch, terms, &columns, moments)?;
    let groups: Vec<Range<usize>> = crate::resample::groups(ids.len(), workers).collect();
    let cost = (batch.layout.unit_count() + 100 * segments) * ids.len();
    let parts = workers.map(cost, iproduct!(0..segments, groups), |(segment, group)| {
        let ids = &ids[group];
        let units = moments.counts[segment].units;
        let draws = Draws { seed: mix(seeds[segment], 0), units: units as usize, size };
        let (sums, drawn) = column_sums(workers, &draws, ids, &scores[segment])?;
        let replicate = |(id, place): (usize, usize)| {
            let share = columns.shares[place].map_or(drawn[id] / units, |column| sums[column][id]);
            let shift = if share == 0.0 { 0.0 } else { sums[place][id] / share };
            Replicate { share, mean: moments.terms[segment][terms[place]].weighted.mean + shift }
        };
        Ok(iproduct!(0..ids.len(), 0..terms.len()).map(replicate).collect::<Vec<_>>())
    })?;
    let originals =
        iproduct!(0..segments, terms).map(|(segment, &term)| moments.terms[segment][term].weighted);
    Ok(Replicates {
        terms: terms.to_vec(),
        originals: BySegment::new(originals.collect(), segments, terms.len())?,
        replicates: BySegment::new(parts.concat(), segments, ids.len() * terms.len())?,
    })
}

/// Each unit's influences and shares, by segment and column.
fn unit_scores(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    terms: &[usize],
    columns: &Columns,
    moments: &Moments,
) -> Result<Vec<Vec<Vec<f64>>>> {
    scores::unit_columns(workers, plan, batch, columns.count, |block, out| {
        for (place, &term) in terms.iter().enumerate() {
            let (units, weighted) = (block.term(term), moments.terms[block.segment][term].weighted);
            let scale = weighted.scale(units.exponent);
            for (out, x, w) in izip!(&mut *out[place], units.values, units.weights) {
                *out = scale * w * (x - weighted.mean);
            }
            if let Some(column) = columns.shares[place] {
                out[column].iter_mut().zip(units.weights).for_each(|(out, w)| *out = scale * w);
            }
        }
    })
}

impl Replicates {
    pub fn segments(&self) -> usize {
        self.originals.records().len() / self.terms.len().max(1)
    }

    pub fn merge(&mut self, other: &Self) {
        for segment in 0..self.segments() {
            let originals = self.originals[segment].iter_mut().zip(&other.originals[segment]);
            let shares: Vec<_> = originals.map(|(original, &other)| original.merge(other)).collect();
            let pairs = self.replicates[segment].iter_mut().zip(&other.replicates[segment]);
            for ((into, from), shares) in pairs.zip(shares.iter().cycle()) {
                let (left, right) = (shares[0] * into.share, shares[1] * from.share);
                let share = left + right;
                let mean =
                    if left == 0.0 { from.mean } else { into.mean + right / share * (from.mean - into.mean) };
                *into = Replicate { share, mean };
            }
        }
    }

    /// A formula's value in each of one segment's resamples: NaN where a mean has no weight.
    pub fn values(&self, formula: &Formula, segment: usize, units: f64) -> Vec<f64> {
        let mut places = vec![0; self.terms.iter().max().map_or(0, |last| last + 1)];
        self.terms.iter().enumerate().for_each(|(place, &term)| places[term] = place);
        let mut tape = Vec::new();
        let value = |resample: &[Replicate]| {
            let mean = |term: usize| {
                let replicate = resample[places[term]];
                if replicate.share == 0.0 { f64::NAN } else { replicate.mean }
            };
            formula.value(mean, units, &mut tape)
        };
        self.replicates[segment].chunks(self.terms.len()).map(value).collect()
    }
}
