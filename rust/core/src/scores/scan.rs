//! Passes over a batch. Chunks depend on the data alone, so threads never change a result.

use std::ops::Range;

use super::staging::{self, Stage};
use super::{Batch, Block, Plan};
use crate::workers::{Workers, split};
use crate::{Error, Result, group};

const BLOCK_ROWS: usize = 512;

const CHUNK_ROWS: usize = 1 << 14;

fn chunks(batch: &Batch, least_rows: usize) -> Vec<Range<usize>> {
    let layout = &batch.layout;
    // Segmented chunks are gathered out of order: small enough for the cache, large enough to fill blocks.
    let rows = match layout.segments {
        Some((_, segments)) => (segments * 256).clamp(least_rows, 1 << 20),
        None => (layout.rows / 32).clamp(least_rows, 1 << 20),
    };
    layout.runs(0..layout.unit_count(), rows).collect()
}

fn visit_blocks(
    plan: &Plan,
    batch: &Batch,
    stage: &Stage,
    units: Range<usize>,
    mut visit: impl FnMut(&Block),
) {
    let layout = &batch.layout;
    let Some((codes, segments)) = layout.segments else {
        let mut block = Block::new(plan, batch);
        for run in layout.runs(units, block_rows(batch)) {
            block.load_run(0, run);
            visit(&block);
        }
        return;
    };
    let codes = &codes[units.clone()];
    let units_per_block = (block_rows(batch) * layout.unit_count()).div_ceil(layout.rows);
    let blocks = |offsets: Vec<usize>| {
        let wanted = (0..segments).filter(|&segment| batch.wanted.is_none_or(|wanted| wanted[segment]));
        wanted.flat_map(move |segment| {
            let (start, end) = (offsets[segment], offsets[segment + 1]);
            (start..end)
                .step_by(units_per_block)
                .map(move |first| (segment, first..end.min(first + units_per_block)))
        })
    };
    if staging::pays(batch, units.len()) {
        let offsets = offsets(codes, segments);
        return stage.show(batch, units, codes, &offsets, |staged| {
            let mut block = Block::new(plan, staged);
            for (segment, places) in blocks(offsets.clone()) {
                block.load_run(segment, places);
                visit(&block);
            }
        });
    }
    let (mut block, mut order) = (Block::new(plan, batch), vec![0u32; codes.len()]);
    let offsets = group::order_by(codes.iter().map(|&code| code as usize).zip(0..), segments, &mut order);
    for (segment, places) in blocks(offsets) {
        block.load_list(segment, units.start, &order[places]);
        visit(&block);
    }
}

/// Shows `visit` the blocks of these units, on the calling thread.
pub fn each_block(plan: &Plan, batch: &Batch, units: Range<usize>, visit: impl FnMut(&Block)) {
    visit_blocks(plan, batch, &Stage::default(), units, visit);
}

fn offsets(codes: &[u32], segments: usize) -> Vec<usize> {
    group::offsets(codes.iter().map(|&code| code as usize), segments)
}

/// Longer blocks for episodes, whose scores are fewer than their rows, and where no matrix fills the cache.
fn block_rows(batch: &Batch) -> usize {
    let least = if batch.matrices.is_empty() { 2 } else { 1 };
    BLOCK_ROWS * (batch.layout.rows / batch.layout.episode_count().max(1)).clamp(least, 4)
}

/// Gives each chunk a fresh state, `add`s its blocks to it, and hands the states to `merge` in order.
pub fn fold<S: Send>(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    fresh: impl Fn() -> S + Sync,
    add: impl Fn(&mut S, &Block) + Sync,
    merge: impl FnMut(S),
) -> Result<()> {
    fold_chunks(workers, plan, batch, CHUNK_ROWS, fresh, add, merge)
}

/// The same, with chunks of at least `least_rows`.
pub fn fold_chunks<S: Send>(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    least_rows: usize,
    fresh: impl Fn() -> S + Sync,
    add: impl Fn(&mut S, &Block) + Sync,
    mut merge: impl FnMut(S),
) -> Result<()> {
    // A state grows with the segments, so only a few are alive at once.
    let wave = workers.threads() * (4096 / batch.layout.segment_count().max(1)).max(2);
    let stage = Stage::default();
    for chunks in chunks(batch, least_rows).chunks(wave) {
        let states = workers.map(plan.cost_ns(batch.layout.rows), chunks, |units| {
            let mut state = fresh();
            visit_blocks(plan, batch, &stage, units.clone(), |block| add(&mut state, block));
            Ok(state)
        })?;
        states.into_iter().for_each(&mut merge);
    }
    Ok(())
}

/// `width` columns for each segment, with a number for each of its units. `write` fills a block's part of them.
pub fn unit_columns(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    width: usize,
    write: impl Fn(&Block, &mut [&mut [f64]]) + Sync,
) -> Result<Vec<Vec<Vec<f64>>>> {
    let (layout, chunks, stage) = (&batch.layout, chunks(batch, CHUNK_ROWS), Stage::default());
    let offsets = workers.map(layout.segments.map_or(0, |_| layout.rows), &chunks, |units| {
        Ok(layout
            .segments
            .map_or(vec![0, units.len()], |(codes, segments)| offsets(&codes[units.clone()], segments)))
    })?;
    let lengths = |segment: usize| offsets.iter().map(move |starts| starts[segment + 1] - starts[segment]);
    let columns = |segment| (0..width).map(|_| vec![0.0; lengths(segment).sum()]).collect();
    let mut all: Vec<Vec<_>> = (0..layout.segment_count()).map(columns).collect();
    let mut parts: Vec<_> = chunks.iter().map(|_| Vec::new()).collect();
    for (segment, columns) in all.iter_mut().enumerate() {
        for column in columns {
            parts.iter_mut().zip(split(column, lengths(segment))).for_each(|(part, piece)| part.push(piece));
        }
    }
    workers.map(plan.cost_ns(layout.rows), chunks.into_iter().zip(parts), |(units, mut rest)| {
        visit_blocks(plan, batch, &stage, units, |block| {
            let columns = rest[block.segment * width..][..width].iter_mut();
            write(
                block,
                &mut columns.filter_map(|column| column.split_off_mut(..block.units())).collect::<Vec<_>>(),
            );
        });
        Ok(())
    })?;
    Ok(all)
}

/// Writes a node's values, in layout order and in units of `2^exponent`, for each row or each episode.
pub fn values(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    node: usize,
    exponent: f64,
    out: &mut [f64],
) -> Result<()> {
    let layout = &batch.layout;
    if layout.segments.is_some() {
        return Err(Error::Invalid("values come in layout order, which segments break".into()));
    }
    let per_row = out.len() == layout.rows;
    let place = |unit| if per_row { layout.first_row(unit) } else { layout.first_episode(unit) };
    let chunks = chunks(batch, CHUNK_ROWS);
    let pieces = split(out, chunks.iter().map(|units| place(units.end) - place(units.start)));
    workers.map(plan.cost_ns(layout.rows), chunks.into_iter().zip(pieces), |(units, mut rest)| {
        visit_blocks(plan, batch, &Stage::default(), units, |block| {
            let values = block.values(node);
            let out = rest.split_off_mut(..values.len()).expect("one value for each row or episode");
            if exponent == 0.0 {
                out.copy_from_slice(values);
            } else {
                out.iter_mut()
                    .enumerate()
                    .for_each(|(i, out)| *out = block.wide(node, i).in_units_of(exponent));
            }
        });
        Ok(())
    })?;
    Ok(())
}
