//! Copies a chunk's rows into the order of their segments. Picking them where they lie would fetch each
//! line of memory once for every row in it, unless the cache holds the whole chunk.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::block::gather;
use super::{Batch, Column, Layout};
use crate::cache::fetch;

const CACHED_BYTES: usize = 8 << 20;
const PIECE: usize = 1024;

/// Only for plain rows, and if most of them are wanted.
pub fn pays(batch: &Batch, rows: usize) -> bool {
    let layout = &batch.layout;
    let is_plain =
        batch.matrices.is_empty() && layout.order.or(layout.episodes).or(layout.clusters).is_none();
    let is_sparse =
        |wanted: &[bool]| 4 * wanted.iter().filter(|&&is_wanted| is_wanted).count() < wanted.len();
    is_plain
        && 8 * rows * batch.columns.len() > CACHED_BYTES
        && layout.segment_count() > 16
        && !batch.wanted.is_some_and(is_sparse)
}

/// Keeps the copies' memory from chunk to chunk: fresh pages would cost more than the copying.
#[derive(Default)]
pub struct Stage(Mutex<Vec<Vec<f64>>>);

impl Stage {
    /// Shows `visit` the `rows`, whose segments `codes` holds, as a batch in which each starts at its offset.
    pub fn show(
        &self,
        batch: &Batch,
        rows: Range<usize>,
        codes: &[u32],
        offsets: &[usize],
        visit: impl FnOnce(&Batch),
    ) {
        let spare = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut copies: Vec<_> = batch.columns.iter().map(|_| spare().pop().unwrap_or_default()).collect();
        for (column, copy) in batch.columns.iter().zip(&mut copies) {
            copy.resize(codes.len(), 0.0);
            scatter(column, rows.clone(), codes, &mut offsets.to_vec(), copy);
        }
        let columns = copies.iter().map(|copy| Column::F64(copy)).collect();
        visit(&Batch {
            columns,
            layout: Layout { rows: codes.len(), ..Layout::default() },
            ..Batch::default()
        });
        spare().extend(copies);
    }
}

fn scatter(column: &Column, rows: Range<usize>, codes: &[u32], next: &mut [usize], out: &mut [f64]) {
    let mut piece = [0.0; PIECE];
    for (first, codes) in rows.step_by(PIECE).zip(codes.chunks(PIECE)) {
        gather(column, Some(first..first + codes.len()), &[], &mut piece[..codes.len()]);
        for (&code, &value) in codes.iter().zip(&piece) {
            let place = &mut next[code as usize];
            out[*place] = value;
            *place += 1;
            out.get(*place + 7).inspect(|&later| fetch(later));
        }
    }
}
