//! A mergeable stand-in for a term's units, from which its guaranteed bound follows.
//!
//! Each unit's value and weight are split between the neighbouring points of a fixed grid, keeping
//! their means. The betting test is concave in each, so by Jensen's inequality the bound only widens.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::bounds::betting::{Points, threshold};
use crate::bounds::grid::Grid;
use crate::scores::{self, Batch, Block, Plan};
use crate::workers::Workers;

/// Fine for values, whose variance may be small beside their mean.
const VALUES: Grid = Grid { octave_bits: 8, least_exponent: -24 };
const WEIGHTS: Grid = Grid { octave_bits: 4, least_exponent: -16 };

/// Segment, term, value, weight and count.
pub type Entry = [f64; 5];

type Cells = FxHashMap<(u32, u32), f64>;

fn add(cells: &mut Cells, value: f64, weight: f64) {
    // Clamping keeps sums finite, and lowering a value is always safe.
    let (value_node, value_share) = VALUES.locate(value.clamp(0.0, 1e100));
    let (weight_node, weight_share) = WEIGHTS.locate(weight.clamp(0.0, 1e100));
    for (value_node, share) in [(value_node, 1.0 - value_share), (value_node + 1, value_share)] {
        for (weight_node, share) in
            [(weight_node, share * (1.0 - weight_share)), (weight_node + 1, share * weight_share)]
        {
            if share > 0.0 {
                *cells.entry((value_node, weight_node)).or_default() += share;
            }
        }
    }
}

/// Sketches the terms, whose values must not be negative, in the segments that are `wanted`.
pub fn collect(workers: &Workers, plan: &Plan, batch: &Batch, wanted: &[bool]) -> Result<Vec<Entry>> {
    let terms = plan.terms.len();
    let empty = || vec![Cells::default(); terms * batch.layout.segment_count()];
    let visit = |sketches: &mut Vec<Cells>, block: &Block| {
        for term in (0..terms).filter(|term| wanted[block.segment * terms + term]) {
            let (units, cells) = (block.term(term), &mut sketches[block.segment * terms + term]);
            let scale = units.exponent.exp2();
            units
                .values
                .iter()
                .zip(units.weights)
                .for_each(|(&value, &weight)| add(cells, value, weight * scale));
        }
    };
    let mut all = empty();
    scores::fold(workers, plan, batch, empty, visit, |part| {
        for (all, part) in all.iter_mut().zip(part) {
            part.into_iter().for_each(|(cell, count)| *all.entry(cell).or_default() += count);
        }
    })?;
    let entries = all.into_iter().enumerate().flat_map(|(index, cells)| {
        let (segment, term) = ((index / terms) as f64, (index % terms) as f64);
        cells.into_iter().map(move |((value, weight), count)| {
            [segment, term, VALUES.point(value), WEIGHTS.point(weight), count]
        })
    });
    Ok(entries.collect())
}

/// Sorts entries by segment and term, and adds up those of one cell.
pub fn compact(entries: &mut Vec<Entry>) {
    entries.sort_by_key(|entry| [0, 1, 2, 3].map(|field| entry[field].to_bits()));
    entries.dedup_by(|next, kept| {
        let same = next[..4] == kept[..4];
        kept[4] += if same { next[4] } else { 0.0 };
        same
    });
}

/// A lower bound on each term's mean in each segment, from compact entries; 0 where there are none.
/// `deltas` holds each term's error rate, and `largest_weights` a cap on its units' weights.
pub fn lower_bounds(
    workers: &Workers,
    entries: &[Entry],
    deltas: &[f64],
    largest_weights: &[f64],
    anytime: bool,
) -> Result<Vec<f64>> {
    let found = workers.map(100 * entries.len(), entries.chunk_by(|a, b| a[..2] == b[..2]), |entries| {
        let (segment, term) = (entries[0][0] as usize, entries[0][1] as usize);
        // Splitting may have moved a weight up to the node above its cap.
        let (node, share) = WEIGHTS.locate(largest_weights[term].min(1e100));
        let mut points = Points::new(WEIGHTS.point(node + u32::from(share > 0.0)));
        entries.iter().for_each(|&[.., value, weight, count]| points.push(value * weight, weight, count));
        Ok((
            segment * deltas.len() + term,
            points.lower_bound(threshold(deltas[term], points.units(), anytime)),
        ))
    })?;
    let mut bounds = vec![0.0; found.last().map_or(0, |(place, _)| place + 1)];
    found.into_iter().for_each(|(place, bound)| bounds[place] = bound);
    Ok(bounds)
}
