//! Drawing the policy's episodes from the count model.

use std::sync::OnceLock;

use rand::SeedableRng;
use rand_distr::Distribution;
use rand_distr::weighted::WeightedAliasIndex;
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use super::{Counts, ENDED, Shape, UNKNOWN};
use crate::Result;
use crate::resample::mix;
use crate::workers::Workers;

const CHUNK: usize = 1 << 11;
/// An episode is dropped once its discount falls below this.
const NEGLIGIBLE: f64 = 1e-9;

/// Draws among items in proportion to their weights.
struct Urn<T> {
    items: Vec<T>,
    /// `None` if no item has weight.
    places: Option<WeightedAliasIndex<f64>>,
}

impl<T: Copy> Urn<T> {
    fn of(weighted: impl Iterator<Item = (T, f64)>) -> Self {
        let (items, weights) = weighted.filter(|&(_, weight)| weight > 0.0).unzip();
        Self { items, places: WeightedAliasIndex::new(weights).ok() }
    }

    #[inline]
    fn draw(&self, rng: &mut Rng) -> Option<T> {
        Some(self.items[self.places.as_ref()?.sample(rng)])
    }
}

#[derive(Clone, Copy)]
struct Move {
    reward: f64,
    next: u32,
    pair: u32,
}

struct Simulator<'a> {
    shape: &'a Shape<'a>,
    counts: Counts<'a, 1>,
    rewards: &'a [f64],
    starts: Urn<u32>,
    /// By state, its moves under the policy. Each urn is filled when an episode first needs it.
    moves: Vec<OnceLock<Urn<Move>>>,
    /// By pair, the next states that the log shows.
    followers: Vec<OnceLock<Urn<u32>>>,
}

impl<'a> Simulator<'a> {
    fn new(shape: &'a Shape, counts: Counts<'a, 1>, rewards: &'a [f64]) -> Self {
        Self {
            shape,
            counts,
            rewards,
            starts: Urn::of((0..).zip(counts.starts.iter().map(|&[count]| count))),
            moves: (0..=shape.pooled()).map(|_| OnceLock::new()).collect(),
            followers: shape.move_offsets.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    fn moves_of(&self, state: usize) -> Urn<Move> {
        let mut pairs = Vec::new();
        self.shape.read(self.counts, state, &mut pairs);
        let seen = self.shape.pairs_of(state).zip(pairs).filter(|(_, pair)| pair.rows.0[0] > 0.0);
        Urn::of(seen.flat_map(|(number, pair)| {
            let per_row = pair.share.0[0] / pair.rows.0[0];
            pair.moves.map(move |at| {
                let taken = Move { reward: self.rewards[at], next: self.shape.next[at], pair: number as u32 };
                (taken, per_row * self.counts.moves[at][0])
            })
        }))
    }

    fn followers_of(&self, pair: usize) -> Urn<u32> {
        let moves = self.shape.move_offsets[pair]..self.shape.move_offsets[pair + 1];
        let outcomes = moves.map(|at| (self.shape.next[at], self.counts.moves[at][0]));
        Urn::of(outcomes.filter(|&(next, _)| next != UNKNOWN))
    }

    /// A state with no rows acts as the pooled one, and an unknown outcome is drawn from the known ones.
    #[inline]
    fn step(&self, state: usize, rng: &mut Rng) -> Option<Move> {
        let pooled = self.shape.pooled();
        let mut draw = |state: usize| self.moves[state].get_or_init(|| self.moves_of(state)).draw(rng);
        let mut taken = draw(state).or_else(|| draw(pooled))?;
        if taken.next == UNKNOWN {
            let pair = taken.pair as usize;
            let followers = self.followers[pair].get_or_init(|| self.followers_of(pair));
            taken.next = followers.draw(rng).unwrap_or(pooled as u32);
        }
        Some(taken)
    }

    /// The episodes take each step together, so that their waits for memory overlap.
    fn run(&self, workers: &Workers, rng: &mut Rng, returns: &mut [f64]) -> Result<()> {
        let mut live = Vec::new();
        for earned in returns {
            let start = self.starts.draw(rng);
            *earned = if start.is_some() { 0.0 } else { f64::NAN };
            live.extend(start.map(|state| (state, earned)));
        }
        let mut discount = 1.0;
        for _ in 0..self.shape.horizon {
            workers.proceed()?;
            live.retain_mut(|(state, earned)| {
                let taken = self.step(*state as usize, rng);
                **earned += discount * taken.map_or(f64::NAN, |taken| taken.reward);
                *state = taken.map_or(ENDED, |taken| taken.next);
                *state != ENDED
            });
            discount *= self.shape.discount;
            if live.is_empty() || discount < NEGLIGIBLE {
                break;
            }
        }
        Ok(())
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
    let simulator = Simulator::new(shape, counts, rewards);
    let cost = 20 * out.len() * shape.horizon.min(100);
    let fill = |(chunk, number)| simulator.run(workers, &mut Rng::seed_from_u64(mix(seed, number)), chunk);
    workers.map(cost, out.chunks_mut(CHUNK).zip(0..), fill).map(drop)
}
