//! Finding which rows belong together.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::workers::{Workers, split};

const CHUNK: usize = 1 << 20;
/// About this many rows are put in order at a time, within the cache.
const BUCKET_ROWS: usize = 1 << 15;

/// Numbers the distinct keys in order of first appearance, and returns the first row of each.
pub fn factorize(workers: &Workers, keys: &[i64], codes: &mut [u32]) -> Result<Vec<usize>> {
    let (low, high) =
        keys.iter().fold((i64::MAX, i64::MIN), |(low, high), &key| (low.min(key), high.max(key)));
    let mut firsts = Vec::new();
    // Slots hold the code plus one, so that untouched pages mean "not seen".
    let mut code = |slot: &mut u32, row| {
        if *slot == 0 {
            firsts.push(row);
            *slot = firsts.len() as u32;
        }
        *slot - 1
    };
    let is_dense = high.abs_diff(low) < 4 * keys.len() as u64;
    let mut dense = vec![0; if is_dense { high.abs_diff(low) as usize + 1 } else { 0 }];
    let mut sparse = FxHashMap::default();
    for (chunk, (keys, codes)) in keys.chunks(CHUNK).zip(codes.chunks_mut(CHUNK)).enumerate() {
        workers.poll()?;
        let rows = (chunk * CHUNK..).zip(keys.iter().zip(codes));
        if is_dense {
            rows.for_each(|(row, (key, out))| *out = code(&mut dense[key.abs_diff(low) as usize], row));
        } else {
            rows.for_each(|(row, (key, out))| *out = code(sparse.entry(*key).or_default(), row));
        }
    }
    Ok(firsts)
}

/// A stable counting sort. Returns where each of the `groups` starts in `out`, and where the last one ends.
#[inline]
pub fn order_by<T>(
    items: impl Iterator<Item = (usize, T)> + Clone,
    groups: usize,
    out: &mut [T],
) -> Vec<usize> {
    let mut next = vec![0; groups + 2];
    items.clone().for_each(|(group, _)| next[group + 2] += 1);
    (2..next.len()).for_each(|group| next[group] += next[group - 1]);
    items.for_each(|(group, item)| {
        out[next[group + 1]] = item;
        next[group + 1] += 1;
    });
    next.pop();
    next
}

/// Orders the rows by code, then by step, in two rounds that each stay within the cache.
/// `ends` gets each group's end. Returns the rows that repeat an earlier step of their group.
pub fn group_rows(
    workers: &Workers,
    codes: &[u32],
    steps: Option<&[f64]>,
    order: &mut [usize],
    ends: &mut [usize],
) -> Result<Vec<usize>> {
    let shift = (ends.len() * BUCKET_ROWS / codes.len().max(1)).max(ends.len() >> 10).max(1).ilog2();
    let (buckets, cost) = (ends.len().div_ceil(1 << shift), 5 * codes.len());
    let chunks =
        workers.map(cost, codes.chunks(CHUNK / 4).zip((0..).step_by(CHUNK / 4)), |(codes, first)| {
            let mut rows = vec![(0, 0u32); codes.len()];
            let items = codes.iter().zip(0..).map(|(&code, row)| (code as usize >> shift, (code, row)));
            Ok((order_by(items, buckets, &mut rows), rows, first))
        })?;
    let lengths: Vec<usize> =
        (0..buckets).map(|at| chunks.iter().map(|(starts, ..)| starts[at + 1] - starts[at]).sum()).collect();
    let befores = lengths.iter().scan(0, |total, length| Some(std::mem::replace(total, *total + length)));
    let items =
        split(order, lengths.clone()).into_iter().zip(ends.chunks_mut(1 << shift)).zip(befores).enumerate();
    let repeated = workers.map(cost, items, |(at, ((order, ends), before))| {
        let rows = chunks.iter().flat_map(|(starts, rows, first)| {
            rows[starts[at]..starts[at + 1]]
                .iter()
                .map(move |&(code, row)| (code as usize - (at << shift), first + row as usize))
        });
        let starts = order_by(rows, ends.len(), order);
        ends.iter_mut().zip(&starts[1..]).for_each(|(end, own)| *end = before + own);
        Ok(steps.map_or(Vec::new(), |steps| order_by_step(steps, &starts, order)))
    })?;
    Ok(repeated.concat())
}

fn order_by_step(steps: &[f64], starts: &[usize], order: &mut [usize]) -> Vec<usize> {
    let mut keyed: Vec<_> = order.iter().map(|&row| (steps[row] + 0.0, row)).collect();
    let mut repeated = Vec::new();
    for bounds in starts.windows(2) {
        let rows = &mut keyed[bounds[0]..bounds[1]];
        if !rows.is_sorted_by(|a, b| a.0 < b.0) {
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            repeated.extend(rows.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1));
        }
    }
    order.iter_mut().zip(keyed).for_each(|(row, pair)| *row = pair.1);
    repeated
}
