//! A ranker's probabilities of logged slates.
//!
//! It fills the slots in turn from the candidates that are left: uniformly with probability ε, and
//! otherwise by the softmax of their scores (Plackett-Luce), or by the best score if it is greedy.

mod blocks;
mod conditional;
mod marginal;
mod race;
mod ranks;
mod slates;
mod tile;

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
pub use slates::{Fault, Ids, Scores, Slates};

use crate::Result;
use crate::workers::{Workers, split};
use blocks::LANES;
use marginal::Marginals;
use tile::Tile;

#[derive(Clone, Copy)]
pub struct Ranker {
    /// `None` takes the best score, and the first of equal ones.
    pub temperature: Option<f64>,
    pub epsilon: f64,
}

/// What to work out for each row's item.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// Its place among the candidates.
    Place,
    /// Its chance of its slot, given the items above it.
    Conditional,
    /// Its chance of its slot, whatever the other slots hold.
    Marginal,
    /// The same for each of this many slots. Those past the slate's end get 0.
    EverySlot(usize),
}

impl Wanted {
    pub fn per_row(self) -> usize {
        if let Self::EverySlot(width) = self { width } else { 1 }
    }
}

const REQUESTS_PER_JOB: usize = 2048;
/// A row of each request that is at fault. If there is any, the values mean nothing.
pub type Faults = Vec<(usize, Fault)>;

impl Ranker {
    pub fn read(self, workers: &Workers, slates: &Slates, wanted: Wanted, out: &mut [f64]) -> Result<Faults> {
        slates.check(wanted)?;
        let count = slates.requests.len() - 1;
        let jobs =
            (0..count).step_by(REQUESTS_PER_JOB).map(|first| first..count.min(first + REQUESTS_PER_JOB));
        let lengths = jobs.clone().map(|job| slates.rows(job).len() * wanted.per_row());
        let faults = workers.map(100 * out.len(), jobs.zip(split(out, lengths)), |(job, out)| {
            dispatch!(Level::new(), simd => read_requests(simd, self, workers, slates, wanted, job, out))
        })?;
        Ok(faults.concat())
    }

    /// Each candidate's chance of the next slot. `lists` cuts up the scores, and −∞ marks an item shown already.
    pub fn next_chances(
        self,
        workers: &Workers,
        scores: &[f64],
        lists: &[usize],
        out: &mut [f64],
    ) -> Result<()> {
        slates::check_offsets(lists, scores.len())?;
        let count = lists.len() - 1;
        let jobs = (0..count)
            .step_by(REQUESTS_PER_JOB)
            .map(|first| &lists[first..=count.min(first + REQUESTS_PER_JOB)]);
        let lengths = jobs.clone().map(|job| job[job.len() - 1] - job[0]);
        workers.map(3 * out.len(), jobs.zip(split(out, lengths)), |(job, out)| {
            for ends in job.windows(2) {
                let out = &mut out[ends[0] - job[0]..ends[1] - job[0]];
                conditional::next_chances(self, &scores[ends[0]..ends[1]], out);
            }
            Ok(())
        })?;
        Ok(())
    }
}

#[inline(always)]
fn read_requests<S: Simd>(
    simd: S,
    ranker: Ranker,
    workers: &Workers,
    slates: &Slates,
    wanted: Wanted,
    requests: Range<usize>,
    mut out: &mut [f64],
) -> Result<Faults> {
    let mut tile = Tile::new(simd);
    let mut chances = Vec::new();
    let mut marginals = Marginals::new();
    let mut faults = Faults::new();
    for first in requests.clone().step_by(LANES) {
        workers.proceed()?;
        let requests = first..requests.end.min(first + LANES);
        tile.load(slates, requests.clone(), &mut faults);
        if !faults.is_empty() {
            continue;
        }
        match wanted {
            Wanted::Place => {}
            Wanted::Conditional => conditional::of_tile(ranker, &tile, &mut chances),
            Wanted::Marginal | Wanted::EverySlot(_) => marginals.find(ranker, &tile),
        }
        for lane in 0..requests.len() {
            let slots = tile.slots[lane];
            let out = out.split_off_mut(..slots * wanted.per_row()).expect("there is room for each row");
            match wanted {
                Wanted::Place => {
                    out.iter_mut().zip(&tile.places).for_each(|(out, places)| *out = places[lane]);
                }
                Wanted::Conditional => {
                    out.iter_mut().zip(&chances).for_each(|(out, chances)| *out = chances[lane]);
                }
                Wanted::Marginal => {
                    for (slot, out) in out.iter_mut().enumerate() {
                        *out = marginals.of(tile.first_showing(slot, lane), slot)[lane];
                    }
                }
                Wanted::EverySlot(width) => {
                    for (row, out) in out.chunks_exact_mut(width).enumerate() {
                        let item = tile.first_showing(row, lane);
                        for (slot, out) in out.iter_mut().enumerate() {
                            *out = if slot < slots { marginals.of(item, slot)[lane] } else { 0.0 };
                        }
                    }
                }
            }
        }
    }
    Ok(faults)
}
