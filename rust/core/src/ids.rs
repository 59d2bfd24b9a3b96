//! Numbering distinct ids in order of first appearance.
//!
//! Where most rows repeat an id from long before, the threads look up a wave of rows in the table as it stands,
//! and one thread then enters the few that were new. That keeps the numbers independent of the threads.

use std::hash::BuildHasher;
use std::ops::Range;

use crate::cache::fetch;
use crate::workers::Workers;
use crate::{Error, Result};

/// Rows that one thread takes at a time, and the most in a wave.
const PIECE: usize = 1 << 13;
const WAVE: usize = 1 << 18;
/// How many rows before its use memory is asked for.
const AHEAD: usize = 32;
/// Marks a row whose id has not been found.
const NEW: u32 = u32::MAX;
/// A table of up to `FEW_IDS` is spared most lookups by a list of recent answers.
const FEW_IDS: usize = 256;
const RECENT: usize = 1024;
const MOST_IDS: usize = 2_000_000_000;

/// An id that a table can keep as one word, and perhaps some bytes.
pub trait Id: Copy {
    fn hash(self, hasher: &impl BuildHasher) -> u64;
    /// Within a chunk, ids with one token are equal. Equal ids may have several.
    fn token(self) -> u128;
    fn store(self, bytes: &mut Vec<u8>) -> u64;
    fn is_stored_as(self, word: u64, bytes: &[u8]) -> bool;
    fn fetch(_word: u64, _bytes: &[u8]) {}
}

impl Id for i64 {
    #[inline(always)]
    fn hash(self, hasher: &impl BuildHasher) -> u64 {
        hasher.hash_one(self)
    }

    fn token(self) -> u128 {
        u128::from(self as u64)
    }

    fn store(self, _: &mut Vec<u8>) -> u64 {
        self as u64
    }

    fn is_stored_as(self, word: u64, _: &[u8]) -> bool {
        self as u64 == word
    }
}

/// A text, with the view by which Arrow finds it.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub view: u128,
}

/// The word is where the bytes hold its length, and then the text.
impl Id for Text<'_> {
    #[inline(always)]
    fn hash(self, hasher: &impl BuildHasher) -> u64 {
        hasher.hash_one(self.bytes)
    }

    fn token(self) -> u128 {
        self.view
    }

    fn store(self, bytes: &mut Vec<u8>) -> u64 {
        let start = bytes.len();
        bytes.extend((self.bytes.len() as u32).to_ne_bytes());
        bytes.extend_from_slice(self.bytes);
        start as u64
    }

    #[inline(always)]
    fn is_stored_as(self, word: u64, bytes: &[u8]) -> bool {
        let ours = self.bytes;
        let (length, text) = bytes[word as usize..].split_at(4);
        if length != (ours.len() as u32).to_ne_bytes() {
            return false;
        }
        // Two words cover most ids, and cost less than a call to compare them.
        let ends = |text: &[u8]| text.first_chunk::<8>().copied().zip(text.last_chunk::<8>().copied());
        let text = &text[..ours.len()];
        if (8..=16).contains(&ours.len()) { ends(ours) == ends(text) } else { ours == text }
    }

    #[inline(always)]
    fn fetch(word: u64, bytes: &[u8]) {
        bytes.get(word as usize).inspect(|&byte| fetch(byte));
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// 0 while the slot is free.
    tag: u32,
    code: u32,
    word: u64,
}

/// Open addressing, because the standard table cannot be asked for its memory ahead of a lookup.
struct Table {
    hasher: foldhash::quality::RandomState,
    slots: Vec<Slot>,
    bytes: Vec<u8>,
    firsts: Vec<usize>,
}

impl Table {
    #[inline(always)]
    fn tag(&self, id: impl Id) -> u32 {
        (id.hash(&self.hasher) as u32).max(1)
    }

    /// The first slot for this tag that is free, or that has the tag and `fits`.
    #[inline(always)]
    fn probe(&self, tag: u32, fits: impl Fn(u64) -> bool) -> usize {
        let mut place = self.home(tag);
        loop {
            let slot = self.slots[place];
            if (slot.tag == tag && fits(slot.word)) || slot.tag == 0 {
                return place;
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn home(&self, tag: u32) -> usize {
        tag as usize & (self.slots.len() - 1)
    }

    /// Three stages run `AHEAD` rows apart, each asking for the memory that the next one reads.
    /// Between them, a row's code holds its tag and then its slot.
    fn look_up<I: Id>(&self, id: impl Fn(usize) -> I, codes: &mut [u32]) {
        for step in 0..codes.len() + 2 * AHEAD {
            if let Some(code) = codes.get_mut(step) {
                *code = self.tag(id(step));
                fetch(&self.slots[self.home(*code)]);
            }
            if let Some(code) = codes.get_mut(step.wrapping_sub(AHEAD)) {
                *code = self.probe(*code, |_| true) as u32;
                I::fetch(self.slots[*code as usize].word, &self.bytes);
            }
            if let Some(row) = step.checked_sub(2 * AHEAD) {
                let slot = self.slots[codes[row] as usize];
                let is_known = slot.tag != 0 && id(row).is_stored_as(slot.word, &self.bytes);
                codes[row] = if is_known { slot.code } else { NEW };
            }
        }
    }

    fn look_up_among_few<I: Id>(&self, id: impl Fn(usize) -> I, codes: &mut [u32]) {
        let find = |id: I| {
            let slot = self.slots[self.probe(self.tag(id), |word| id.is_stored_as(word, &self.bytes))];
            if slot.tag == 0 { NEW } else { slot.code }
        };
        let mut recent = [(id(0).token(), find(id(0))); RECENT];
        for (row, code) in codes.iter_mut().enumerate() {
            let token = id(row).token();
            let answer = &mut recent[self.hasher.hash_one(token) as usize % RECENT];
            if answer.0 != token {
                *answer = (token, find(id(row)));
            }
            *code = answer.1;
        }
    }

    /// Returns the rows whose ids were not found, piece by piece.
    fn look_up_all<I: Id>(
        &self,
        workers: &Workers,
        id: impl Fn(usize) -> I + Sync,
        rows: Range<usize>,
        codes: &mut [u32],
    ) -> Result<Vec<Vec<usize>>> {
        let pieces = rows.clone().step_by(PIECE).zip(codes[rows.clone()].chunks_mut(PIECE));
        workers.map(8 * rows.len(), pieces, |(first, codes)| {
            if self.firsts.len() <= FEW_IDS {
                self.look_up_among_few(|row| id(first + row), codes);
            } else {
                self.look_up(|row| id(first + row), codes);
            }
            if !codes.contains(&NEW) {
                return Ok(Vec::new());
            }
            Ok((first..).zip(codes).filter(|(_, code)| **code == NEW).map(|(row, _)| row).collect())
        })
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::default(); 2 * self.slots.len()];
        let mut old = std::mem::replace(&mut self.slots, larger);
        // Without a branch, since a slot is as likely to be free as not.
        let mut kept = 0;
        for place in 0..old.len() {
            old[kept] = old[place];
            kept += usize::from(old[place].tag != 0);
        }
        for &slot in &old[..kept] {
            let place = self.probe(slot.tag, |_| false);
            self.slots[place] = slot;
        }
    }

    /// Finds or adds the ids of these rows, in order.
    fn enter_all<I: Id>(
        &mut self,
        id: impl Fn(usize) -> I,
        rows: impl Iterator<Item = usize> + Clone,
        codes: &mut [u32],
    ) {
        let (mut later, mut tags) = (rows.clone(), [0; AHEAD]);
        tags.iter_mut().zip(&mut later).for_each(|(tag, row)| *tag = self.tag(id(row)));
        for (step, row) in rows.enumerate() {
            let tag = &mut tags[step % AHEAD];
            codes[row] = self.enter(row, id(row), *tag);
            if let Some(row) = later.next() {
                *tag = self.tag(id(row));
                fetch(&self.slots[self.home(*tag)]);
            }
        }
    }

    #[inline(always)]
    fn enter(&mut self, row: usize, id: impl Id, tag: u32) -> u32 {
        let place = self.probe(tag, |word| id.is_stored_as(word, &self.bytes));
        if self.slots[place].tag != 0 {
            return self.slots[place].code;
        }
        let code = self.firsts.len() as u32;
        self.slots[place] = Slot { tag, code, word: id.store(&mut self.bytes) };
        self.firsts.push(row);
        // A small table is kept emptier, since there the time goes to mispredicted probes.
        if self.firsts.len() * if self.slots.len() < 1 << 15 { 8 } else { 2 } >= self.slots.len() {
            self.grow();
        }
        code
    }
}

/// Gives each row the code of its id, and returns each code's first row.
/// The rows come in `chunks`, each with its length and a function from a place in it to the id there.
pub fn factorize<I: Id>(
    workers: &Workers,
    chunks: impl IntoIterator<Item = (usize, impl Fn(usize) -> I + Sync)>,
    codes: &mut [u32],
) -> Result<Vec<usize>> {
    let slots = vec![Slot::default(); 256];
    let mut table = Table { hasher: Default::default(), slots, bytes: Vec::new(), firsts: Vec::new() };
    let (mut start, mut is_settled) = (0, false);
    for (length, id) in chunks {
        let first = start;
        let id = |row| id(row - first);
        while start < first + length {
            workers.poll()?;
            let (rows, known) =
                (start..(first + length).min(start + start.clamp(PIECE, WAVE)), table.firsts.len());
            if is_settled {
                let missed = table.look_up_all(workers, id, rows.clone(), codes)?;
                table.enter_all(id, missed.iter().flatten().copied(), codes);
            } else {
                table.enter_all(id, rows.clone(), codes);
            }
            if table.firsts.len() > MOST_IDS {
                return Err(Error::Invalid(format!("there are more than {MOST_IDS} distinct ids")));
            }
            // Ids that come in bursts, as sessions do, would be looked up in vain.
            is_settled =
                3 * codes[rows.clone()].iter().filter(|&&code| code >= known as u32).count() < rows.len();
            start = rows.end;
        }
    }
    Ok(table.firsts)
}

/// The same for whole numbers, which index a table directly if they lie close together.
pub fn factorize_numbers(workers: &Workers, ids: &[i64], codes: &mut [u32]) -> Result<Vec<usize>> {
    let ends = workers.map(ids.len() / 2, ids.chunks(WAVE), |ids| Ok(extremes(ids)))?;
    let [low, high] = extremes(ends.as_flattened());
    if high.abs_diff(low) >= 4 * ids.len() as u64 {
        return factorize(workers, [(ids.len(), |row| ids[row])], codes);
    }
    // Slots hold the code plus one, so that untouched pages mean "not seen".
    let (mut slots, mut firsts) = (vec![0; high.abs_diff(low) as usize + 1], Vec::new());
    let is_large = slots.len() > 1 << 18;
    for (first, codes) in (0..).step_by(WAVE).zip(codes.chunks_mut(WAVE)) {
        workers.poll()?;
        for ((row, code), id) in (first..).zip(codes).zip(&ids[first..]) {
            if let Some(later) = ids.get(row + 2 * AHEAD).filter(|_| is_large) {
                fetch(&slots[later.wrapping_sub(low) as usize]);
            }
            let slot = &mut slots[id.wrapping_sub(low) as usize];
            if *slot == 0 {
                firsts.push(row);
                *slot = firsts.len() as u32;
            }
            *code = *slot - 1;
        }
    }
    Ok(firsts)
}

crate::vectorised! {
fn extremes(ids: &[i64]) -> [i64; 2] {
    ids.iter().fold([i64::MAX, i64::MIN], |[low, high], &id| [low.min(id), high.max(id)])
}
}

/// Replaces each code by its entry in the table.
pub fn recode(workers: &Workers, table: &[u32], codes: &mut [u32]) -> Result<()> {
    let recoded = workers.map(codes.len() / 2, codes.chunks_mut(WAVE), |codes| {
        codes.iter_mut().for_each(|code| *code = table[*code as usize]);
        Ok(())
    });
    recoded.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Text whose hash is its rough length, so that only comparing it can tell two ids apart.
    #[derive(Clone, Copy)]
    struct Colliding<'a>(Text<'a>);

    impl Id for Colliding<'_> {
        fn hash(self, hasher: &impl BuildHasher) -> u64 {
            hasher.hash_one(self.0.bytes.len() / 4)
        }

        fn token(self) -> u128 {
            self.0.token()
        }

        fn store(self, bytes: &mut Vec<u8>) -> u64 {
            self.0.store(bytes)
        }

        fn is_stored_as(self, word: u64, bytes: &[u8]) -> bool {
            self.0.is_stored_as(word, bytes)
        }
    }

    #[test]
    fn ids_with_one_hash_stay_apart() {
        // Fewer than `FEW_IDS`, and more.
        for longest in [20, 24] {
            let marked = |length, mark| (0..length).map(|place| u8::from(place == mark)).collect::<Vec<_>>();
            let ids: Vec<_> =
                (0..longest).flat_map(|length| (0..=length).map(move |mark| marked(length, mark))).collect();
            let id = |row: usize| {
                Colliding(Text { bytes: &ids[row % ids.len()], view: (row % (3 * ids.len())) as u128 })
            };
            let mut codes = vec![0; 3 * PIECE];
            let firsts = factorize(&Workers::serial(), [(codes.len(), id)], &mut codes).unwrap();
            assert!(firsts.into_iter().eq(0..ids.len()));
            assert!(codes.iter().enumerate().all(|(row, &code)| code as usize == row % ids.len()));
        }
    }
}
