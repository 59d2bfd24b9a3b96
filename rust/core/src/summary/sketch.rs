//! A mergeable stand-in for a term's units, from which its guaranteed bound follows.
//!
//! Each unit's value and weight are split between the neighbouring points of a fixed grid, keeping
//! their means. The betting test is concave in each, so by Jensen's inequality the bound only widens.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::bounds::betting::{Points, threshold};
use crate::bounds::grid::Grid;
use crate::lanes::Lanes;
use crate::record::record;
use crate::scores::{self, Batch, Block, Plan, Units};
use crate::workers::Workers;

/// Fine for values, whose variance may be small beside their mean.
const VALUES: Grid = Grid { octave_bits: 8, least_exponent: -24 };
/// Callers scale weights so that their cap is 1, which is a node.
const WEIGHTS: Grid = Grid { octave_bits: 3, least_exponent: -24 };

record! {
/// How many of a term's units in a segment lie at one point of the grid.
pub struct Entry {
    pub segment: f64,
    pub term: f64,
    pub value: f64,
    pub weight: f64,
    pub count: f64,
}
}

/// Entries in order, with one for each point.
pub struct Sketch(Vec<Entry>);

/// By the value's and the weight's node below: the counts at that square's four corners.
type Squares = FxHashMap<u64, [f64; 4]>;
/// Each chunk builds a table of its own, which only a long chunk repays.
const CHUNK_ROWS: usize = 1 << 18;

#[inline]
fn add(squares: &mut Squares, value: f64, weight: f64) {
    // Clamping keeps sums finite, and lowering a value is always safe.
    let (value_node, right) = VALUES.locate(value.clamp(0.0, 1e100));
    let (weight_node, up) = WEIGHTS.locate(weight.clamp(0.0, 1e100));
    let shares = Lanes([1.0 - right, 1.0 - right, right, right]) * Lanes([1.0 - up, up, 1.0 - up, up]);
    add_counts(squares, u64::from(value_node) << 32 | u64::from(weight_node), shares.0);
}

#[inline]
fn add_counts(squares: &mut Squares, square: u64, counts: [f64; 4]) {
    let corners = squares.entry(square).or_default();
    *corners = (Lanes(*corners) + Lanes(counts)).0;
}

/// One term in one segment.
#[derive(Clone, Default)]
struct Counts {
    squares: Squares,
    /// For units of weight 1, by the value's node below: the counts there and at the next node.
    unweighted: Vec<[f64; 2]>,
}

/// A line for every node takes 100 kB or so, which more segments than this would not repay.
const MOST_LINED_SEGMENTS: usize = 16;

impl Counts {
    fn add_unweighted(&mut self, values: &[f64]) {
        for value in values {
            let (node, right) = VALUES.locate(value.clamp(0.0, 1e100));
            if node as usize >= self.unweighted.len() {
                self.unweighted.resize(node as usize + 1, [0.0; 2]);
            }
            let counts = &mut self.unweighted[node as usize];
            *counts = [counts[0] + (1.0 - right), counts[1] + right];
        }
    }

    fn add_weighted(&mut self, units: Units) {
        let scale = units.exponent.exp2();
        if self.squares.is_empty() {
            self.squares.reserve(units.values.len());
        }
        for (&value, &weight) in units.values.iter().zip(units.weights) {
            add(&mut self.squares, value, weight * scale);
        }
    }

    fn into_squares(mut self) -> Squares {
        let (one, _) = WEIGHTS.locate(1.0);
        for (node, [here, next]) in (0..).zip(self.unweighted).filter(|(_, counts)| *counts != [0.0; 2]) {
            add_counts(&mut self.squares, node << 32 | u64::from(one), [here, 0.0, next, 0.0]);
        }
        self.squares
    }
}

/// For the terms, whose values must not be negative, in the segments that are `wanted`.
pub fn collect(workers: &Workers, plan: &Plan, batch: &Batch, wanted: &[bool]) -> Result<Sketch> {
    let terms = plan.terms.len();
    let segments: Vec<_> = wanted.chunks(terms).map(|terms| terms.contains(&true)).collect();
    let batch = &Batch { wanted: Some(&segments), ..batch.clone() };
    let empty = || vec![Counts::default(); terms * segments.len()];
    let visit = |sketches: &mut Vec<Counts>, block: &Block| {
        for term in (0..terms).filter(|term| wanted[block.segment * terms + term]) {
            let (units, counts) = (block.term(term), &mut sketches[block.segment * terms + term]);
            if units.plain && segments.len() <= MOST_LINED_SEGMENTS {
                counts.add_unweighted(units.values);
            } else {
                counts.add_weighted(units);
            }
        }
    };
    let mut all = vec![Squares::default(); terms * segments.len()];
    scores::fold_chunks(workers, plan, batch, CHUNK_ROWS, empty, visit, |part| {
        for (all, part) in all.iter_mut().zip(part.into_iter().map(Counts::into_squares)) {
            if all.is_empty() {
                *all = part;
            } else {
                part.into_iter().for_each(|(square, counts)| add_counts(all, square, counts));
            }
        }
    })?;
    let cost = 100 * all.iter().map(Squares::len).sum::<usize>();
    let parts = workers.map(cost, all.into_iter().enumerate(), |(index, squares)| {
        let (segment, term) = ((index / terms) as f64, (index % terms) as f64);
        let corners = |(square, counts): (u64, [f64; 4])| {
            [0, 1, 1 << 32, 1 << 32 | 1].map(|step| square + step).into_iter().zip(counts)
        };
        let mut cells: Vec<_> = squares.into_iter().flat_map(corners).filter(|cell| cell.1 > 0.0).collect();
        cells.sort_unstable_by_key(|cell| cell.0);
        let entry = |cell: &[(u64, f64)]| {
            let (value, weight) = (VALUES.point((cell[0].0 >> 32) as u32), WEIGHTS.point(cell[0].0 as u32));
            Entry { segment, term, value, weight, count: cell.iter().map(|part| part.1).sum() }
        };
        Ok(cells.chunk_by(|a, b| a.0 == b.0).map(entry).collect::<Vec<_>>())
    })?;
    Ok(Sketch(parts.concat()))
}

impl Sketch {
    /// Sorts the entries, and adds up those of one point.
    pub fn new(mut entries: Vec<Entry>) -> Self {
        let point = |entry: &Entry| [entry.segment, entry.term, entry.value, entry.weight].map(f64::to_bits);
        entries.sort_by_key(point);
        entries.dedup_by(|next, kept| {
            let is_same = point(next) == point(kept);
            if is_same {
                kept.count += next.count;
            }
            is_same
        });
        Self(entries)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    /// A lower bound on each term's mean, segment by segment; 0 where it is not `wanted` or has no entries.
    /// `deltas` holds each term's error rate, and `largest_weight` caps every unit's weight.
    pub fn lower_bounds(
        &self,
        workers: &Workers,
        wanted: &[bool],
        deltas: &[f64],
        largest_weight: f64,
        anytime: bool,
    ) -> Result<Vec<f64>> {
        let place = |entry: &Entry| entry.segment as usize * deltas.len() + entry.term as usize;
        let terms = self.0.chunk_by(|a, b| place(a) == place(b));
        let terms: Vec<_> = terms.filter(|entries| wanted.get(place(&entries[0])) == Some(&true)).collect();
        // Splitting may have moved a weight up to the node above its cap.
        let (node, share) = WEIGHTS.locate(largest_weight.min(1e100));
        let cap = WEIGHTS.point(node + u32::from(share > 0.0));
        let solved = workers.map(100 * self.0.len(), &terms, |entries| {
            let mut points = Points::new(cap);
            entries
                .iter()
                .for_each(|entry| points.push(entry.value * entry.weight, entry.weight, entry.count));
            Ok(points.lower_bound(threshold(deltas[entries[0].term as usize], points.units(), anytime)))
        })?;
        let mut bounds = vec![0.0; wanted.len()];
        terms.iter().zip(solved).for_each(|(entries, bound)| bounds[place(&entries[0])] = bound);
        Ok(bounds)
    }
}
