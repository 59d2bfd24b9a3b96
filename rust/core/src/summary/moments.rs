//! All the sums of one pass, by segment.

use std::ops::Range;
use std::sync::Arc;

use itertools::izip;

use super::block_sums::BlockSums;
use super::by_segment::BySegment;
use super::cubes::Cubes;
use super::greatest::keep_greatest;
use super::heaviest::{HeavyList, HeavyTerm};
use super::levers::LeverSums;
use super::outliers::{self, RANKS};
use super::products::{Move, Products, TermMoments};
use crate::record::record;
use crate::scores::{self, Batch, Plan};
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
    /// Terms whose third co-moments are needed, in rising order.
    pub triples: Vec<[usize; 3]>,
    /// Places among `extremes`, whose next few ranks are kept too.
    pub outliers: Vec<usize>,
    /// Nodes that hold each episode's lever.
    pub levers: Vec<usize>,
    pub heaviest: Vec<HeavyList>,
}

impl Shape {
    /// Each list of heavy clusters, with its places among a segment's records.
    pub fn heavy_places(&self) -> impl Iterator<Item = (&HeavyList, Range<usize>)> {
        self.heaviest.iter().scan(0, |end, list| {
            *end += list.records();
            Some((list, *end - list.records()..*end))
        })
    }

    pub fn heavy_records(&self) -> usize {
        self.heaviest.iter().map(HeavyList::records).sum()
    }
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
    pub triples: BySegment<Cubes>,
    pub outliers: BySegment<Extremes>,
    pub levers: BySegment<LeverSums>,
    pub heaviest: BySegment<HeavyTerm>,
}

/// The sums over some units of one segment.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub counts: Counts,
    pub terms: &'a [TermMoments],
    pub pairs: &'a [Products],
    pub triples: &'a [Cubes],
    pub extremes: &'a [Extremes],
    pub levers: &'a [LeverSums],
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
            triples: BySegment::zeros(segments, shape.triples.len()),
            outliers: BySegment::zeros(segments, shape.outliers.len() * RANKS),
            levers: BySegment::zeros(segments, shape.levers.len()),
            heaviest: BySegment::zeros(segments, shape.heavy_records()),
        }
    }

    pub fn segment(&self, index: usize) -> Segment<'_> {
        Segment {
            counts: self.counts[index],
            terms: &self.terms[index],
            pairs: &self.pairs[index],
            triples: &self.triples[index],
            extremes: &self.extremes[index],
            levers: &self.levers[index],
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

    pub fn outliers(&self, segment: usize, place: usize) -> &[Extremes] {
        &self.outliers[segment][place * RANKS..][..RANKS]
    }

    pub fn merge(&mut self, other: &Self) {
        let mut moves = Vec::new();
        for (index, sums) in other.segments().enumerate().filter(|(_, sums)| sums.counts.units > 0.0) {
            self.add_sums(index, sums, &mut moves);
            self.add_tails(index, |tail| other.tail(index, tail));
            for (place, ranks) in self.outliers[index].chunks_mut(RANKS).enumerate() {
                outliers::merge(ranks, other.outliers(index, place));
            }
            for (list, places) in self.shape.heavy_places() {
                list.merge(&mut self.heaviest[index][places.clone()], &other.heaviest[index][places]);
            }
        }
    }

    pub(super) fn add_sums(&mut self, index: usize, other: Segment, moves: &mut Vec<[Move; 2]>) {
        let was_empty = self.counts[index].units == 0.0;
        self.counts[index].units += other.counts.units;
        self.counts[index].rows += other.counts.rows;
        self.levers[index].iter_mut().zip(other.levers).for_each(|(sums, &other)| sums.add(other));
        if was_empty {
            self.terms[index].copy_from_slice(other.terms);
            self.pairs[index].copy_from_slice(other.pairs);
            self.triples[index].copy_from_slice(other.triples);
            self.extremes[index].copy_from_slice(other.extremes);
            self.outliers[index].fill(Extremes::NONE);
            return;
        }
        moves.clear();
        moves.extend(self.terms[index].iter_mut().zip(other.terms).map(|(term, other)| term.merge(other)));
        for (pair, &other, &[j, k]) in izip!(&mut self.pairs[index], other.pairs, &self.shape.pairs) {
            pair.merge(other, moves[j], moves[k]);
        }
        for (cubes, &other, terms) in izip!(&mut self.triples[index], other.triples, &self.shape.triples) {
            cubes.merge(other, terms.map(|term| moves[term]));
        }
        for (extremes, &other) in self.extremes[index].iter_mut().zip(other.extremes) {
            *extremes = extremes.hull(other);
        }
    }

    pub(super) fn add_tails<'a>(&mut self, index: usize, values_of: impl Fn(usize) -> &'a [f64]) {
        for (tail, kept) in self.tails[index].chunks_mut(self.shape.tail_length.max(1)).enumerate() {
            keep_greatest(kept, values_of(tail));
        }
    }
}

impl Extremes {
    pub(super) const NONE: Self = Self { least: f64::INFINITY, greatest: f64::NEG_INFINITY };

    pub(super) fn of(values: &[f64]) -> Self {
        let (least, greatest) = lanes::extremes(values);
        Self { least, greatest }
    }

    pub(super) fn hull(self, other: Self) -> Self {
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
