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
/// The segment plus 1, or 0 in a free slot.
const TAG: usize = 1;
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

/// Open addressing, with the sums beside the key so that a row costs one visit to memory.
struct Shard {
    records: Vec<u64>,
    width: usize,
    slots: usize,
    filled: usize,
}

impl ClusterSums {
    pub fn new(nodes: Vec<usize>) -> Self {
        let shards = (0..SHARDS).map(|_| Shard::new(SUMS + nodes.len(), 64)).collect();
        Self { nodes, shards, chunks: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.shards.iter().map(|shard| size_of_val(&shard.records[..])).sum()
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
        let shard = std::mem::replace(&mut self.shards[shard], Shard::new(width, 64));
        let count = shard.filled;
        let mut clusters = Clusters { segments: vec![0; count], sums: vec![0.0; count * self.nodes.len()] };
        for (unit, record) in shard.records.chunks_exact(width).filter(|record| record[TAG] != 0).enumerate()
        {
            clusters.segments[unit] = record[TAG] as u32 - 1;
            for (node, &bits) in record[SUMS..].iter().enumerate() {
                clusters.sums[node * count + unit] = f64::from_bits(bits);
            }
        }
        clusters
    }
}

impl Chunk {
    /// Writes each row's key and tag, and returns where its record starts.
    fn lay_out(&mut self, ids: &[i64], segments: Option<&[u32]>, width: usize) -> Vec<u32> {
        let tag = |row: usize| 1 + segments.map_or(0, |segments| u64::from(segments[row]));
        let keys: Vec<_> = ids.iter().enumerate().map(|(row, &id)| mix(id as u64, tag(row))).collect();
        self.offsets = group::offsets(keys.iter().map(|&key| key as usize % SHARDS), SHARDS);
        self.records.resize(ids.len() * width, 0);
        let mut next = self.offsets.clone();
        let place = |(row, &key): (usize, &u64)| {
            let place = next[key as usize % SHARDS] * width;
            next[key as usize % SHARDS] += 1;
            self.records[place + KEY] = key;
            self.records[place + TAG] = tag(row);
            place as u32
        };
        keys.iter().enumerate().map(place).collect()
    }
}

impl Shard {
    fn new(width: usize, slots: usize) -> Self {
        Self { records: vec![0; width * slots], width, slots, filled: 0 }
    }

    /// Rises with the key, so that growing reads and writes in order.
    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        ((u128::from(key) * self.slots as u128) >> 64) as usize * self.width
    }

    fn add_all(&mut self, records: &[u64]) {
        // With a constant width, the loop over a record's sums unrolls.
        match self.width {
            4 => self.add_all_of(4, records),
            5 => self.add_all_of(5, records),
            6 => self.add_all_of(6, records),
            7 => self.add_all_of(7, records),
            8 => self.add_all_of(8, records),
            width => self.add_all_of(width, records),
        }
    }

    #[inline(always)]
    fn add_all_of(&mut self, width: usize, records: &[u64]) {
        while 3 * (self.filled + records.len() / width) > 2 * self.slots {
            self.grow();
        }
        let mut later = records.chunks_exact(width);
        later.by_ref().take(AHEAD).for_each(|record| self.ask_for(record[KEY]));
        for record in records.chunks_exact(width) {
            later.next().inspect(|record| self.ask_for(record[KEY]));
            self.add(record);
        }
    }

    /// The key's own slot and the next one, where it most often is.
    #[inline(always)]
    fn ask_for(&self, key: u64) {
        let home = self.home(key);
        for word in [home, home + 8, home + 2 * self.width - 1] {
            self.records.get(word).inspect(|&word| fetch(word));
        }
    }

    #[inline(always)]
    fn add(&mut self, record: &[u64]) {
        let (width, end) = (record.len(), self.records.len());
        let mut place = self.home(record[KEY]);
        loop {
            let slot = &mut self.records[place..place + width];
            if slot[KEY] == record[KEY] && slot[TAG] == record[TAG] {
                for (sum, &value) in slot[SUMS..].iter_mut().zip(&record[SUMS..]) {
                    *sum = (f64::from_bits(*sum) + f64::from_bits(value)).to_bits();
                }
                return;
            }
            if slot[TAG] == 0 {
                slot.copy_from_slice(record);
                self.filled += 1;
                return;
            }
            place = if place + width == end { 0 } else { place + width };
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = Self::new(self.width, self.slots * if self.slots < 1 << 16 { 8 } else { 3 } / 2);
        let old = std::mem::replace(self, larger);
        old.records
            .chunks_exact(old.width)
            .filter(|record| record[TAG] != 0)
            .for_each(|record| self.add(record));
    }
}
