//! A band that holds the whole CDF.

use std::f64::consts::PI;
use std::ops::Range;

use super::Setting;
use super::evidence::{Evidence, Tally};
use crate::Result;
use crate::risk::Cdf;
use crate::workers::Workers;

/// An anytime band may not move its levels with the sample size.
const ANYTIME_LEVELS: f64 = 512.0;

/// One edge of a band, as a distribution of its own.
#[derive(Default)]
pub struct Edge {
    pub values: Vec<f64>,
    pub masses: Vec<f64>,
    cumulative: Vec<f64>,
}

impl Edge {
    /// `claims` runs from one end of the range towards the other, `far`. Each says that at least
    /// this probability lies at or before this value. What no claim places is put at `far`.
    pub fn from_claims(claims: impl Iterator<Item = (f64, f64)>, far: f64, falling: bool) -> Self {
        let (mut edge, mut placed) = (Self::default(), 0.0);
        for (value, level) in claims.chain([(far, 1.0)]) {
            let level = level.min(1.0);
            if level > placed {
                edge.values.push(value);
                edge.masses.push(level - std::mem::replace(&mut placed, level));
            }
        }
        if falling {
            edge.values.reverse();
            edge.masses.reverse();
        }
        edge.cumulative =
            edge.masses.iter().scan(0.0, |total, mass| (*total += mass, Some(*total)).1).collect();
        edge
    }

    pub fn cdf(&self) -> Cdf<'_> {
        Cdf { values: &self.values, masses: &self.masses, cumulative: &self.cumulative, total: 1.0 }
    }
}

/// The band as its worst and its best distribution: the upper edge of the CDF, then the lower.
pub fn band(workers: &Workers, evidence: &dyn Evidence, setting: &Setting) -> Result<[Edge; 2]> {
    let (bins, units, tests) = (evidence.bins(), evidence.units(), setting.tests());
    let levels = if setting.anytime { ANYTIME_LEVELS } else { (4.0 * units.sqrt()).ceil() };
    // The union is over the support's points or over fixed levels, whichever are fewer.
    let points = setting
        .support
        .map(|support| (support.len() as f64 - 1.0).max(1.0))
        .filter(|&points| points <= levels);
    let threshold = setting.threshold(setting.delta / (2.0 * points.unwrap_or(levels)), units);
    let angle = PI / (2.0 * levels + 2.0);
    let level_below = |p: f64| ((p.min(1.0).sqrt().asin() / angle).floor().min(levels) * angle).sin().powi(2);
    // A cap of 1 means on-policy by design, where the DKW inequality is tighter than fixed levels.
    let on_policy = setting.cap == Some(1.0) && !setting.anytime && points.is_none();
    let least_probability = |event: Range<usize>, tally: &mut Tally| match evidence
        .frequency(event.clone())
        .filter(|_| on_policy)
    {
        Some(frequency) => frequency - ((2.0 / setting.delta).ln() / (2.0 * units)).sqrt(),
        None => {
            let bound = tests
                .iter()
                .map(|&cap| evidence.event(event.clone(), cap, tally).lower_bound(threshold))
                .fold(0.0, f64::max);
            if points.is_some() { bound } else { level_below(bound) }
        }
    };
    let stride = bins.len().div_ceil(evidence.affordable_cuts()).max(1);
    let groups: Vec<_> =
        (0..bins.len()).step_by(stride).map(|start| start..bins.len().min(start + stride)).collect();
    // Each edge's events grow from its own end of the range.
    let events: [Vec<_>; 2] = [
        groups.iter().rev().map(|group| (bins[group.start][0], group.start..bins.len())).collect(),
        groups.iter().map(|group| (bins[group.end - 1][1], 0..group.end)).collect(),
    ];
    let runs = events.iter().flat_map(|events| events.chunks(16));
    let claims = workers.map(5_000 * groups.len(), runs, |events| {
        let mut tally = Tally::default();
        let claim = |(value, event): &(f64, Range<usize>)| {
            workers.proceed()?;
            Ok((*value, least_probability(event.clone(), &mut tally) - setting.shift))
        };
        events.iter().map(claim).collect::<Result<Vec<_>>>()
    })?;
    let mut claims = claims.into_iter().flatten();
    let worst = Edge::from_claims(claims.by_ref().take(groups.len()), setting.range.0, true);
    Ok([worst, Edge::from_claims(claims, setting.range.1, false)])
}
