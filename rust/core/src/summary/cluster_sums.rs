//! Each cluster's sums, gathered from rows that come in any order.
//!
//! Clusters are dealt to a fixed number of shards, which threads fill side by side. A cluster's rows are
//! added in their stored order, so threads never change a result.

use std::ops::Range;

use super::cluster_shard::{KEY, SEGMENT, SUMS, Shard, with_usual_width};
use crate::Result;
use crate::cache::fetch;
use crate::resample::mix;
use crate::scores::{self, Batch, Plan};
use crate::workers::Workers;
use crate::{group, vectorised};

pub const SHARDS: usize = 16;
/// Rows that one thread sorts by shard at a time.
const CHUNK_ROWS: usize = 1 << 14;
/// Another thread read the chunk last, so its memory is asked for this far ahead.
const WORDS_AHEAD: usize = 32;

pub struct ClusterSums {
    nodes: Vec<usize>,
    shards: Vec<Shard>,
    /// Kept from batch to batch: fresh pages would cost more than filling them.
    chunks: Vec<Chunk>,
}

/// Some clusters' sums.
pub struct Clusters {
    pub segments: Vec<u32>,
    /// For each node, a sum for each cluster.
    pub sums: Vec<Vec<f64>>,
}

/// A record for each of some rows, in order of shard.
#[derive(Default)]
struct Chunk {
    records: Vec<u64>,
    offsets: Vec<usize>,
}

impl ClusterSums {
    pub fn new(nodes: Vec<usize>) -> Self {
        let shards = (0..SHARDS).map(|_| Shard::new(SUMS + nodes.len())).collect();
        Self { nodes, shards, chunks: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.shards.iter().map(Shard::bytes).sum()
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
                let keys = keys_of(&ids[rows.clone()], codes.map(|codes| &codes[rows.clone()]));
                chunk.fill(plan, &flat, rows, nodes, &keys);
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
        let mut clusters =
            Clusters { segments: vec![0; count], sums: vec![vec![0.0; count]; self.nodes.len()] };
        for (unit, record) in shard.records().enumerate() {
            clusters.segments[unit] = record[SEGMENT] as u32;
            for (column, &bits) in clusters.sums.iter_mut().zip(&record[SUMS..]) {
                column[unit] = f64::from_bits(bits);
            }
        }
        clusters
    }
}

impl Chunk {
    fn fill(&mut self, plan: &Plan, batch: &Batch, rows: Range<usize>, nodes: &[usize], keys: &[Key]) {
        let width = SUMS + nodes.len();
        self.offsets = group::offsets(keys.iter().map(Key::shard), SHARDS);
        self.records.resize(keys.len() * width, 0);
        let mut next = self.offsets.clone();
        let mut keys = keys;
        scores::each_block(plan, batch, rows, |block| {
            let columns: Vec<_> = nodes.iter().map(|&node| block.values(node)).collect();
            let keys = keys.split_off(..block.rows()).expect("a key for each row");
            with_usual_width!(width, {
                for (row, key) in keys.iter().enumerate() {
                    let start = next[key.shard()] * width;
                    self.records.get(start + WORDS_AHEAD).inspect(|&later| fetch(later));
                    let record = &mut self.records[start..][..width];
                    next[key.shard()] += 1;
                    record[KEY] = key.mixed;
                    record[SEGMENT] = key.segment;
                    for (word, column) in record[SUMS..].iter_mut().zip(&columns[..width - SUMS]) {
                        *word = column[row].to_bits();
                    }
                }
            });
        });
    }
}

#[derive(Clone, Copy)]
struct Key {
    mixed: u64,
    segment: u64,
}

impl Key {
    fn shard(&self) -> usize {
        self.mixed as usize % SHARDS
    }
}

vectorised! {
fn keys_of(ids: &[i64], segments: Option<&[u32]>) -> Vec<Key> {
    // Mixed apart, or ids in even steps would get the keys of their neighbours in other segments.
    let key = |id: i64, segment: u64| Key { mixed: mix(id as u64, 0) ^ mix(0, segment), segment };
    let mut keys = vec![Key { mixed: 0, segment: 0 }; ids.len()];
    for (row, (out, &id)) in keys.iter_mut().zip(ids).enumerate() {
        *out = key(id, segments.map_or(0, |segments| segments[row].into()));
    }
    keys
}
}
