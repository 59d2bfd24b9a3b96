//! The count model of an environment with finitely many states.
//!
//! A *pair* is a state with an action that was logged there, and a *move* is a pair with what followed.
//! An action that a state never shows stands for the state's logged mix of actions. A state that was
//! never acted in, or a pair whose outcome was never seen, leads to the *pooled* state, which behaves as
//! a row drawn from the whole log.

pub mod chain;
pub mod simulate;
pub mod tally;
pub mod values;

use std::array::from_fn;
use std::ops::Range;

use crate::group::offsets;
use crate::lanes::Lanes;

/// The `next` of a move that ended its episode.
pub const ENDED: u32 = u32::MAX;
/// The `next` of a move whose outcome the log does not show. Only its reward counts.
pub const UNKNOWN: u32 = u32::MAX - 1;

/// What all fits of one model share. Pairs are in order of state, and moves in order of pair.
pub struct Shape<'a> {
    pair_offsets: Vec<usize>,
    move_offsets: Vec<usize>,
    next: &'a [u32],
    /// The policy's probability of each pair. `None` follows the logged mix.
    policy: Option<&'a [f64]>,
    discount: f64,
    horizon: usize,
}

/// What `N` fits counted.
#[derive(Clone, Copy)]
pub struct Counts<'a, const N: usize> {
    pub moves: &'a [[f64; N]],
    /// Each move's total reward.
    pub rewards: &'a [[f64; N]],
    /// The episodes that start in each state.
    pub starts: &'a [[f64; N]],
}

/// One pair's counts, and how often the policy takes it.
struct Pair<const N: usize> {
    moves: Range<usize>,
    rows: Lanes<N>,
    /// Those of its rows whose outcome is known.
    followed: Lanes<N>,
    reward: Lanes<N>,
    share: Lanes<N>,
}

#[inline(always)]
fn ratio<const N: usize>(above: Lanes<N>, below: Lanes<N>) -> Lanes<N> {
    Lanes(from_fn(|lane| if below.0[lane] > 0.0 { above.0[lane] / below.0[lane] } else { 0.0 }))
}

#[inline(always)]
fn is_zero<const N: usize>(counts: Lanes<N>) -> Lanes<N> {
    Lanes(counts.0.map(|count| if count > 0.0 { 0.0 } else { 1.0 }))
}

#[inline(always)]
fn total<const N: usize>(terms: impl Iterator<Item = Lanes<N>>) -> Lanes<N> {
    terms.fold(Lanes::ZERO, |sum, term| sum + term)
}

impl<'a> Shape<'a> {
    pub fn new(
        states: usize,
        state_of_pairs: &[u32],
        pair_of_moves: &[u32],
        next: &'a [u32],
        policy: Option<&'a [f64]>,
        discount: f64,
        horizon: usize,
    ) -> Self {
        let pair_offsets = offsets(state_of_pairs.iter().map(|&state| state as usize), states);
        let move_offsets = offsets(pair_of_moves.iter().map(|&pair| pair as usize), state_of_pairs.len());
        Self { pair_offsets, move_offsets, next, policy, discount, horizon }
    }

    /// The pooled state comes after all the others.
    pub fn pooled(&self) -> usize {
        self.pair_offsets.len() - 1
    }

    /// The pairs of a state, or all of them for the pooled one.
    fn pairs_of(&self, state: usize) -> Range<usize> {
        if state == self.pooled() {
            return 0..self.pair_offsets[state];
        }
        self.pair_offsets[state]..self.pair_offsets[state + 1]
    }

    /// Replaces `pairs` with the state's, and returns its number of rows.
    ///
    /// share(a) = π(a) + (1 − Σ π(seen actions)) · rows(a) / rows, for each action a that was seen.
    #[inline(always)]
    fn read<const N: usize>(&self, counts: Counts<N>, state: usize, pairs: &mut Vec<Pair<N>>) -> Lanes<N> {
        let policy = self.policy.filter(|_| state != self.pooled());
        pairs.clear();
        for pair in self.pairs_of(state) {
            let moves = self.move_offsets[pair]..self.move_offsets[pair + 1];
            let (mut rows, mut followed, mut earned) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
            for at in moves.clone() {
                rows = rows + Lanes(counts.moves[at]);
                earned = earned + Lanes(counts.rewards[at]);
                if self.next[at] != UNKNOWN {
                    followed = followed + Lanes(counts.moves[at]);
                }
            }
            let probability = Lanes::splat(policy.map_or(0.0, |policy| policy[pair]));
            let share = probability - probability * is_zero(rows);
            pairs.push(Pair { moves, rows, followed, reward: ratio(earned, rows), share });
        }
        let rows = total(pairs.iter().map(|pair| pair.rows));
        let unseen = Lanes::splat(1.0) - total(pairs.iter().map(|pair| pair.share));
        let per_row = ratio(unseen, rows);
        for pair in pairs {
            pair.share = pair.share + per_row * pair.rows;
        }
        rows
    }
}
