//! Bootstrap replicates of a plan's weighted means.

use std::ops::Range;

use itertools::izip;

use super::formula::Formula;
use super::moments::Moments;
use crate::Result;
use crate::resample::{Draws, Size, column_sums, mix};
use crate::scores::{self, Batch, Plan};
use crate::workers::Workers;

/// One replicate of one term: its weight, as a share of the log's own, and its mean.
pub type Replicate = [f64; 2];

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

/// Replicates by segment, id and term. `own` describes this batch's segments, and `seeds` seeds them.
/// A replicate's draws depend only on the seed, its id, the size and the number of units.
#[allow(clippy::too_many_arguments)]
pub fn resample(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    terms: &[usize],
    own: &[Moments],
    seeds: &[u64],
    ids: &[u64],
    size: Size,
) -> Result<Vec<Replicate>> {
    let columns = Columns::of(plan, batch, terms);
    let scores = unit_scores(workers, plan, batch, terms, &columns, own)?;
    let groups: Vec<Range<usize>> = crate::resample::groups(ids.len(), workers).collect();
    let items =
        (0..own.len()).flat_map(|segment| groups.iter().map(move |group| (segment, &ids[group.clone()])));
    let cost = (batch.layout.unit_count() + 100 * own.len()) * ids.len();
    let parts = workers.map(cost, items, |(segment, ids)| {
        let moments = &own[segment];
        let draws = Draws { seed: mix(seeds[segment], 0), units: moments.units as usize, size };
        let (sums, drawn) = column_sums(workers, &draws, ids, &scores[segment])?;
        let replicate = |id: usize, place: usize| {
            let share = columns.shares[place].map_or(drawn[id] / moments.units, |column| sums[column][id]);
            let shift = if share == 0.0 { 0.0 } else { sums[place][id] / share };
            [share, moments.terms[terms[place]].weighted.mean + shift]
        };
        Ok((0..ids.len() * terms.len())
            .map(|i| replicate(i / terms.len(), i % terms.len()))
            .collect::<Vec<_>>())
    })?;
    Ok(parts.concat())
}

/// Each unit's influences and shares, by segment and column.
fn unit_scores(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    terms: &[usize],
    columns: &Columns,
    own: &[Moments],
) -> Result<Vec<Vec<Vec<f64>>>> {
    scores::unit_columns(workers, plan, batch, columns.count, |block, out| {
        for (place, &term) in terms.iter().enumerate() {
            let (units, weighted) = (block.term(term), own[block.segment].terms[term].weighted);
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

/// Merges one segment's replicates. `before` holds the two sides' moments.
pub fn merge(into: &mut [Replicate], from: &[Replicate], terms: &[usize], before: [&Moments; 2]) {
    let shares = |&term: &usize| { before[0].terms[term].weighted }.merge(before[1].terms[term].weighted);
    let shares: Vec<_> = terms.iter().map(shares).collect();
    for ((into, from), shares) in into.iter_mut().zip(from).zip(shares.iter().cycle()) {
        let (left, right) = (shares[0] * into[0], shares[1] * from[0]);
        let mean = if left == 0.0 { from[1] } else { into[1] + right / (left + right) * (from[1] - into[1]) };
        *into = [left + right, mean];
    }
}

/// A formula's value in each of one segment's replicates: NaN where a mean has no weight.
pub fn values(formula: &Formula, replicates: &[Replicate], terms: &[usize], units: f64) -> Vec<f64> {
    let mut places = vec![0; terms.iter().max().map_or(0, |last| last + 1)];
    terms.iter().enumerate().for_each(|(place, &term)| places[term] = place);
    let mut tape = Vec::new();
    let value = |means: &[Replicate]| {
        let mean =
            |term: usize| if means[places[term]][0] == 0.0 { f64::NAN } else { means[places[term]][1] };
        formula.value(mean, units, &mut tape)
    };
    replicates.chunks(terms.len()).map(value).collect()
}
