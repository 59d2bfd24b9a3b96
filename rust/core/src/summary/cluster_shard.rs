//! A table of clusters' sums that is far larger than the cache, and so asks for its memory ahead.

use aligned_vec::{AVec, ConstAlign};

use crate::cache::fetch;
use crate::vectorised;

// A record is a run of words: these two, and then the bits of each sum.
/// The cluster's id, mixed. Within a segment, no two ids mix alike.
pub const KEY: usize = 0;
pub const SEGMENT: usize = 1;
pub const SUMS: usize = 2;

/// How many rows before its use memory is asked for.
const AHEAD: usize = 48;
const CACHE_LINE: usize = 64;
const SLOTS_PER_LINE: usize = CACHE_LINE / size_of::<Slot>();

/// Compiles the body for each usual width of a record, so that its loops over the sums unroll.
macro_rules! with_usual_width {
    ($width:ident, $body:block) => {
        with_usual_width!($width, $body, 4, 5, 6, 7, 8)
    };
    ($width:ident, $body:block, $($usual:literal),*) => {
        match $width {
            $($usual => {
                let $width = $usual;
                $body
            })*
            _ => $body,
        }
    };
}
pub(super) use with_usual_width;

/// Starts on a line of the cache, so that a record of the usual width lies in just one.
type Lined<T> = AVec<T, ConstAlign<CACHE_LINE>>;

/// A record for each cluster, and a table with open addressing that finds it.
pub struct Shard {
    records: Lined<u64>,
    width: usize,
    slots: Lined<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Half of the key, or 0 while the slot is free.
    mark: u32,
    record: u32,
}

impl Shard {
    pub fn new(width: usize) -> Self {
        Self { records: AVec::new(CACHE_LINE), width, slots: free_slots(64) }
    }

    pub fn len(&self) -> usize {
        self.records.len() / self.width
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.records[..]) + size_of_val(&self.slots[..])
    }

    pub fn records(&self) -> impl Iterator<Item = &[u64]> {
        self.records.chunks_exact(self.width)
    }

    /// Adds each of the `rows`, which are records too, to its cluster's.
    pub fn add_all(&mut self, rows: &[u64]) {
        let marks: Vec<_> = rows.chunks_exact(self.width).map(|row| mark_of(row[KEY])).collect();
        let guesses = guess_records(&self.slots, &marks);
        let width = self.width;
        with_usual_width!(width, { self.add_guessed(width, rows, &guesses) });
    }

    #[inline(always)]
    fn add_guessed(&mut self, width: usize, rows: &[u64], guesses: &[u32]) {
        let fetch_record = |records: &[u64], record: u32| {
            for word in [0, width - 1] {
                records.get(record as usize * width + word).inspect(|&word| fetch(word));
            }
        };
        guesses.iter().take(AHEAD).for_each(|&first| fetch_record(&self.records, first));
        for (place, row) in rows.chunks_exact(width).enumerate() {
            guesses.get(place + AHEAD).inspect(|&&later| fetch_record(&self.records, later));
            let start = guesses[place] as usize * width;
            match self.records.get_mut(start..start + width) {
                Some(record) if is_same(record, row) => add_sums(record, row),
                _ => self.enter(row),
            }
        }
    }

    /// The first slot for this mark that is free, or that has the mark and a record that `fits`.
    fn probe(&self, mark: u32, fits: impl Fn(usize) -> bool) -> usize {
        let mut place = home(&self.slots, mark);
        loop {
            let slot = self.slots[place];
            if (slot.mark == mark && fits(slot.record as usize)) || slot.mark == 0 {
                return place;
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    fn enter(&mut self, row: &[u64]) {
        let mark = mark_of(row[KEY]);
        let width = self.width;
        let place = self.probe(mark, |record| is_same(&self.records[record * width..], row));
        let slot = self.slots[place];
        if slot.mark != 0 {
            return add_sums(&mut self.records[slot.record as usize * width..][..width], row);
        }
        self.slots[place] = Slot { mark, record: self.len() as u32 };
        if self.records.len() + width > self.records.capacity() {
            // Room costs nothing until it is filled. Fresh room gets huge pages, which `realloc` loses.
            let mut records = AVec::with_capacity(CACHE_LINE, 4 * (self.records.len() + width));
            records.extend_from_slice(&self.records);
            self.records = records;
        }
        self.records.extend_from_slice(row);
        if 2 * self.len() > self.slots.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = free_slots(2 * self.slots.len());
        for &slot in std::mem::replace(&mut self.slots, larger).iter().filter(|slot| slot.mark != 0) {
            let place = self.probe(slot.mark, |_| false);
            self.slots[place] = slot;
        }
    }
}

fn free_slots(count: usize) -> Lined<Slot> {
    AVec::from_iter(CACHE_LINE, std::iter::repeat_n(Slot::default(), count))
}

/// The start of a line. It rises with the mark, so that growing reads and writes in order.
#[inline(always)]
fn home(slots: &[Slot], mark: u32) -> usize {
    ((mark as usize * (slots.len() / SLOTS_PER_LINE)) >> 32) * SLOTS_PER_LINE
}

vectorised! {
/// The record that each mark has in its home line, or else 0. That takes no branch, and is nearly always right.
fn guess_records(slots: &[Slot], marks: &[u32]) -> Vec<u32> {
    let mut guesses = vec![0; marks.len()];
    marks.iter().take(AHEAD).for_each(|&first| fetch(&slots[home(slots, first)]));
    for (place, (guess, &mark)) in guesses.iter_mut().zip(marks).enumerate() {
        marks.get(place + AHEAD).inspect(|&&later| fetch(&slots[home(slots, later)]));
        for slot in &slots[home(slots, mark)..][..SLOTS_PER_LINE] {
            *guess |= slot.record * u32::from(slot.mark == mark);
        }
    }
    guesses
}
}

#[inline(always)]
fn mark_of(key: u64) -> u32 {
    ((key >> 32) as u32).max(1)
}

#[inline(always)]
fn is_same(record: &[u64], row: &[u64]) -> bool {
    record[KEY] == row[KEY] && record[SEGMENT] == row[SEGMENT]
}

#[inline(always)]
fn add_sums(record: &mut [u64], row: &[u64]) {
    for (sum, &value) in record[SUMS..].iter_mut().zip(&row[SUMS..]) {
        *sum = (f64::from_bits(*sum) + f64::from_bits(value)).to_bits();
    }
}
