//! Weighted means with their co-moments: Welford's update, extended to ratios.
//!
//! A unit with value `x` and weight `w` has the share `d = w/Σw` and the influence `e = d·(x − mean)`.
//! Sums of products of `e` and `d` give the delta method's variance. A merge rescales and recentres
//! them, so nothing is ever a difference of large squares.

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
        // Extremes come first: their loops are the lightest, so they hide memory's latency best.
        self.extremes.clear();
        self.extremes
            .extend(shape.watched.iter().map(|&node| <[f64; 2]>::from(lanes::extremes(block.values(node)))));
        self.terms.clear();
        self.terms.extend((0..shape.terms).map(|term| term_moments(block.term(term))));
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
    // From the end, so that rising values do not each push the whole list along.
    for run in values.rchunks(32) {
        let floor = kept[last];
        if !run.iter().fold(false, |any, &value| any | (value > floor)) {
            continue;
        }
        for &value in run {
            if value > kept[last] {
                let place = kept.partition_point(|&other| other >= value);
                kept.copy_within(place..last, place + 1);
                kept[place] = value;
            }
        }
    }
}
}

vectorised! {
fn term_moments(units: Units) -> TermMoments {
    let count = units.values.len() as f64;
    let (mass, total) =
        if units.plain { (count, lanes::sum(units.values)) } else { lanes::weighted_sum(units.values, units.weights) };
    if mass == 0.0 {
        return TermMoments::default();
    }
    let (mean, scale) = (total / mass, 1.0 / mass);
    let weighted = WeightedMean { total: Wide::new(mass, units.exponent), mean };
    let centre = Lanes::splat(mean);
    if units.plain {
        let [a, b] = lanes::fold([units.values], [mean], [Lanes::ZERO; 2], |[ee, peak], [x]| {
            [ee + (x - centre) * (x - centre), peak.max((x - centre).abs())]
        });
        let own = Products { ee: (a[0] + b[0]).sum() * scale * scale, ed: 0.0, de: 0.0, dd: scale };
        return TermMoments { weighted, own, peak_influence: a[1].max(b[1]).largest() * scale, peak_share: scale };
    }
    let scale = Lanes::splat(scale);
    let [a, b] = lanes::fold([units.values, units.weights], [0.0; 2], [Lanes::ZERO; 5], |[ee, ed, dd, peak_e, peak_d], [x, w]| {
        let d = w * scale;
        let e = d * (x - centre);
        [ee + e * e, ed + e * d, dd + d * d, peak_e.max(e.abs()), peak_d.max(d)]
    });
    let ed = (a[1] + b[1]).sum();
    let own = Products { ee: (a[0] + b[0]).sum(), ed, de: ed, dd: (a[2] + b[2]).sum() };
    TermMoments { weighted, own, peak_influence: a[3].max(b[3]).largest(), peak_share: a[4].max(b[4]).largest() }
}
}

vectorised! {
fn cross_products(first: (Units, WeightedMean), second: (Units, WeightedMean)) -> Products {
    let constants = |(units, weighted): (Units, WeightedMean)| {
        (Lanes::splat(weighted.mean), Lanes::splat(weighted.scale(units.exponent)))
    };
    let ((mean_j, scale_j), (mean_k, scale_k)) = (constants(first), constants(second));
    let columns = [first.0.values, first.0.weights, second.0.values, second.0.weights];
    let [a, b] = lanes::fold(columns, [0.0; 4], [Lanes::ZERO; 4], |[ee, ed, de, dd], [x_j, w_j, x_k, w_k]| {
        let both = (w_j * scale_j) * (w_k * scale_k);
        let (left, gap_k) = (both * (x_j - mean_j), x_k - mean_k);
        [ee + left * gap_k, ed + left, de + both * gap_k, dd + both]
    });
    bytemuck::cast([0, 1, 2, 3].map(|sum| (a[sum] + b[sum]).sum()))
}
}
