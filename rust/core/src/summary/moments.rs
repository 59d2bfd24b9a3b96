//! Weighted means with their co-moments: Welford's update, extended to ratios.
//!
//! A unit with value `x` and weight `w` has the share `d = w/Σw` and the influence `e = d·(x − mean)`.
//! Sums of products of `e` and `d` give the delta method's variance. A merge rescales and recentres
//! them, so nothing is ever a difference of large squares.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::WeightedMean;
use crate::lanes::{self, Lanes};
use crate::scores::{self, Batch, Block, Plan, Units};
use crate::wide::Wide;
use crate::workers::Workers;
use crate::{Result, vectorised};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Products {
    pub ee: f64,
    pub ed: f64,
    pub de: f64,
    pub dd: f64,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct TermMoments {
    pub weighted: WeightedMean,
    pub own: Products,
    /// An upper bound on any unit's `|e|`.
    pub peak_influence: f64,
    pub peak_share: f64,
}

/// What a segment's line of numbers holds: units, rows, terms, pairs, extremes and largest values.
#[derive(Default)]
pub struct Shape {
    pub terms: usize,
    /// Distinct terms whose covariance is needed.
    pub pairs: Vec<(usize, usize)>,
    /// Nodes whose least and greatest value is kept.
    pub watched: Vec<usize>,
    /// Nodes whose `kept` greatest values are kept, in falling order.
    pub tails: Vec<usize>,
    pub kept: usize,
}

pub struct Moments<'a> {
    pub units: f64,
    pub rows: f64,
    pub terms: &'a [TermMoments],
    pub pairs: &'a [Products],
    pub extremes: &'a [[f64; 2]],
    pub tails: &'a [f64],
}

/// How one side's `e` and `d` change in a merge: `e ← share·(e + shift·d)`, `d ← share·d`.
#[derive(Clone, Copy, Default)]
struct Move {
    share: f64,
    shift: f64,
}

impl Products {
    #[inline]
    fn merge(&mut self, other: Self, first: [Move; 2], second: [Move; 2]) {
        let moved = |p: Self, j: Move, k: Move| {
            let ee = p.ee + k.shift * p.ed + j.shift * (p.de + k.shift * p.dd);
            Lanes([ee, p.ed + j.shift * p.dd, p.de + k.shift * p.dd, p.dd]) * Lanes::splat(j.share * k.share)
        };
        *self = bytemuck::cast((moved(*self, first[0], second[0]) + moved(other, first[1], second[1])).0);
    }
}

impl TermMoments {
    #[inline]
    fn merge(&mut self, other: &Self) -> [Move; 2] {
        let means = [self.weighted.mean, other.weighted.mean];
        let shares = self.weighted.merge(other.weighted);
        let moves = [0, 1].map(|side| Move { share: shares[side], shift: means[side] - self.weighted.mean });
        self.own.merge(other.own, moves, moves);
        let peak =
            |term: &Self, by: Move| by.share * (term.peak_influence + by.shift.abs() * term.peak_share);
        self.peak_influence = peak(self, moves[0]).max(peak(other, moves[1]));
        self.peak_share = (shares[0] * self.peak_share).max(shares[1] * other.peak_share);
        moves
    }
}

impl Shape {
    pub fn lengths(&self) -> [usize; 5] {
        let per_term = size_of::<TermMoments>() / size_of::<f64>();
        [2, per_term * self.terms, 4 * self.pairs.len(), 2 * self.watched.len(), self.kept * self.tails.len()]
    }

    pub fn width(&self) -> usize {
        self.lengths().iter().sum()
    }

    fn parts<'a>(&self, mut line: &'a mut [f64]) -> [&'a mut [f64]; 5] {
        self.lengths().map(|length| line.split_off_mut(..length).expect("a line of this shape"))
    }

    pub fn view<'a>(&self, mut line: &'a [f64]) -> Moments<'a> {
        let [counts, terms, pairs, extremes, tails] =
            self.lengths().map(|length| line.split_off(..length).expect("a line of this shape"));
        let (terms, pairs, extremes) = (cast_slice(terms), cast_slice(pairs), cast_slice(extremes));
        Moments { units: counts[0], rows: counts[1], terms, pairs, extremes, tails }
    }

    /// Merges line by line. A line of zeros is empty.
    pub fn merge(&self, into: &mut [f64], from: &[f64]) {
        let mut moves = Vec::new();
        for (into, from) in into.chunks_exact_mut(self.width()).zip(from.chunks_exact(self.width())) {
            if into[0] == 0.0 {
                into.copy_from_slice(from);
            } else if from[0] > 0.0 {
                let other = self.view(from);
                self.merge_sums(into, &other, &mut moves);
                let tails = self.parts(into).into_iter().next_back().unwrap_or_default();
                for (kept, values) in
                    tails.chunks_mut(self.kept.max(1)).zip(other.tails.chunks(self.kept.max(1)))
                {
                    keep_greatest(kept, values);
                }
            }
        }
    }

    fn merge_sums(&self, into: &mut [f64], other: &Moments, moves: &mut Vec<[Move; 2]>) {
        let [counts, terms, pairs, extremes, _] = self.parts(into);
        let fresh = counts[0] == 0.0;
        counts[0] += other.units;
        counts[1] += other.rows;
        moves.clear();
        moves.extend(
            cast_slice_mut::<_, TermMoments>(terms).iter_mut().zip(other.terms).map(|(a, b)| a.merge(b)),
        );
        for ((pair, other), &(j, k)) in
            cast_slice_mut::<_, Products>(pairs).iter_mut().zip(other.pairs).zip(&self.pairs)
        {
            pair.merge(*other, moves[j], moves[k]);
        }
        for (ends, other) in cast_slice_mut::<_, [f64; 2]>(extremes).iter_mut().zip(other.extremes) {
            *ends = if fresh { *other } else { [ends[0].min(other[0]), ends[1].max(other[1])] };
        }
    }
}

/// One line of [`Shape::width`] numbers for each segment.
pub fn summarize(workers: &Workers, plan: &Plan, batch: &Batch, shape: &Shape) -> Result<Vec<f64>> {
    let width = shape.width();
    let empty = || vec![0.0; width * batch.layout.segment_count()];
    let mut all = empty();
    let add = |(lines, scratch): &mut (Vec<f64>, Scratch), block: &Block| {
        scratch.add(shape, block, &mut lines[block.segment * width..][..width]);
    };
    scores::fold(
        workers,
        plan,
        batch,
        || (empty(), Scratch::default()),
        add,
        |(lines, _)| shape.merge(&mut all, &lines),
    )?;
    Ok(all)
}

#[derive(Default)]
struct Scratch {
    terms: Vec<TermMoments>,
    pairs: Vec<Products>,
    extremes: Vec<[f64; 2]>,
    moves: Vec<[Move; 2]>,
}

impl Scratch {
    fn add(&mut self, shape: &Shape, block: &Block, line: &mut [f64]) {
        self.extremes.clear();
        self.extremes
            .extend(shape.watched.iter().map(|&node| <[f64; 2]>::from(lanes::extremes(block.values(node)))));
        self.terms.clear();
        for term in 0..shape.terms {
            block.prefetch.step();
            let units = block.term(term);
            self.terms.push(if units.plain { plain_moments(units.values) } else { weighted_moments(units) });
        }
        self.pairs.clear();
        let side = |term: usize| (block.term(term), self.terms[term].weighted);
        self.pairs.extend(shape.pairs.iter().map(|&(j, k)| cross_products(side(j), side(k))));
        let (units, rows) = (block.units() as f64, block.rows() as f64);
        let own = Moments {
            units,
            rows,
            terms: &self.terms,
            pairs: &self.pairs,
            extremes: &self.extremes,
            tails: &[],
        };
        shape.merge_sums(line, &own, &mut self.moves);
        let [.., tails] = shape.parts(line);
        for (kept, &node) in tails.chunks_mut(shape.kept.max(1)).zip(&shape.tails) {
            keep_greatest(kept, block.values(node));
        }
    }
}

vectorised! {
/// Adds the positive `values` to a falling list of fixed length.
fn keep_greatest(kept: &mut [f64], values: &[f64]) {
    let last = kept.len() - 1;
    if kept[0] == 0.0 && kept.len() > 1 && values.len() > kept.len() {
        return start_greatest(kept, values);
    }
    // From the end, so that rising values do not each push the whole list along.
    let (first, runs) = values.as_rchunks::<64>();
    for run in (0..=runs.len()).rev() {
        let floor = kept[last];
        let run = match run.checked_sub(1).map(|run| &runs[run]) {
            Some(run) if run.iter().map(|&value| u64::from(value > floor)).sum::<u64>() == 0 => continue,
            run => run.map_or(first, |run| run),
        };
        for &value in run.iter().filter(|&&value| value > floor) {
            let place = kept.iter().map(|&other| usize::from(other >= value)).sum::<usize>();
            if place <= last {
                kept.copy_within(place..last, place + 1);
                kept[place] = value;
            }
        }
    }
}
}

/// The same for an empty list, which nearly every value would enter.
fn start_greatest(kept: &mut [f64], values: &[f64]) {
    // Positive numbers are ordered as their bits.
    let mut keys: Vec<_> = values.iter().map(|value| Reverse(value.max(0.0).abs().to_bits())).collect();
    let (greatest, ..) = keys.select_nth_unstable(kept.len());
    greatest.sort_unstable();
    kept.iter_mut().zip(greatest).for_each(|(kept, key)| *kept = f64::from_bits(key.0));
}

vectorised! {
/// In one sweep, around the first value: a block is too short for that to cancel many digits.
fn plain_moments(values: &[f64]) -> TermMoments {
    let (count, first) = (values.len() as f64, Lanes::splat(values[0]));
    let [sum, squares, low, high] = lanes::fold([values], [values[0]], [Lanes::ZERO; 4], #[inline(always)] |[sum, squares, low, high], [x]| {
        let gap = x - first;
        [sum + gap, squares + gap * gap, low.min(gap), high.max(gap)]
    });
    let (shift, share) = (sum.sum() / count, 1.0 / count);
    let ee = (squares.sum() * share - shift * shift) * share;
    TermMoments {
        weighted: WeightedMean { total: count.into(), mean: values[0] + shift },
        own: Products { ee, ed: 0.0, de: 0.0, dd: share },
        peak_influence: (high.largest() - shift).max(shift - low.smallest()) * share,
        peak_share: share,
    }
}
}

vectorised! {
fn weighted_moments(units: Units) -> TermMoments {
    let columns = [units.values, units.weights];
    let [mass, total, heaviest] = lanes::fold(columns, [0.0; 2], [Lanes::ZERO; 3], #[inline(always)] |[mass, total, heaviest], [x, w]| {
        [mass + w, total + w * x, heaviest.max(w)]
    });
    let mass = mass.sum();
    if mass == 0.0 {
        return TermMoments::default();
    }
    let mean = total.sum() / mass;
    let (centre, scale) = (Lanes::splat(mean), Lanes::splat(1.0 / mass));
    let [ee, ed, dd, peak] = lanes::fold(columns, [0.0; 2], [Lanes::ZERO; 4], #[inline(always)] |[ee, ed, dd, peak], [x, w]| {
        let d = w * scale;
        let e = d * (x - centre);
        [ee + e * e, ed + e * d, dd + d * d, peak.max(e * e)]
    });
    let ed = ed.sum();
    TermMoments {
        weighted: WeightedMean { total: Wide::new(mass, units.exponent), mean },
        own: Products { ee: ee.sum(), ed, de: ed, dd: dd.sum() },
        peak_influence: peak.largest().sqrt(),
        peak_share: heaviest.largest() / mass,
    }
}
}

vectorised! {
fn cross_products(first: (Units, WeightedMean), second: (Units, WeightedMean)) -> Products {
    let constants = |(units, weighted): (Units, WeightedMean)| {
        (Lanes::splat(weighted.mean), Lanes::splat(weighted.scale(units.exponent)))
    };
    let ((mean_j, scale_j), (mean_k, scale_k)) = (constants(first), constants(second));
    let columns = [first.0.values, first.0.weights, second.0.values, second.0.weights];
    let sums = lanes::fold(columns, [0.0; 4], [Lanes::ZERO; 4], #[inline(always)] |[ee, ed, de, dd], [x_j, w_j, x_k, w_k]| {
        let both = (w_j * scale_j) * (w_k * scale_k);
        let (left, gap_k) = (both * (x_j - mean_j), x_k - mean_k);
        [ee + left * gap_k, ed + left, de + both * gap_k, dd + both]
    });
    bytemuck::cast(sums.map(Lanes::sum))
}
}
