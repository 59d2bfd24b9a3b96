//! Drawing the policy's episodes from the count model.

use std::ops::Range;

use super::{Counts, ENDED, Shape, UNKNOWN};
use crate::Result;
use crate::resample::mix;
use crate::workers::Workers;

const CHUNK: usize = 1 << 11;
/// An episode is dropped once its discount falls below this.
const NEGLIGIBLE: f64 = 1e-9;

/// Draws among items in proportion to their weights.
#[derive(Default)]
struct Urn {
    items: Vec<usize>,
    cumulative: Vec<f64>,
}

impl Urn {
    fn of(weighted: impl Iterator<Item = (usize, f64)>) -> Self {
        let mut urn = Self::default();
        for (item, weight) in weighted.filter(|&(_, weight)| weight > 0.0) {
            urn.items.push(item);
            urn.cumulative.push(urn.cumulative.last().unwrap_or(&0.0) + weight);
        }
        urn
    }

    fn draw(&self, rng: &mut fastrand::Rng) -> Option<usize> {
        let (total, before) = self.cumulative.split_last()?;
        let point = rng.f64() * total;
        Some(self.items[before.partition_point(|&sum| sum <= point)])
    }
}

struct Simulator<'a> {
    shape: &'a Shape<'a>,
    counts: Counts<'a, 1>,
    starts: Urn,
    /// By state, its moves under the policy.
    moves: Vec<Urn>,
}

impl<'a> Simulator<'a> {
    fn new(shape: &'a Shape, counts: Counts<'a, 1>) -> Self {
        let mut pairs = Vec::new();
        let urn = |state| {
            shape.read(counts, state, &mut pairs);
            Urn::of(pairs.iter().filter(|pair| pair.rows.0[0] > 0.0).flat_map(|pair| {
                let per_row = pair.share.0[0] / pair.rows.0[0];
                pair.moves.clone().map(move |at| (at, per_row * counts.moves[at][0]))
            }))
        };
        let moves = (0..=shape.pooled()).map(urn).collect();
        Self { shape, counts, starts: Urn::of(counts.starts.iter().map(|count| count[0]).enumerate()), moves }
    }

    /// The moves of the pair that this move belongs to.
    fn siblings(&self, at: usize) -> Range<usize> {
        let offsets = &self.shape.move_offsets;
        let after = offsets.partition_point(|&offset| offset <= at);
        offsets[after - 1]..offsets[after]
    }

    fn next(&self, at: usize, rng: &mut fastrand::Rng) -> u32 {
        let next = self.shape.next;
        if next[at] != UNKNOWN {
            return next[at];
        }
        let followed = self.siblings(at).filter(|&other| next[other] != UNKNOWN);
        let drawn = Urn::of(followed.map(|other| (other, self.counts.moves[other][0]))).draw(rng);
        drawn.map_or(self.shape.pooled() as u32, |other| next[other])
    }

    fn episode(&self, rewards: &[f64], rng: &mut fastrand::Rng) -> Option<f64> {
        let mut state = self.starts.draw(rng)?;
        let (mut earned, mut discount) = (0.0, 1.0);
        for _ in 0..self.shape.horizon {
            let at = self.moves[state].draw(rng).or_else(|| self.moves[self.shape.pooled()].draw(rng))?;
            earned += discount * rewards[at];
            discount *= self.shape.discount;
            match self.next(at, rng) {
                next if next == ENDED || discount < NEGLIGIBLE => break,
                next => state = next as usize,
            }
        }
        Some(earned)
    }
}

/// Fills `out` with the returns of independent episodes, in which each move earns its entry of `rewards`.
pub fn returns(
    workers: &Workers,
    shape: &Shape,
    counts: Counts<1>,
    rewards: &[f64],
    seed: u64,
    out: &mut [f64],
) -> Result<()> {
    let simulator = Simulator::new(shape, counts);
    let cost = 20 * out.len() * shape.horizon.min(100);
    let fill = |(chunk, number): (&mut [f64], u64)| {
        let mut rng = fastrand::Rng::with_seed(mix(seed, number));
        chunk.iter_mut().try_for_each(|earned| {
            *earned = simulator.episode(rewards, &mut rng).unwrap_or(f64::NAN);
            workers.proceed()
        })
    };
    workers.map(cost, out.chunks_mut(CHUNK).zip(0..), fill).map(drop)
}
