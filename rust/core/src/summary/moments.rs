//! All the sums of one pass, by segment.

use std::sync::Arc;

use itertools::izip;

use super::by_segment::BySegment;
use super::greatest::keep_greatest;
use super::products::{Move, Products, TermMoments, cross_products};
use crate::record::record;
use crate::scores::{self, Batch, Block, Plan};
use crate::workers::Workers;
use crate::{Result, lanes};

/// Which sums a pass keeps.
#[derive(Default, PartialEq)]
pub struct Shape {
    pub terms: usize,
    /// Distinct terms whose covariance is needed, the lesser first.
    pub pairs: Vec<[usize; 2]>,
    /// Nodes whose least and greatest value is kept.
    pub extremes: Vec<usize>,
    /// Nodes whose `tail_length` greatest values are kept, in falling order.
    pub tails: Vec<usize>,
    pub tail_length: usize,
}

record! {
pub struct Counts {
    pub units: f64,
    pub rows: f64,
}
}

record! {
pub struct Extremes {
    pub least: f64,
    pub greatest: f64,
}
}

/// A segment with no units holds zeros.
#[derive(Clone)]
pub struct Moments {
    pub shape: Arc<Shape>,
    pub counts: Vec<Counts>,
    pub terms: BySegment<TermMoments>,
    pub pairs: BySegment<Products>,
    pub extremes: BySegment<Extremes>,
    pub tails: BySegment<f64>,
}

/// The sums over some units of one segment.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub counts: Counts,
    pub terms: &'a [TermMoments],
    pub pairs: &'a [Products],
    pub extremes: &'a [Extremes],
}

impl Moments {
    pub fn empty(shape: &Arc<Shape>, segments: usize) -> Self {
        Self {
            shape: shape.clone(),
            counts: bytemuck::zeroed_vec(segments),
            terms: BySegment::zeros(segments, shape.terms),
            pairs: BySegment::zeros(segments, shape.pairs.len()),
            extremes: BySegment::zeros(segments, shape.extremes.len()),
            tails: BySegment::zeros(segments, shape.tails.len() * shape.tail_length),
        }
    }

    pub fn segment(&self, index: usize) -> Segment<'_> {
        Segment {
            counts: self.counts[index],
            terms: &self.terms[index],
            pairs: &self.pairs[index],
            extremes: &self.extremes[index],
        }
    }

    pub fn segments(&self) -> impl Iterator<Item = Segment<'_>> {
        (0..self.counts.len()).map(|index| self.segment(index))
    }

    pub fn tail(&self, segment: usize, tail: usize) -> &[f64] {
        &self.tails[segment][tail * self.shape.tail_length..][..self.shape.tail_length]
    }

    /// The least and greatest value of one of the shape's `extremes`, over all segments.
    pub fn overall(&self, place: usize) -> Extremes {
        let filled = self.segments().filter(|segment| segment.counts.units > 0.0);
        filled.map(|segment| segment.extremes[place]).fold(Extremes::NONE, Extremes::hull)
    }

    pub fn merge(&mut self, other: &Self) {
        let mut moves = Vec::new();
        for (index, segment) in other.segments().enumerate().filter(|(_, segment)| segment.counts.units > 0.0)
        {
            self.add_sums(index, segment, &mut moves);
            self.add_tails(index, |tail| other.tail(index, tail));
        }
    }

    fn add_sums(&mut self, index: usize, other: Segment, moves: &mut Vec<[Move; 2]>) {
        let was_empty = self.counts[index].units == 0.0;
        self.counts[index].units += other.counts.units;
        self.counts[index].rows += other.counts.rows;
        if was_empty {
            self.terms[index].copy_from_slice(other.terms);
            self.pairs[index].copy_from_slice(other.pairs);
            self.extremes[index].copy_from_slice(other.extremes);
            return;
        }
        moves.clear();
        moves.extend(self.terms[index].iter_mut().zip(other.terms).map(|(term, other)| term.merge(other)));
        for (pair, &other, &[j, k]) in izip!(&mut self.pairs[index], other.pairs, &self.shape.pairs) {
            pair.merge(other, moves[j], moves[k]);
        }
        for (extremes, &other) in self.extremes[index].iter_mut().zip(other.extremes) {
            *extremes = extremes.hull(other);
        }
    }

    fn add_tails<'a>(&mut self, index: usize, values_of: impl Fn(usize) -> &'a [f64]) {
        for (tail, kept) in self.tails[index].chunks_mut(self.shape.tail_length.max(1)).enumerate() {
            keep_greatest(kept, values_of(tail));
        }
    }
}

impl Extremes {
    const NONE: Self = Self { least: f64::INFINITY, greatest: f64::NEG_INFINITY };

    fn of(values: &[f64]) -> Self {
        let (least, greatest) = lanes::extremes(values);
        Self { least, greatest }
    }

    fn hull(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }
}

pub fn summarize(workers: &Workers, plan: &Plan, batch: &Batch, shape: &Arc<Shape>) -> Result<Moments> {
    let empty = || Moments::empty(shape, batch.layout.segment_count());
    let mut all = empty();
    scores::fold(
        workers,
        plan,
        batch,
        || (empty(), BlockSums::default()),
        |(moments, sums), block| sums.add(shape, block, moments),
        |(moments, _)| all.merge(&moments),
    )?;
    Ok(all)
}

/// One block's sums. Their memory is used again for the next block.
#[derive(Default)]
struct BlockSums {
    terms: Vec<TermMoments>,
    pairs: Vec<Products>,
    extremes: Vec<Extremes>,
    moves: Vec<[Move; 2]>,
}

impl BlockSums {
    fn add(&mut self, shape: &Shape, block: &Block, moments: &mut Moments) {
        self.extremes.clear();
        self.extremes.extend(shape.extremes.iter().map(|&node| Extremes::of(block.values(node))));

        self.terms.clear();
        for term in 0..shape.terms {
            block.prefetch.step();
            self.terms.push(TermMoments::of(block.term(term)));
        }

        self.pairs.clear();
        let side = |term: usize| (block.term(term), self.terms[term].weighted);
        self.pairs.extend(shape.pairs.iter().map(|&[j, k]| cross_products(side(j), side(k))));

        let counts = Counts { units: block.units() as f64, rows: block.rows() as f64 };
        let sums = Segment { counts, terms: &self.terms, pairs: &self.pairs, extremes: &self.extremes };
        moments.add_sums(block.segment, sums, &mut self.moves);
        moments.add_tails(block.segment, |tail| block.values(shape.tails[tail]));
    }
}
