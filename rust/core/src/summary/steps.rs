//! Sums of step-wise weighted means over long or uneven episodes, in time linear in the rows.
//!
//! The estimate is `Σₜ θₜ` with `θₜ = Σwₜxₜ / Dₜ`, where `Dₜ` also counts the last weight of every
//! episode that has ended. A first pass finds each `θₜ` and `Dₜ`. With them an episode has a [`score`]
//! whose plain mean is the estimate and whose spread is its influence.

use super::WeightedMean;
use crate::Result;
use crate::record::record;
use crate::scores::{self, Batch, Block, Plan};
use crate::wide::Wide;
use crate::workers::Workers;

record! {
/// One step's sums. The line after the longest episode's last step holds the episode count in `live`.
pub struct StepSums {
    live: WeightedMean,
    /// The last weights of the episodes that end just before this step.
    ended: Wide,
}
}

record! {
pub struct StepFit {
    /// `θₜ`; in the last line, the estimate.
    mean: f64,
    /// Episodes over `Dₜ`.
    scale: Wide,
    /// The sum of `mean · scale` from this step on.
    tail: Wide,
}
}

pub fn merge(into: &mut [StepSums], from: &[StepSums]) {
    for (into, from) in into.iter_mut().zip(from) {
        into.live.merge(from.live);
        into.ended = into.ended + from.ended;
    }
}

/// `steps + 1` lines for each segment.
pub fn sums(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    value: usize,
    weight: usize,
    steps: usize,
) -> Result<Vec<StepSums>> {
    let empty = || vec![StepSums::default(); (steps + 1) * batch.layout.segment_count()];
    let add = |lines: &mut Vec<StepSums>, block: &Block| {
        let lines = &mut lines[block.segment * (steps + 1)..][..steps + 1];
        for (episode, span) in block.episode_spans().enumerate() {
            let share = plan.sample_weight.map_or(Wide::ONE, |node| block.wide(node, episode));
            for (line, row) in lines.iter_mut().zip(span.clone()) {
                line.live.merge(WeightedMean {
                    total: share * block.wide(weight, row),
                    mean: block.values(value)[row],
                });
            }
            lines[span.len()].ended = lines[span.len()].ended + share * block.wide(weight, span.end - 1);
            lines[steps].live.total = lines[steps].live.total + share;
        }
    };
    let mut all = empty();
    scores::fold(workers, plan, batch, empty, add, |part| merge(&mut all, &part))?;
    Ok(all)
}

/// One segment's table for [`score`]. A step with no weight at all makes the estimate NaN.
pub fn fit(sums: &[StepSums]) -> Vec<StepFit> {
    let steps = sums.len() - 1;
    let mut fits = vec![StepFit::default(); steps + 1];
    let mut ended = Wide::default();
    for (fit, line) in fits.iter_mut().zip(&sums[..steps]) {
        ended = ended + line.ended;
        let mut all = line.live;
        all.merge(WeightedMean { total: ended, mean: 0.0 });
        (fit.mean, fit.scale) = (all.value(), sums[steps].live.total / all.total);
    }
    for step in (0..steps).rev() {
        fits[step].tail = fits[step + 1].tail + fits[step].scale * fits[step].mean.into();
        fits[steps].mean += fits[step].mean;
    }
    fits
}

/// `episode` yields each step's value and weight.
pub fn score(fits: &[StepFit], episode: impl Iterator<Item = (f64, Wide)>) -> f64 {
    let (mut score, mut length, mut last) = (fits[fits.len() - 1].mean, 0, Wide::ONE);
    for (fit, (value, weight)) in fits.iter().zip(episode) {
        score += (weight * fit.scale).value() * (value - fit.mean);
        (length, last) = (length + 1, weight);
    }
    score - (last * fits[length].tail).value()
}
