//! Bootstrap replicates of a distribution's statistics. Every replicate is normalised afresh.

use itertools::{Itertools, izip};

use super::tiled::Tiled;
use super::{Cdf, Statistic};
use crate::cache::fetch;
use crate::lanes::Lanes;
use crate::resample::{Draws, Picks, Size, TILE, groups, tile_sums};
use crate::summary::influence::{PowerSums, powers};
use crate::workers::Workers;
use crate::{Result, vectorised};

/// Each row's unit, and the number of units.
pub type Membership<'a> = Option<(&'a [u32], usize)>;

/// The statistics in each of `count` replicates, replicate by replicate.
pub fn replicates(
    workers: &Workers,
    cdf: Cdf,
    units: Membership,
    statistics: &[Statistic],
    count: usize,
    seed: u64,
) -> Result<Vec<f64>> {
    let rows = cdf.values.len();
    let draws = Draws { seed, units: units.map_or(rows, |(_, count)| count), size: Size::Same };
    let ids: Vec<u64> = (0..count as u64).collect();
    let centre = cdf.mean();
    // A replicate keeps a few numbers for each tile, so groups shrink as the log grows.
    let most = ((1 << 30) / rows).max(4);
    let items = groups(count, workers).flat_map(|group| ids[group].chunks(most));
    let parts = workers.map(rows * count, items, |ids| {
        if let Some((members, _)) = units {
            let mut counts = vec![Counts::default(); draws.units];
            let parts = ids.chunks(TOGETHER).map(|ids| {
                draw_together(workers, &draws, ids, &mut counts)?;
                by_units(workers, cdf, centre, statistics, members, &counts, ids.len())
            });
            parts.flatten_ok().collect()
        } else if statistics.contains(&Statistic::Variance) {
            by_tiles::<4>(workers, cdf, centre, statistics, &draws, ids)
        } else {
            by_tiles::<2>(workers, cdf, centre, statistics, &draws, ids)
        }
    })?;
    Ok(parts.concat())
}

/// Each replicate's mass in each of `bins` bins, for statistics that are computed elsewhere.
pub fn bin_masses(
    workers: &Workers,
    rows: (&[u32], &[f64]),
    units: Membership,
    draws: &Draws,
    first: u64,
    bins: usize,
    out: &mut [f64],
) -> Result<()> {
    let cost = rows.0.len() * (out.len() / bins);
    let is_tied = rows.0.windows(2).take(TILE).filter(|pair| pair[0] == pair[1]).count() > TILE / 8;
    workers.map(cost, (first..).zip(out.chunks_mut(bins)), |(id, out)| {
        let Some((members, _)) = units else {
            let tiles = draws.tiles(id).zip(rows.0.chunks(TILE).zip(rows.1.chunks(TILE)));
            if is_tied {
                add_to_bins::<6>(tiles, out)
            } else {
                add_to_bins::<1>(tiles, out)
            }
            return Ok(());
        };
        let mut counts = vec![0; draws.units];
        draws.counts(id, &mut counts);
        for (&bin, weight, &unit) in izip!(rows.0, rows.1, members) {
            out[bin as usize] += weight * f64::from(counts[unit as usize]);
        }
        Ok(())
    })?;
    Ok(())
}

/// Each bin has `N` sums, so that picks from one bin need not wait for each other.
fn add_to_bins<'a, const N: usize>(
    tiles: impl Iterator<Item = (Picks, (&'a [u32], &'a [f64]))>,
    out: &mut [f64],
) {
    let mut sums = vec![[0.0; N]; out.len()];
    for (picks, (bins, weights)) in tiles {
        picks.each(
            #[inline(always)]
            |slot, row| sums[bins[row] as usize][slot % N] += weights[row],
        );
    }
    out.iter_mut().zip(sums).for_each(|(out, sums)| *out += sums.iter().sum::<f64>());
}

/// For rows that are units of their own.
fn by_tiles<const K: usize>(
    workers: &Workers,
    cdf: Cdf,
    centre: f64,
    statistics: &[Statistic],
    draws: &Draws,
    ids: &[u64],
) -> Result<Vec<f64>> {
    let fill = |rows: std::ops::Range<usize>, tile: &mut [[f64; K]]| {
        for ((scores, value), mass) in tile.iter_mut().zip(&cdf.values[rows.clone()]).zip(&cdf.masses[rows]) {
            let gap = value - centre;
            scores.copy_from_slice(&[*mass, mass * gap, mass * gap * gap, 0.0][..K]);
        }
    };
    let fresh = |_| (Tiled::new(cdf, centre), Vec::with_capacity(draws.units.div_ceil(TILE)));
    let mut replicates: Vec<_> = ids.iter().map(fresh).collect();
    tile_sums(workers, draws, ids, fill, |replicate, picks, sums| {
        replicates[replicate].0.push(&sums);
        replicates[replicate].1.push(picks);
    })?;
    let values = replicates.iter().map(|(tiled, picks)| {
        workers.proceed().map(|()| tiled.statistics(statistics, &|tile| picks[tile].counts()))
    });
    values.flatten_ok().collect()
}

/// Replicates whose counts are kept side by side, so that one look at a row's unit serves them all.
const TOGETHER: usize = 16;
/// A count above 255 has a chance below 10⁻⁵⁰⁰.
type Counts = [u8; TOGETHER];

fn draw_together(workers: &Workers, draws: &Draws, ids: &[u64], counts: &mut [Counts]) -> Result<()> {
    let mut replicates: Vec<_> = ids.iter().map(|&id| draws.tiles(id)).collect();
    for units in counts.chunks_mut(TILE) {
        workers.proceed()?;
        units.fill(Counts::default());
        for (lane, picks) in replicates.iter_mut().filter_map(Iterator::next).enumerate() {
            picks.each(|_, unit| units[unit][lane] += 1);
        }
    }
    Ok(())
}

/// For rows that are drawn with their unit.
fn by_units(
    workers: &Workers,
    cdf: Cdf,
    centre: f64,
    statistics: &[Statistic],
    members: &[u32],
    counts: &[Counts],
    lanes: usize,
) -> Result<Vec<f64>> {
    let mut replicates: Vec<_> = (0..lanes).map(|_| Tiled::new(cdf, centre)).collect();
    for start in (0..members.len()).step_by(TILE) {
        workers.proceed()?;
        let rows = start..members.len().min(start + TILE);
        let sums =
            counted_sums(&cdf.values[rows.clone()], &cdf.masses[rows], centre, &members[start..], counts);
        replicates
            .iter_mut()
            .enumerate()
            .for_each(|(lane, tiled)| tiled.push(&sums.map(|sums| sums.0[lane])));
    }
    let values = replicates.iter().enumerate().map(|(lane, tiled)| {
        let count = |row| members.get(row).map_or(0, |&unit: &u32| counts[unit as usize][lane].into());
        workers.proceed().map(|()| {
            tiled.statistics(statistics, &|tile| std::array::from_fn(|row| count(tile * TILE + row)))
        })
    });
    values.flatten_ok().collect()
}

vectorised! {
/// Each replicate's mass, and its first two moments about the centre. `members` may run on past the rows.
fn counted_sums(values: &[f64], masses: &[f64], centre: f64, members: &[u32], counts: &[Counts]) -> [Lanes<TOGETHER>; 3] {
    let [mut total, mut first, mut second] = [Lanes::ZERO; 3];
    for (row, (value, &mass, &unit)) in izip!(values, masses, members).enumerate() {
        members.get(row + 32).inspect(|&&later| fetch(&counts[later as usize]));
        let unit_counts = counts[unit as usize];
        let (drawn, gap) = (Lanes(std::array::from_fn(|lane| f64::from(unit_counts[lane]))) * Lanes::splat(mass), Lanes::splat(value - centre));
        (total, first, second) = (total + drawn, first + drawn * gap, second + drawn * gap * gap);
    }
    [total, first, second]
}
}

/// Each unit's influence on a statistic; for quantiles, up to a positive factor.
pub fn influence(cdf: Cdf, units: Membership, statistic: Statistic) -> Vec<f64> {
    let each = |score: &dyn Fn(f64) -> f64| cdf.values.iter().map(|&value| score(value)).collect::<Vec<_>>();
    let above = |value: f64, quantile: f64| if value > quantile { 1.0 } else { 0.0 };
    let mut scores = match statistic {
        Statistic::Mean => cdf.values.to_vec(),
        Statistic::Variance => {
            let mean = cdf.mean();
            each(&|value| (value - mean).powi(2))
        }
        Statistic::Quantile(level) => {
            let quantile = cdf.quantile(level);
            each(&|value| above(value, quantile))
        }
        Statistic::Range(low, high) => {
            let (low, high) = (cdf.quantile(low), cdf.quantile(high));
            each(&|value| above(value, high) - above(value, low))
        }
        Statistic::Cvar { alpha, upper } => {
            let quantile = cdf.quantile(Statistic::boundary(alpha, upper));
            each(&|value| if upper { (value - quantile).max(0.0) } else { (value - quantile).min(0.0) } / alpha)
        }
        Statistic::Entropy => cdf
            .atoms()
            .flat_map(|(_, p, rows)| std::iter::repeat_n(if p > 0.0 { -p.ln() } else { 0.0 }, rows))
            .collect(),
    };
    let mean = Cdf { values: &scores, ..cdf }.mean();
    scores.iter_mut().zip(cdf.masses).for_each(|(score, mass)| *score = mass / cdf.total * (*score - mean));
    let Some((members, count)) = units else { return scores };
    let mut totals = vec![0.0; count];
    members.iter().zip(scores).for_each(|(&unit, score)| totals[unit as usize] += score);
    totals
}

pub fn power_sums(cdf: Cdf, units: Membership, statistic: Statistic) -> PowerSums {
    powers(&influence(cdf, units, statistic))
}
