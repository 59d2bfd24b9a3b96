//! Several slates side by side, one in each lane. They are checked as they are read.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::i64x8;
use fearless_simd::prelude::*;

use super::Faults;
use super::blocks::{Block, LANES, all, transposed};
use super::slates::{Fault, Ids, Scores, Slates, with};
use crate::cache::fetch;

/// The score of what is not there: past the end of a list or slate, or moved elsewhere.
pub const GONE: f64 = f64::NEG_INFINITY;
/// Entries are fetched from memory this far in advance.
const LOOK_AHEAD: usize = 512;

pub struct Tile<S: Simd> {
    pub simd: S,
    /// How many each slate has.
    pub slots: [usize; LANES],
    pub candidates: Block<S>,
    /// By candidate. Those that are shown are `GONE`.
    pub unshown: Vec<Block<S>>,
    /// By slot, the item's score. One that a higher slot holds too is `GONE`.
    pub shown: Vec<Block<S>>,
    /// By slot, the item's place among the candidates.
    pub places: Vec<Block<S>>,
    /// By slot, how many candidates have the item's id.
    matches: Vec<Block<S>>,
    /// By candidate, the bits of its id.
    ids: Vec<Block<S>>,
}

impl<S: Simd> Tile<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let candidates = all(simd, 0.0);
        let [unshown, shown, places, matches, ids] = Default::default();
        Self { simd, slots: [0; LANES], candidates, unshown, shown, places, matches, ids }
    }

    /// Spare lanes repeat the last request.
    #[inline(always)]
    pub fn load(&mut self, slates: &Slates, requests: Range<usize>, faults: &mut Faults) {
        let simd = self.simd;
        // This reads the lists in stored order, which also brings them into the cache.
        let lists_differ = requests.clone().any(|request| slates.odd_row(request).is_some());
        let mut first_rows = [0; LANES];
        let mut starts = [0; LANES];
        let mut lengths = [0.0; LANES];
        let mut longest = 0;
        for lane in 0..LANES {
            let request = (requests.start + lane).min(requests.end - 1);
            let rows = slates.rows(request..request + 1);
            let list = slates.list_of(request);
            first_rows[lane] = rows.start;
            self.slots[lane] = rows.len();
            starts[lane] = list.start;
            lengths[lane] = f64::from(list.len() as u32);
            longest = longest.max(list.len());
        }
        self.candidates = Block::simd_from(simd, lengths);
        let lists = Lists { starts, lengths: self.candidates, longest };
        with!(slates.scores, Scores::F32 | Scores::F64, scores => {
            side_by_side(simd, scores, f64::from, GONE, &lists, &mut self.unshown);
        });
        with!(slates.candidates, Ids::I32 | Ids::I64, ids => {
            side_by_side(simd, ids, bits_of, bits_of(i64::MIN), &lists, &mut self.ids);
        });
        self.unshown.truncate(longest);
        let mut finite = all(simd, 0.0);
        for scores in &self.unshown {
            finite = scores.abs().simd_lt(f64::INFINITY).select(finite + 1.0, finite);
        }

        self.shown.clear();
        self.places.clear();
        self.matches.clear();
        let mut is_sound = finite.simd_eq(self.candidates);
        for slot in 0..self.slots.into_iter().max().unwrap_or(0) {
            // A short slate's last item stands for its missing ones, and by then it is gone.
            let items = from_fn(|lane| slates.shown[first_rows[lane] + slot.min(self.slots[lane] - 1)]);
            self.show(i64x8::simd_from(simd, items));
            is_sound &= self.matches[slot].simd_eq(1.0);
        }
        if is_sound.any_false() || lists_differ {
            for (lane, request) in requests.enumerate() {
                faults.extend(self.fault(slates, request, finite[lane], lane));
            }
        }
    }

    /// Moves each lane's item from the unshown candidates to the next slot.
    #[inline(always)]
    fn show(&mut self, items: i64x8<S>) {
        let gone = all(self.simd, GONE);
        let mut shown = gone;
        let [mut place, mut item_place, mut matches] = [all(self.simd, 0.0); 3];
        for (scores, ids) in self.unshown.iter_mut().zip(&self.ids) {
            let is_item = ids.bitcast::<i64x8<S>>().simd_eq(items);
            shown = is_item.select(*scores, shown);
            // A plain choice would become a masked store, which is slow to read back.
            *scores += is_item.select(gone, all(self.simd, 0.0));
            item_place = is_item.select(place, item_place);
            matches = is_item.select(matches + 1.0, matches);
            place += 1.0;
        }
        self.shown.push(shown);
        self.places.push(item_place);
        self.matches.push(matches);
    }

    #[cold]
    fn fault(&self, slates: &Slates, request: usize, finite: f64, lane: usize) -> Option<(usize, Fault)> {
        let rows = slates.rows(request..request + 1);
        if finite < self.candidates[lane] {
            return Some((rows.start, Fault::ScoreNotFinite));
        }
        let unmatched = |(row, matches): (usize, &Block<S>)| match matches[lane] {
            0.0 => Some((row, Fault::Absent)),
            1.0 => None,
            _ => Some((row, Fault::ListedTwice)),
        };
        slates.odd_row(request).or_else(|| rows.zip(&self.matches).find_map(unmatched))
    }

    /// The highest slot that holds this slot's item.
    #[inline(always)]
    pub fn first_showing(&self, slot: usize, lane: usize) -> usize {
        if self.shown[slot][lane] > GONE {
            return slot;
        }
        self.places.iter().position(|places| places[lane] == self.places[slot][lane]).unwrap_or(slot)
    }
}

#[inline(always)]
fn bits_of(id: impl Into<i64>) -> f64 {
    f64::from_bits(id.into().cast_unsigned())
}

/// Where each lane's list lies.
struct Lists<S: Simd> {
    starts: [usize; LANES],
    lengths: Block<S>,
    longest: usize,
}

/// Gives each lane its list, filled up with `padding`.
#[inline(always)]
fn side_by_side<S: Simd, T: Copy + Default>(
    simd: S,
    entries: &[T],
    convert: impl Fn(T) -> f64,
    padding: f64,
    lists: &Lists<S>,
    out: &mut Vec<Block<S>>,
) {
    let padding = all(simd, padding);
    out.resize(lists.longest.next_multiple_of(LANES), padding);
    let mut left = lists.lengths;
    for (square, out) in out.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let mut pieces = [padding; LANES];
        for (piece, start) in pieces.iter_mut().zip(lists.starts) {
            let first = start + square * LANES;
            entries.get(first + LOOK_AHEAD).inspect(|later| fetch(*later));
            *piece = match entries.get(first..first + LANES) {
                Some(entries) => Block::from_fn(simd, |index| convert(entries[index])),
                None => Block::simd_from(simd, last_piece(entries, first).map(&convert)),
            };
        }
        for (out, column) in out.iter_mut().zip(transposed(pieces)) {
            *out = left.simd_gt(0.0).select(column, padding);
            left -= 1.0;
        }
    }
}

#[cold]
fn last_piece<T: Copy + Default>(entries: &[T], first: usize) -> [T; LANES] {
    from_fn(|index| entries.get(first + index).copied().unwrap_or_default())
}
