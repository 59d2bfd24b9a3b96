//! Counting moves in many resamples of the units at once.

use crate::lanes::Lanes;
use crate::resample::{Draws, TILE};
use crate::workers::Workers;
use crate::{Result, vectorised};

/// This many resamples lie side by side in a block.
pub const TOGETHER: usize = 16;
pub type Block = [[f64; TOGETHER]];

/// Rows in order of unit.
pub struct Rows<'a> {
    pub units: &'a [u32],
    pub codes: &'a [u32],
    pub values: &'a [f64],
}

/// Adds each row's value to its code's sum, as often as each resample draws its unit.
/// `sums` holds whole blocks, each with a line for all the `codes`.
pub fn resampled_sums(
    workers: &Workers,
    rows: &Rows,
    draws: &Draws,
    codes: usize,
    sums: &mut Block,
) -> Result<()> {
    let cost = 8 * rows.codes.len() * (sums.len() / codes);
    let blocks = sums.chunks_mut(codes).zip((0..).step_by(TOGETHER));
    workers.map(cost, blocks, |(block, first)| add_block(workers, rows, draws, first, block)).map(drop)
}

vectorised! {
fn add_block(workers: &Workers, rows: &Rows, draws: &Draws, first: u64, sums: &mut Block) -> Result<()> {
    let mut resamples: [_; TOGETHER] = std::array::from_fn(|lane| draws.tiles(first + lane as u64));
    let mut drawn = vec![Lanes::<TOGETHER>::ZERO; TILE.min(draws.units)];
    let mut row = 0;
    sums.fill([0.0; TOGETHER]);
    for start in (0..draws.units).step_by(TILE) {
        workers.proceed()?;
        for (lane, picks) in resamples.iter_mut().filter_map(Iterator::next).enumerate() {
            drawn.iter_mut().zip(picks.counts()).for_each(|(times, count)| times.0[lane] = f64::from(count));
        }
        while let Some(times) = rows.units.get(row).and_then(|&unit| drawn.get(unit as usize - start)) {
            let sum = &mut sums[rows.codes[row] as usize];
            *sum = (Lanes(*sum) + *times * Lanes::splat(rows.values[row])).0;
            row += 1;
        }
    }
    Ok(())
}
}
