//! Each cluster's sums, gathered from rows that come in any order.
//!
//! Clusters are dealt to a fixed number of shards, which threads fill side by side. A cluster's rows are
//! added in their stored order, so threads never change a result.

use crate::Result;
use crate::cache::fetch;
use crate::group;
use crate::resample::mix;
use crate::scores::{self, Batch, Plan};
use crate::workers::Workers;

pub const SHARDS: usize = 16;
/// Rows that one thread sorts by shard at a time.
const CHUNK_ROWS: usize = 1 << 14;
/// How many rows before its use memory is asked for.
const AHEAD: usize = 24;

// A record is a run of words: these two, and then the bits of each sum.
/// The cluster's id, mixed. Within a segment, no two ids mix alike.
const KEY: usize = 0;
const SEGMENT: usize = 1;
const SUMS: usize = 2;

pub struct ClusterSums {
    nodes: Vec<usize>,
    shards: Vec<Shard>,
    /// Kept from batch to batch: fresh pages would cost more than filling them.
    chunks: Vec<Chunk>,
}

/// Some clusters' sums.
pub struct Clusters {
    pub segments: Vec<u32>,
    /// Node by node, each with all the clusters.
    pub sums: Vec<f64>,
}

/// A record for each of some rows, in order of shard.
#[derive(Default)]
struct Chunk {
    records: Vec<u64>,
    offsets: Vec<usize>,
}

/// A record for each cluster, and a table with open addressing that finds it.
struct Shard {
    records: Vec<u64>,
    width: usize,
    slots: Vec<Slot>,
    guesses: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Half of the key, or 0 while the slot is free.
    mark: u32,
    record: u32,
}

impl ClusterSums {
    pub fn new(nodes: Vec<usize>) -> Self {
        let shards = (0..SHARDS).map(|_| Shard::new(SUMS + nodes.len())).collect();
        Self { nodes, shards, chunks: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.shards.iter().map(|shard| size_of_val(&shard.records[..]) + size_of_val(&shard.slots[..])).sum()
    }

    /// Adds a batch of plain rows. A cluster that spans segments is one in each.
    pub fn add(&mut self, workers: &Workers, plan: &Plan, batch: &Batch, ids: &[i64]) -> Result<()> {
        let codes = batch.layout.segments.map(|(codes, _)| codes);
        let mut flat = batch.clone();
        flat.layout.segments = None;
        let (nodes, width) = (&self.nodes, SUMS + self.nodes.len());
        self.chunks.resize_with((4 * workers.threads()).min(SHARDS), Chunk::default);
        let starts: Vec<_> = (0..ids.len()).step_by(CHUNK_ROWS).collect();
        for starts in starts.chunks(self.chunks.len()) {
            let cost = 10 * starts.len() * CHUNK_ROWS;
            workers.map(cost, self.chunks.iter_mut().zip(starts), |(chunk, &start)| {
                let rows = start..ids.len().min(start + CHUNK_ROWS);
                let places =
                    chunk.lay_out(&ids[rows.clone()], codes.map(|codes| &codes[rows.clone()]), width);
                let mut rest = &places[..];
                scores::each_block(plan, &flat, rows, |block| {
                    let places = rest.split_off(..block.rows()).expect("a place for each row");
                    for (word, &node) in (SUMS..).zip(nodes) {
                        for (&place, value) in places.iter().zip(block.values(node)) {
                            chunk.records[place as usize + word] = value.to_bits();
                        }
                    }
                });
                Ok(())
            })?;
            let chunks = &self.chunks[..starts.len()];
            workers.map(cost, self.shards.iter_mut().enumerate(), |(number, shard)| {
                for Chunk { records, offsets } in chunks {
                    shard.add_all(&records[offsets[number] * width..offsets[number + 1] * width]);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Empties one shard.
    pub fn take(&mut self, shard: usize) -> Clusters {
        let width = SUMS + self.nodes.len();
        let shard = std::mem::replace(&mut self.shards[shard], Shard::new(width));
        let count = shard.len();
        let mut clusters = Clusters { segments: vec![0; count], sums: vec![0.0; count * self.nodes.len()] };
        for (unit, record) in shard.records.chunks_exact(width).enumerate() {
            clusters.segments[unit] = record[SEGMENT] as u32;
            for (node, &bits) in record[SUMS..].iter().enumerate() {
                clusters.sums[node * count + unit] = f64::from_bits(bits);
            }
        }
        clusters
    }
}

impl Chunk {
    /// Writes each row's key and segment, and returns where its record starts.
    fn lay_out(&mut self, ids: &[i64], segments: Option<&[u32]>, width: usize) -> Vec<u32> {
        let segment = |row: usize| segments.map_or(0, |segments| u64::from(segments[row]));
        let keys: Vec<_> = ids.iter().enumerate().map(|(row, &id)| mix(id as u64, segment(row))).collect();
        self.offsets = group::offsets(keys.iter().map(|&key| key as usize % SHARDS), SHARDS);
        self.records.resize(ids.len() * width, 0);
        let mut next = self.offsets.clone();
        let place = |(row, &key): (usize, &u64)| {
            let place = next[key as usize % SHARDS] * width;
            next[key as usize % SHARDS] += 1;
            self.records[place + KEY] = key;
            self.records[place + SEGMENT] = segment(row);
            place as u32
        };
        keys.iter().enumerate().map(place).collect()
    }
}

impl Shard {
    fn new(width: usize) -> Self {
        Self { records: Vec::new(), width, slots: vec![Slot::default(); 64], guesses: Vec::new() }
    }

    fn len(&self) -> usize {
        self.records.len() / self.width
    }

    /// Rises with the mark, so that growing reads and writes in order.
    #[inline(always)]
    fn home(&self, mark: u32) -> usize {
        (mark as usize * self.slots.len()) >> 32
    }

    /// The first slot for this mark that is free, or that has the mark and a record that `fits`.
    #[inline(always)]
    fn probe(&self, mark: u32, fits: impl Fn(usize) -> bool) -> usize {
        let mut place = self.home(mark);
        loop {
            let slot = self.slots[place];
            if (slot.mark == mark && fits(slot.record as usize)) || slot.mark == 0 {
                return place;
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    fn add_all(&mut self, rows: &[u64]) {
        // With a constant width, the loop over a record's sums unrolls.
        match self.width {
            4 => self.add_all_of(4, rows),
            5 => self.add_all_of(5, rows),
            6 => self.add_all_of(6, rows),
            7 => self.add_all_of(7, rows),
            8 => self.add_all_of(8, rows),
            width => self.add_all_of(width, rows),
        }
    }

    /// Guesses each row's record from its mark alone, so that both rounds can ask for their memory ahead.
    #[inline(always)]
    fn add_all_of(&mut self, width: usize, rows: &[u64]) {
        let mut guesses = std::mem::take(&mut self.guesses);
        guesses.clear();
        guesses.extend(rows.chunks_exact(width).map(|row| mark_of(row[KEY])));
        for place in 0..guesses.len() {
            guesses.get(place + AHEAD).inspect(|&&mark| fetch(&self.slots[self.home(mark)]));
            guesses[place] = self.slots[self.probe(guesses[place], |_| true)].record;
        }
        for (place, row) in rows.chunks_exact(width).enumerate() {
            if let Some(&later) = guesses.get(place + AHEAD) {
                for word in [0, width - 1] {
                    self.records.get(later as usize * width + word).inspect(|&word| fetch(word));
                }
            }
            let start = guesses[place] as usize * width;
            match self.records.get_mut(start..start + width) {
                Some(record) if is_same(record, row) => add_sums(record, row),
                _ => self.enter(row),
            }
        }
        self.guesses = guesses;
    }

    fn enter(&mut self, row: &[u64]) {
        let (mark, width) = (mark_of(row[KEY]), self.width);
        let place = self.probe(mark, |record| is_same(&self.records[record * width..], row));
        let slot = self.slots[place];
        if slot.mark != 0 {
            return add_sums(&mut self.records[slot.record as usize * width..][..width], row);
        }
        self.slots[place] = Slot { mark, record: self.len() as u32 };
        self.records.extend_from_slice(row);
        if 2 * self.len() > self.slots.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::default(); 2 * self.slots.len()];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.mark != 0) {
            let place = self.probe(slot.mark, |_| false);
            self.slots[place] = slot;
        }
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
