//! Direct bounds on named statistics, which hold together.

use super::evidence::{Evidence, Minorant, Tally};
use super::{Setting, band, band_statistics};
use crate::Result;
use crate::risk::Statistic;
use crate::workers::Workers;

type Ends = (f64, f64);
/// A parameter's interval is cut into this many cells, each with a minorant of its own.
const CELLS: usize = 4;

/// One interval for each statistic. `setting.delta` is split equally among them.
pub fn bounds(
    workers: &Workers,
    evidence: &dyn Evidence,
    setting: &Setting,
    statistics: &[Statistic],
) -> Result<Vec<Ends>> {
    let delta = setting.delta / statistics.len() as f64;
    let solver = Solver { workers, evidence, setting };
    let mean = statistics.contains(&Statistic::Mean).then(|| solver.mean(delta)).transpose()?;
    let (a, b) = setting.range;
    // A shift of ε moves the mean of a function by at most ε times its total variation.
    let widened = |(low, high): Ends, variation: f64, (least, most): Ends| {
        let margin = if setting.shift > 0.0 { setting.shift * variation } else { 0.0 };
        ((low - margin).max(least), (high + margin).min(most))
    };
    let bound = |&statistic: &Statistic| -> Result<Ends> {
        let (low, high) = match statistic {
            Statistic::Mean => widened(mean.unwrap_or(setting.range), b - a, setting.range),
            Statistic::Variance => {
                let ends = match mean {
                    Some(mean) => solver.variance(mean, delta)?,
                    None => solver.variance(solver.mean(0.2 * delta)?, 0.8 * delta)?,
                };
                widened(ends, (b - a).powi(2), (0.0, (b - a).powi(2) / 4.0))
            }
            Statistic::Quantile(level) => solver.quantile(level, setting.shift, delta)?,
            Statistic::Range(low, high) => {
                let low = solver.quantile(low, setting.shift, delta / 2.0)?;
                let high = solver.quantile(high, setting.shift, delta / 2.0)?;
                ((high.0 - low.1).max(0.0), high.1 - low.0)
            }
            Statistic::Cvar { alpha, upper } => {
                widened(solver.cvar(alpha, upper, delta)?, (b - a) / alpha, setting.range)
            }
            Statistic::Entropy => {
                let band = band::band(workers, evidence, &Setting { delta, ..*setting })?;
                band_statistics::bounds(band.each_ref().map(band::Edge::cdf), statistic, setting.support)
            }
        };
        Ok(ordered((low, high)))
    };
    statistics.iter().map(bound).collect()
}

/// Ends cross only when a bound has failed, as it does when the weights are wrong.
pub(super) fn ordered((low, high): Ends) -> Ends {
    (low.min(high), low.max(high))
}

fn cells((low, high): Ends) -> impl Iterator<Item = Ends> {
    let count = if low < high { CELLS } else { 1 };
    let point =
        move |cell: usize| if cell == count { high } else { low + (high - low) * cell as f64 / count as f64 };
    (0..count).map(move |cell| (point(cell), point(cell + 1)))
}

struct Solver<'a> {
    workers: &'a Workers<'a>,
    evidence: &'a dyn Evidence,
    setting: &'a Setting<'a>,
}

impl Solver<'_> {
    fn cost_ns(&self) -> usize {
        100 * self.evidence.units() as usize
    }

    /// The least over `cases` of `finish(case, LB(h(case)))`, for the test that makes it greatest.
    /// Each test must take its own minimum: the better of two bounds is not concave in the parameter.
    fn worst_case<C: Copy + Send + Sync>(
        &self,
        cases: &[C],
        delta: f64,
        h: impl Fn(C, f64, f64) -> [f64; 2] + Sync,
        finish: impl Fn(C, f64) -> f64 + Sync,
    ) -> Result<f64> {
        let threshold = self.setting.threshold(delta, self.evidence.units());
        let items =
            self.setting.tests().into_iter().flat_map(|cap| cases.iter().map(move |&case| (cap, case)));
        let values = self.workers.map(self.cost_ns(), items, |(cap, case)| {
            let minorant: Minorant = &|least, greatest| h(case, least, greatest);
            Ok(finish(case, self.evidence.function(minorant, cap).lower_bound(threshold)))
        })?;
        let least = |values: &[f64]| values.iter().copied().fold(f64::INFINITY, f64::min);
        Ok(values.chunks(cases.len()).map(least).fold(f64::NEG_INFINITY, f64::max))
    }

    fn mean(&self, delta: f64) -> Result<Ends> {
        // The distance from each end of the range is non-negative.
        let from = |end: f64| match end.is_finite() {
            true => self.worst_case(
                &[()],
                delta / 2.0,
                |(), u, v| [(u - end).abs(), (v - end).abs()],
                |(), bound| bound,
            ),
            false => Ok(0.0),
        };
        let (a, b) = self.setting.range;
        Ok(ordered(((a + from(a)?).min(b), (b - from(b)?).max(a))))
    }

    fn quantile(&self, level: f64, shift: f64, delta: f64) -> Result<Ends> {
        let (bins, tests) = (self.evidence.bins(), self.setting.tests());
        let threshold = self.setting.threshold(delta / 2.0, self.evidence.units());
        let indices: Vec<usize> = (0..bins.len()).collect();
        // After an event that falls short, the search tries only larger ones.
        let exceeds = |event: std::ops::Range<usize>, probability: f64, short: &mut Tally| {
            let mut tally = short.clone();
            let rejects = |&cap| {
                self.evidence.event(event.clone(), cap, &mut tally).rejects(probability + shift, threshold)
            };
            let exceeds = probability > 0.0 && probability + shift < 1.0 && tests.iter().any(rejects);
            if !exceeds {
                *short = tally;
            }
            exceeds
        };
        let ends = self.workers.map(self.cost_ns(), [false, true], |upper| {
            let mut short = Tally::default();
            Ok(if upper {
                let first = indices.partition_point(|&bin| !exceeds(0..bin + 1, level, &mut short));
                bins.get(first).map_or(self.setting.range.1, |bin| bin[1])
            } else {
                let count = indices.partition_point(|&bin| exceeds(bin..bins.len(), 1.0 - level, &mut short));
                count.checked_sub(1).map_or(self.setting.range.0, |last| bins[last][0])
            })
        })?;
        Ok(ordered((ends[0], ends[1])))
    }

    /// The lower tail's CVaR is `t − E(t − G)₊/α` at `t = Q(α)`. The upper tail's mirrors it.
    fn cvar(&self, alpha: f64, upper: bool, delta: f64) -> Result<Ends> {
        if alpha == 1.0 {
            return self.mean(delta);
        }
        let mirror = |(low, high): Ends| if upper { (-high, -low) } else { (low, high) };
        let turn = |g: f64| if upper { -g } else { g };
        let (a, _) = mirror(self.setting.range);
        let quantile = mirror(self.quantile(Statistic::boundary(alpha, upper), 0.0, 0.2 * delta)?);
        if !(quantile.0.is_finite() && quantile.1.is_finite()) {
            return Ok(mirror((a, quantile.1)));
        }
        let capped = |t: f64, u: f64, v: f64| [u, v].map(|g| turn(g).min(t) - a);
        let low = match a.is_finite() {
            true => self.worst_case(&[quantile.0, quantile.1], 0.4 * delta, capped, |t, bound| {
                t - (t - a - bound) / alpha
            })?,
            false => a,
        };
        let cases: Vec<Ends> =
            cells(quantile).flat_map(|(start, end)| [(start, start), (start, end)]).collect();
        let shortfall = |(start, t): Ends, u: f64, v: f64| {
            if turn(u).max(turn(v)) <= start { [t - turn(u), t - turn(v)] } else { [0.0; 2] }
        };
        let high = -self.worst_case(&cases, 0.4 * delta, shortfall, |(_, t), bound| bound / alpha - t)?;
        Ok(mirror((low.max(a), high.min(quantile.1).max(a))))
    }

    /// The variance is `E(G − c)²` at `c = mean`.
    fn variance(&self, mean: Ends, delta: f64) -> Result<Ends> {
        let (a, b) = self.setting.range;
        if !(a.is_finite() && b.is_finite()) {
            return Ok((0.0, f64::INFINITY));
        }
        let middle = a.midpoint(b).clamp(mean.0, mean.1);
        let most = |c: f64| (c - a).max(b - c).powi(2);
        let slack = |c: f64, u: f64, v: f64| [u, v].map(|g| most(c) - (g - c).powi(2));
        let high =
            -self.worst_case(&[mean.0, middle, mean.1], delta / 2.0, slack, |c, bound| bound - most(c))?;
        // A tangent of (G − c)², taken at the distance e from the cell, is linear in both G and c.
        let tangent = |((start, end), c): (Ends, f64), u: f64, v: f64| {
            let e = (start - v).max(0.0) - (u - end).max(0.0);
            [u, v].map(|g| e * (2.0 * (c - g) - e))
        };
        let cases: Vec<_> = cells(mean).flat_map(|cell| [(cell, cell.0), (cell, cell.1)]).collect();
        let low = self.worst_case(&cases, delta / 2.0, tangent, |_, bound| bound)?;
        Ok((low, high.min((b - middle) * (middle - a)).max(0.0)))
    }
}
