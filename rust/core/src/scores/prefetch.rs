//! Fetches the next block's input a little at a time, so that memory works while this block computes.

use std::cell::Cell;
use std::ops::Range;

use super::Batch;
use crate::cache::fetch;

const CACHE_LINE: usize = 64;
/// A larger block would push itself out of the cache, and is long enough for the hardware to follow.
const MOST_BYTES: usize = 1 << 18;

#[derive(Default)]
pub struct Prefetch<'a> {
    inputs: Vec<&'a [u8]>,
    steps: usize,
    done: Cell<usize>,
}

impl<'a> Prefetch<'a> {
    /// Plans to fetch `rows` over this many calls of `step`.
    pub fn aim(&mut self, batch: &Batch<'a>, rows: Range<usize>, steps: usize) {
        let matrices =
            batch.matrices.iter().filter(|matrix| matrix.values.len() == matrix.width * batch.layout.rows);
        self.inputs.clear();
        self.inputs.extend(batch.columns.iter().map(|column| column.bytes(rows.clone())));
        self.inputs.extend(matrices.map(|matrix| bytemuck::cast_slice::<_, u8>(matrix.lines(rows.clone()))));
        self.inputs.retain(|bytes| bytes.len() <= MOST_BYTES);
        self.steps = steps;
        self.done.set(0);
    }

    #[inline]
    pub fn step(&self) {
        let step = self.done.replace(self.done.get() + 1);
        for bytes in &self.inputs {
            let share = (bytes.len() / self.steps + CACHE_LINE) / CACHE_LINE * CACHE_LINE;
            let (mut place, end) = (step * share, bytes.len().min((step + 1) * share));
            while place < end {
                fetch(&bytes[place]);
                place += CACHE_LINE;
            }
        }
    }
}
