//! Running a policy forwards through the count model.

use super::tally::TOGETHER;
use super::{Counts, ENDED, Shape, UNKNOWN, is_zero, ratio, total};
use crate::lanes::Lanes;
use crate::workers::Workers;
use crate::{Result, vectorised};

/// A refit stops once this little discounted mass is left. It only has to show a spread.
const REFIT_DRAINED: f64 = 1e-6;

/// The Markov chain of states under the policy, in `N` fits.
struct Chain<const N: usize> {
    /// By state, the mean reward of its next step.
    rewards: Vec<Lanes<N>>,
    /// By state, 1 if it has no rows, and so stands for the pooled state.
    is_empty: Vec<Lanes<N>>,
    edge_offsets: Vec<usize>,
    destinations: Vec<u32>,
    /// Each edge's probability, times the discount.
    chances: Vec<Lanes<N>>,
}

impl<const N: usize> Chain<N> {
    #[inline(always)]
    fn new(shape: &Shape, counts: Counts<N>) -> Self {
        let pooled = shape.pooled();
        let mut chain = Self {
            rewards: Vec::with_capacity(pooled + 1),
            is_empty: Vec::with_capacity(pooled + 1),
            edge_offsets: vec![0],
            destinations: Vec::new(),
            chances: Vec::with_capacity(shape.next.len() + pooled),
        };
        let mut pairs = Vec::new();
        let mut latest_edge = vec![None; pooled + 1];
        for state in 0..=pooled {
            chain.is_empty.push(is_zero(shape.read(counts, state, &mut pairs)));
            chain.rewards.push(total(pairs.iter().map(|pair| pair.share * pair.reward)));
            let mut unfollowed = Lanes::ZERO;
            for pair in &pairs {
                let share = pair.share * Lanes::splat(shape.discount);
                let per_row = ratio(share, pair.followed);
                unfollowed = unfollowed + share * is_zero(pair.followed);
                for at in pair.moves.clone().filter(|&at| !matches!(shape.next[at], ENDED | UNKNOWN)) {
                    chain.add_edge(&mut latest_edge, shape.next[at], per_row * Lanes(counts.moves[at]));
                }
            }
            if unfollowed.largest() > 0.0 {
                chain.add_edge(&mut latest_edge, pooled as u32, unfollowed);
            }
            chain.edge_offsets.push(chain.chances.len());
        }
        chain
    }

    /// Adds to the state that is being built. Its actions share one edge to each destination.
    #[inline(always)]
    fn add_edge(&mut self, latest_edge: &mut [Option<usize>], destination: u32, chance: Lanes<N>) {
        let first = self.edge_offsets[self.edge_offsets.len() - 1];
        match &mut latest_edge[destination as usize] {
            Some(edge) if *edge >= first => self.chances[*edge] = self.chances[*edge] + chance,
            latest => {
                *latest = Some(self.chances.len());
                self.destinations.push(destination);
                self.chances.push(chance);
            }
        }
    }

    /// Calls `visit` with each step's discounted occupancy and mean reward, until the horizon or until
    /// less than `drained` is left. Returns what is left.
    #[inline(always)]
    fn run(
        &self,
        workers: &Workers,
        shape: &Shape,
        starts: &[[f64; N]],
        drained: f64,
        mut visit: impl FnMut(&[Lanes<N>], Lanes<N>),
    ) -> Result<f64> {
        let pooled = shape.pooled();
        let episodes = total(starts.iter().copied().map(Lanes));
        let mut now: Vec<_> = starts.iter().map(|&count| ratio(Lanes(count), episodes)).collect();
        now.push(Lanes::ZERO);
        let mut next = vec![Lanes::ZERO; pooled + 1];
        let mut left = 1.0;
        for _ in 0..shape.horizon {
            workers.proceed()?;
            let (mut reward, mut handed_over) = (Lanes::ZERO, Lanes::ZERO);
            for state in 0..=pooled {
                if state == pooled {
                    now[pooled] = now[pooled] + handed_over;
                }
                let mass = now[state];
                handed_over = handed_over + mass * self.is_empty[state];
                reward = reward + mass * self.rewards[state];
                let edges = self.edge_offsets[state]..self.edge_offsets[state + 1];
                for (&to, &chance) in self.destinations[edges.clone()].iter().zip(&self.chances[edges]) {
                    next[to as usize] = next[to as usize] + mass * chance;
                }
            }
            visit(&now, reward);
            std::mem::swap(&mut now, &mut next);
            next.fill(Lanes::ZERO);
            left = total(now.iter().copied()).largest();
            if left < drained {
                break;
            }
        }
        Ok(left)
    }
}

/// The policy's course through the model.
pub struct Course {
    /// For each step, γᵗ·P(state), with the pooled state last.
    pub occupancy: Vec<f64>,
    /// For each step, γᵗ times its mean reward.
    pub rewards: Vec<f64>,
    /// The discounted mass of the episodes that had not ended when it stopped.
    pub left: f64,
}

pub fn course(workers: &Workers, shape: &Shape, counts: Counts<1>, drained: f64) -> Result<Course> {
    let (mut occupancy, mut rewards) = (Vec::new(), Vec::new());
    let left = Chain::new(shape, counts).run(workers, shape, counts.starts, drained, |masses, reward| {
        occupancy.extend(masses.iter().map(|mass| mass.0[0]));
        rewards.push(reward.0[0]);
    })?;
    Ok(Course { occupancy, rewards, left })
}

/// The policy's value in each resample. `blocks` holds them as [`super::tally`] writes them.
pub fn refit_values(workers: &Workers, shape: &Shape, blocks: Counts<TOGETHER>) -> Result<Vec<f64>> {
    let moves = blocks.moves.chunks(shape.next.len()).zip(blocks.rewards.chunks(shape.next.len()));
    let each = moves.zip(blocks.starts.chunks(shape.pooled()));
    let cost = 4 * blocks.moves.len() * shape.horizon.min(100);
    let values = workers.map(cost, each, |((moves, rewards), starts)| {
        block_values(workers, shape, Counts { moves, rewards, starts })
    })?;
    Ok(values.concat())
}

vectorised! {
fn block_values(workers: &Workers, shape: &Shape, counts: Counts<TOGETHER>) -> Result<[f64; TOGETHER]> {
    let mut value = Lanes::ZERO;
    let chain = Chain::new(shape, counts);
    chain.run(workers, shape, counts.starts, REFIT_DRAINED, #[inline(always)] |_, reward| value = value + reward)?;
    Ok(value.0)
}
}
