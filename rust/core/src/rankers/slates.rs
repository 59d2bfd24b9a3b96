//! Logged slates with their candidates and scores.

use std::ops::Range;

use super::Wanted;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum Ids<'a> {
    I32(&'a [i32]),
    I64(&'a [i64]),
}

#[derive(Clone, Copy)]
pub enum Scores<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The row's item is not among the candidates.
    Absent,
    /// The candidates hold it more than once.
    ListedTwice,
    ScoreNotFinite,
    /// The row's list is not that of its request's first row.
    OtherCandidates,
    OtherScores,
}

pub struct Slates<'a> {
    pub candidates: Ids<'a>,
    pub scores: Scores<'a>,
    /// Cuts the candidates and the scores into lists: one for each row, or one for each request.
    pub lists: &'a [usize],
    /// Each row's item. A request's rows lie together, in the order of their slots.
    pub shown: &'a [i64],
    /// Cuts the rows into requests.
    pub requests: &'a [usize],
}

pub fn check_offsets(offsets: &[usize], total: usize) -> Result<()> {
    let is_sound = offsets.first() == Some(&0) && offsets.last() == Some(&total) && offsets.is_sorted();
    if is_sound { Ok(()) } else { Err(Error::Invalid("offsets must rise from 0 to the length".into())) }
}

/// Runs `$body` on whichever slice the enum holds.
macro_rules! with {
    ($value:expr, $first:path | $second:path, $slice:ident => $body:expr) => {
        match $value {
            $first($slice) => $body,
            $second($slice) => $body,
        }
    };
}
pub(super) use with;

impl Slates<'_> {
    pub(super) fn check(&self, wanted: Wanted) -> Result<()> {
        let entries = with!(self.scores, Scores::F32 | Scores::F64, scores => scores.len());
        check_offsets(self.lists, entries)?;
        check_offsets(self.requests, self.shown.len())?;
        let fits = with!(self.candidates, Ids::I32 | Ids::I64, ids => ids.len() == entries)
            && [self.requests.len(), self.shown.len() + 1].contains(&self.lists.len())
            && self.requests.windows(2).all(|ends| match wanted {
                Wanted::EverySlot(width) => (1..=width).contains(&(ends[1] - ends[0])),
                _ => ends[1] > ends[0],
            });
        if fits { Ok(()) } else { Err(Error::Invalid("the lists do not fit the slates".into())) }
    }

    #[inline(always)]
    pub(super) fn rows(&self, requests: Range<usize>) -> Range<usize> {
        self.requests[requests.start]..self.requests[requests.end]
    }

    #[inline(always)]
    fn list(&self, number: usize) -> Range<usize> {
        self.lists[number]..self.lists[number + 1]
    }

    #[inline(always)]
    fn are_repeated(&self) -> bool {
        self.lists.len() > self.requests.len()
    }

    /// Where a request's candidates and scores lie.
    #[inline(always)]
    pub(super) fn list_of(&self, request: usize) -> Range<usize> {
        self.list(if self.are_repeated() { self.requests[request] } else { request })
    }

    /// The request's first row, if any, whose lists differ from those above it.
    #[inline(always)]
    pub(super) fn odd_row(&self, request: usize) -> Option<(usize, Fault)> {
        if !self.are_repeated() {
            return None;
        }
        let first = self.list_of(request);
        for row in self.rows(request..request + 1).skip(1) {
            let list = self.list(row);
            if !with!(self.candidates, Ids::I32 | Ids::I64, ids => same(ids, &first, &list)) {
                return Some((row, Fault::OtherCandidates));
            }
            if !with!(self.scores, Scores::F32 | Scores::F64, scores => same(scores, &first, &list)) {
                return Some((row, Fault::OtherScores));
            }
        }
        None
    }
}

#[inline(always)]
fn same<T: bytemuck::Pod>(entries: &[T], first: &Range<usize>, second: &Range<usize>) -> bool {
    let bytes = |list: &Range<usize>| bytemuck::cast_slice::<T, u8>(&entries[list.clone()]);
    bytes(first) == bytes(second)
}
