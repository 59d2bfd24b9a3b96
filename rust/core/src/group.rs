//! Finding which rows belong together.

use crate::Result;
use crate::workers::{Workers, split};

const CHUNK: usize = 1 << 18;
/// About this many rows are put in order at a time, within the cache.
const BUCKET_ROWS: usize = 1 << 15;

/// Where each of the `groups` would start if its members stood together, and where the last one would end.
#[inline]
pub fn offsets(members: impl Iterator<Item = usize>, groups: usize) -> Vec<usize> {
    let mut offsets = vec![0; groups + 1];
    members.for_each(|group| offsets[group + 1] += 1);
    (1..=groups).for_each(|group| offsets[group] += offsets[group - 1]);
    offsets
}

/// A stable counting sort. Returns the groups' [`offsets`] in `out`.
#[inline]
pub fn order_by<T>(
    items: impl Iterator<Item = (usize, T)> + Clone,
    groups: usize,
    out: &mut [T],
) -> Vec<usize> {
    let offsets = offsets(items.clone().map(|(group, _)| group), groups);
    let mut next = offsets.clone();
    items.for_each(|(group, item)| {
        out[next[group]] = item;
        next[group] += 1;
    });
    offsets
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
    let chunks = workers.map(cost, codes.chunks(CHUNK).zip((0..).step_by(CHUNK)), |(codes, first)| {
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
        ends.iter_mut().zip(&starts[1..]).for_each(|(end, start)| *end = before + start);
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

/// Writes each index as often as `counts` says. `out` has the length of their sum.
pub fn repeat_indices(counts: impl Iterator<Item = usize>, out: &mut [usize]) {
    let mut start = 0;
    for (index, count) in counts.enumerate() {
        // Writing a few too many, which the next index overwrites, saves a branch that cannot be predicted.
        match out[start..].first_chunk_mut::<8>() {
            Some(run) if count <= 8 => run.fill(index),
            _ => out[start..][..count].fill(index),
        }
        start += count;
    }
}
