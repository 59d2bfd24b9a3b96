//! The one resampling kernel.
//!
//! Random rows of a large array miss the cache. So units are cut into tiles; each replicate draws how
//! many of its picks fall in a tile, and picks them while the tile is in the first-level cache.

pub mod bca;

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution, Poisson};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::workers::Workers;
use crate::{Result, vectorised};

const TILE_BITS: usize = 10;
pub const TILE: usize = 1 << TILE_BITS;

#[derive(Clone, Copy)]
pub enum Size {
    /// As many draws as there are units: the ordinary bootstrap.
    Same,
    Exactly(u64),
    /// Each unit is drawn a Poisson(1) number of times, so that parts of a log resample apart.
    Poisson,
}

#[derive(Clone, Copy)]
pub struct Draws {
    pub seed: u64,
    pub units: usize,
    pub size: Size,
}

/// A seed that depends on both arguments, by SplitMix64's finaliser.
pub fn mix(seed: u64, index: u64) -> u64 {
    let z = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// Cuts replicates into groups that share a tile while it is in cache, enough of them to fill the threads.
pub fn groups(replicates: usize, workers: &Workers) -> impl Iterator<Item = Range<usize>> {
    let count = replicates.div_ceil(128).next_multiple_of(workers.threads()).min(replicates);
    (0..count).map(move |group| group * replicates / count..(group + 1) * replicates / count)
}

impl Draws {
    /// The picks of replicate `id`, tile by tile.
    pub fn tiles(&self, id: u64) -> impl Iterator<Item = Picks> + use<> {
        let Self { seed, units, size } = *self;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(mix(seed, id));
        let mut left = if let Size::Exactly(count) = size { count } else { units as u64 };
        let whole_tile = Poisson::new(TILE as f64).expect("a positive rate");
        (0..units).step_by(TILE).map(move |start| {
            let length = TILE.min(units - start);
            let count = match size {
                Size::Poisson if length == TILE => whole_tile.sample(&mut rng) as u64,
                Size::Poisson => {
                    Poisson::new(length as f64).expect("a positive rate").sample(&mut rng) as u64
                }
                _ => Binomial::new(left, length as f64 / (units - start) as f64)
                    .expect("a probability")
                    .sample(&mut rng),
            };
            left = left.saturating_sub(count);
            Picks { seed: rng.next_u64(), count: count as usize, length }
        })
    }

    /// How often replicate `id` draws each unit.
    pub fn counts(&self, id: u64, out: &mut [u32]) {
        self.tiles(id)
            .zip(out.chunks_mut(TILE))
            .for_each(|(picks, out)| out.copy_from_slice(&picks.counts()[..out.len()]));
    }
}

/// One replicate's picks in one tile. They can be played again.
#[derive(Clone, Copy)]
pub struct Picks {
    seed: u64,
    pub count: usize,
    length: usize,
}

impl Picks {
    /// Calls `visit(slot, unit)` for each pick. Slots are below 6, and let sums proceed side by side.
    #[inline(always)]
    pub(crate) fn each(self, visit: impl FnMut(usize, usize)) {
        self.each_scaled(0, |word, slot| field(word, slot, 0), visit);
    }

    /// The same with `unit << scale`, for a `read` that does what [`field`] does.
    #[inline(always)]
    fn each_scaled(
        self,
        scale: u32,
        read: impl Fn(u64, usize) -> usize,
        mut visit: impl FnMut(usize, usize),
    ) {
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let whole = self.length == TILE;
        if whole {
            for _ in 0..self.count / 6 {
                let word = rng.u64(..);
                for slot in 0..6 {
                    visit(slot, read(word, slot));
                }
            }
        }
        // Each multiplication takes a digit, in base `length`, from the top of the word.
        let digit = |word: &mut u64| {
            let product = u128::from(*word) * self.length as u128;
            *word = product as u64;
            ((product >> 64) as usize % TILE) << scale
        };
        let rest = if whole { self.count % 6 } else { self.count };
        for _ in 0..rest / 4 {
            let mut word = rng.u64(..);
            for slot in 0..4 {
                visit(slot, digit(&mut word));
            }
        }
        let mut word = rng.u64(..);
        for _ in 0..rest % 4 {
            visit(0, digit(&mut word));
        }
    }

    pub fn counts(self) -> [u32; TILE] {
        let mut counts = [0; TILE];
        self.each(|_, unit| counts[unit] += 1);
        counts
    }
}

/// A tile's scores, aligned so that no unit straddles two cache lines.
#[repr(align(64))]
pub struct Tile<const K: usize>(pub [[f64; K]; TILE]);

/// A random word's pick for this slot, shifted up by `scale`.
#[inline(always)]
fn field(word: u64, slot: usize, scale: u32) -> usize {
    ((word >> (TILE_BITS * slot)) as usize % TILE) << scale
}

/// [`field`] in one instruction a pick, not three: with its neighbours cleared, a wider field is a shifted one.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "bmi1")]
#[inline]
fn extracted(word: u64, slot: usize, scale: u32) -> usize {
    const EVEN: u64 = (TILE as u64 - 1) * (1 | 1 << (2 * TILE_BITS) | 1 << (4 * TILE_BITS));
    let Some(start) = ((TILE_BITS * slot) as u32).checked_sub(scale) else { return field(word, slot, scale) };
    let alone = word & (EVEN << (slot % 2 * TILE_BITS));
    std::arch::x86_64::_bextr_u64(alone, start, TILE_BITS as u32 + scale) as usize
}

vectorised! {
/// `K` is a power of two.
fn tile_sum<const K: usize>(picks: Picks, tile: &Tile<K>, out: &mut [[f64; K]; 6]) {
    let (scores, mut sums) = (tile.0.as_flattened(), [[0.0; K]; 6]);
    let read = multiversion::target::match_target! {
        "x86_64+bmi1" => |word, slot| extracted(word, slot, K.ilog2()),
        _ => |word, slot| field(word, slot, K.ilog2()),
    };
    picks.each_scaled(K.ilog2(), read, #[inline(always)] |slot, start| {
        // SAFETY: `start` is K times a unit of the tile.
        sums[slot] = std::array::from_fn(|k| sums[slot][k] + unsafe { scores.get_unchecked(start + k) });
    });
    *out = sums;
}
}

/// For each tile in turn, `fill`s it and reports every replicate's sums: `report(replicate, picks, sums)`.
pub fn tile_sums<const K: usize>(
    workers: &Workers,
    draws: &Draws,
    ids: &[u64],
    fill: impl Fn(Range<usize>, &mut [[f64; K]]),
    mut report: impl FnMut(usize, Picks, [f64; K]),
) -> Result<()> {
    let mut replicates: Vec<_> = ids.iter().map(|&id| draws.tiles(id)).collect();
    let mut tile = Tile([[0.0; K]; TILE]);
    let (mut slots, mut drawn) = ([[0.0; K]; 6], Vec::new());
    for start in (0..draws.units).step_by(TILE) {
        workers.proceed()?;
        fill(start..draws.units.min(start + TILE), &mut tile.0);
        drawn.clear();
        drawn.extend(replicates.iter_mut().filter_map(Iterator::next));
        for (replicate, &picks) in drawn.iter().enumerate() {
            tile_sum(picks, &tile, &mut slots);
            report(replicate, picks, std::array::from_fn(|k| slots.iter().map(|slot| slot[k]).sum()));
        }
    }
    Ok(())
}

/// Each column's sum in each replicate, and each replicate's number of draws.
pub fn column_sums(
    workers: &Workers,
    draws: &Draws,
    ids: &[u64],
    columns: &[Vec<f64>],
) -> Result<(Vec<Vec<f64>>, Vec<f64>)> {
    fn together<const K: usize>(
        workers: &Workers,
        draws: &Draws,
        ids: &[u64],
        columns: &[Vec<f64>],
        sums: &mut [Vec<f64>],
    ) -> Result<Vec<f64>> {
        let fill = |units: Range<usize>, tile: &mut [[f64; K]]| {
            for (k, column) in columns.iter().enumerate() {
                tile.iter_mut().zip(&column[units.clone()]).for_each(|(scores, &value)| scores[k] = value);
            }
        };
        let mut drawn = vec![0.0; ids.len()];
        tile_sums(workers, draws, ids, fill, |replicate, picks, totals| {
            drawn[replicate] += picks.count as f64;
            sums.iter_mut().zip(totals).for_each(|(sums, total)| sums[replicate] += total);
        })?;
        Ok(drawn)
    }
    let mut sums = vec![vec![0.0; ids.len()]; columns.len()];
    let mut drawn = Vec::new();
    // Four columns fill the first-level cache; more play the same picks again.
    for (columns, sums) in columns.chunks(4).zip(sums.chunks_mut(4)) {
        let run = if columns.len() <= 2 { together::<2> } else { together::<4> };
        drawn = run(workers, draws, ids, columns, sums)?;
    }
    Ok((sums, drawn))
}
