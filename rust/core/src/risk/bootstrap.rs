//! Bootstrap replicates of a distribution's statistics. Every replicate is normalised afresh.

use super::cdf::REACHED;
use super::{Cdf, Statistic, accumulate};
use crate::Result;
use crate::resample::{Draws, Picks, Size, TILE, groups, tile_sums};
use crate::summary::influence::powers;
use crate::workers::Workers;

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
        if units.is_some() || statistics.contains(&Statistic::Entropy) {
            by_counts(workers, cdf, units, statistics, &draws, ids)
        } else if statistics.contains(&Statistic::Variance) {
            by_tiles::<4>(workers, cdf, centre, statistics, &draws, ids)
        } else {
            by_tiles::<2>(workers, cdf, centre, statistics, &draws, ids)
        }
    })?;
    Ok(parts.concat())
}

fn drawn_weights<'a>(
    weights: &'a [f64],
    units: Membership<'a>,
    counts: &'a [u32],
) -> impl Iterator<Item = f64> + 'a {
    weights
        .iter()
        .enumerate()
        .map(move |(row, w)| w * f64::from(counts[units.map_or(row, |(units, _)| units[row] as usize)]))
}

/// The general way: weigh every row by its unit's count, and build the replicate's whole CDF.
fn by_counts(
    workers: &Workers,
    cdf: Cdf,
    units: Membership,
    statistics: &[Statistic],
    draws: &Draws,
    ids: &[u64],
) -> Result<Vec<f64>> {
    let (mut counts, mut masses, mut cumulative) =
        (vec![0; draws.units], Vec::new(), vec![0.0; cdf.values.len()]);
    let mut out = Vec::new();
    for &id in ids {
        workers.proceed()?;
        draws.counts(id, &mut counts);
        masses.clear();
        masses.extend(drawn_weights(cdf.masses, units, &counts));
        accumulate(&Workers::serial(), &masses, &mut cumulative)?;
        let replicate =
            Cdf { masses: &masses, cumulative: &cumulative, total: cumulative[masses.len() - 1], ..cdf };
        out.extend(statistics.iter().map(|&statistic| replicate.statistic(statistic)));
    }
    Ok(out)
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
    workers.map(cost, (first..).zip(out.chunks_mut(bins)), |(id, out)| {
        if units.is_none() {
            for (picks, (bins, weights)) in draws.tiles(id).zip(rows.0.chunks(TILE).zip(rows.1.chunks(TILE)))
            {
                picks.each(|_, row| out[bins[row] as usize] += weights[row]);
            }
            return Ok(());
        }
        let mut counts = vec![0; draws.units];
        draws.counts(id, &mut counts);
        rows.0
            .iter()
            .zip(drawn_weights(rows.1, units, &counts))
            .for_each(|(&bin, mass)| out[bin as usize] += mass);
        Ok(())
    })?;
    Ok(())
}

/// Sorted rows let running tile totals find the one tile in which a quantile falls.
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
    let fresh =
        || Tiled { cdf, centre, sums: [0.0; 3], tiles: Vec::with_capacity(draws.units.div_ceil(TILE)) };
    let mut replicates: Vec<_> = ids.iter().map(|_| fresh()).collect();
    tile_sums(workers, draws, ids, fill, |replicate, picks, sums| {
        let replicate = &mut replicates[replicate];
        replicate.tiles.push((picks, [replicate.sums[0], replicate.sums[1]]));
        replicate.sums.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
    })?;
    Ok(replicates
        .iter()
        .flat_map(|replicate| statistics.iter().map(|&statistic| replicate.statistic(statistic)))
        .collect())
}

struct Tiled<'a> {
    cdf: Cdf<'a>,
    centre: f64,
    /// Mass, and its first two moments about the centre.
    sums: [f64; 3],
    /// Each tile's picks, with the first two sums over the tiles before it.
    tiles: Vec<(Picks, [f64; 2])>,
}

impl Tiled<'_> {
    /// The quantile `Q(level)`, and the integral of `Q − centre` up to the level.
    fn walk(&self, level: f64) -> (f64, f64) {
        let goal = level * self.sums[0];
        let tile =
            self.tiles.partition_point(|(_, before)| before[0] < goal * REACHED || before[0] == 0.0) - 1;
        let (picks, [mut mass, mut moment]) = self.tiles[tile];
        let mut quantile = self.centre;
        let rows = self.cdf.values[tile * TILE..].iter().zip(&self.cdf.masses[tile * TILE..]);
        for ((&value, weight), count) in rows.zip(picks.counts()) {
            let own = weight * f64::from(count);
            quantile = if own > 0.0 { value } else { quantile };
            if mass + own >= goal * REACHED && mass + own > 0.0 {
                break;
            }
            mass += own;
            moment += own * (value - self.centre);
        }
        (quantile, (moment + (goal - mass) * (quantile - self.centre)) / self.sums[0])
    }

    fn statistic(&self, statistic: Statistic) -> f64 {
        let shift = self.sums[1] / self.sums[0];
        match statistic {
            _ if self.sums[0] == 0.0 => f64::NAN,
            Statistic::Mean => self.centre + shift,
            Statistic::Variance => (self.sums[2] / self.sums[0] - shift * shift).max(0.0),
            Statistic::Quantile(level) => self.walk(level).0,
            Statistic::Range(low, high) => self.walk(high).0 - self.walk(low).0,
            Statistic::Cvar { alpha, upper } => {
                let (quantile, below) = self.walk(Statistic::boundary(alpha, upper));
                let mean = self.centre + if upper { shift - below } else { below } / alpha;
                // Rounding must not carry a constant tail's mean off its value.
                let (first, last) = (self.cdf.values[0], self.cdf.values[self.cdf.values.len() - 1]);
                if upper { mean.max(quantile).min(last) } else { mean.max(first).min(quantile) }
            }
            Statistic::Entropy => unreachable!("entropy is resampled by counts"),
        }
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

pub fn power_sums(cdf: Cdf, units: Membership, statistic: Statistic) -> [f64; 3] {
    powers(&influence(cdf, units, statistic))
}
