//! Each shown item's chance of each slot, whatever the other slots hold.
//!
//! A Plackett-Luce ranker could draw its whole order first, and then fill each slot with the first item left
//! or, with probability ε, a uniform one. So an item's chances follow from those of its rank in that order.

use fearless_simd::prelude::*;

use super::Ranker;
use super::blocks::{Block, LANES, all};
use super::race::race_ranks;
use super::ranks::{Candidate, Ranks, greedy_ranks, summed_ranks};
use super::tile::{GONE, Tile};

/// Room to work in, and the last tile's result. An item is known by the highest slot that shows it.
pub struct Marginals<S: Simd> {
    ranks: Ranks<S>,
    /// For each item, its chance of each slot.
    chances: Vec<Block<S>>,
    candidates: Vec<Candidate<S>>,
}

impl<S: Simd> Marginals<S> {
    pub fn new() -> Self {
        Self { ranks: Ranks::new(), chances: Vec::new(), candidates: Vec::new() }
    }

    #[inline(always)]
    pub fn find(&mut self, ranker: Ranker, tile: &Tile<S>) {
        let slots = tile.shown.len();
        self.ranks.reset(tile.simd, slots);
        match ranker.temperature {
            None => greedy_ranks(tile, &mut self.ranks),
            Some(temperature) => {
                let is_done = summed_ranks(tile, temperature, &mut self.candidates, &mut self.ranks);
                for lane in (0..LANES).filter(|&lane| !is_done[lane]) {
                    self.race(tile, temperature, lane);
                }
            }
        }
        self.chances.resize(slots * slots, all(tile.simd, 0.0));
        for (item, out) in self.chances.chunks_exact_mut(slots).enumerate() {
            explore(ranker.epsilon, tile.candidates, self.ranks.of(item), out);
        }
    }

    #[inline(always)]
    pub fn of(&self, item: usize, slot: usize) -> &Block<S> {
        &self.chances[item * self.ranks.slots + slot]
    }

    fn race(&mut self, tile: &Tile<S>, temperature: f64, lane: usize) {
        let items: Vec<_> = (0..tile.slots[lane]).filter(|&slot| tile.shown[slot][lane] > GONE).collect();
        let shown_first = tile.shown.iter().chain(&tile.unshown).map(|scores| scores[lane]);
        let scores: Vec<_> = shown_first.filter(|&score| score > GONE).collect();
        let reached = tile.slots[lane].min(scores.len());
        let raced = race_ranks(tile.simd, &scores, temperature, items.len(), reached);
        for (&item, raced) in items.iter().zip(raced.chunks_exact(reached + 1)) {
            let (later, ranks) = self.ranks.of(item).split_last_mut().expect("there is a slot");
            for (rank, chances) in ranks.iter_mut().enumerate() {
                chances[lane] = if rank < reached { raced[rank] } else { 0.0 };
            }
            later[lane] = raced[reached];
        }
    }
}

/// Follows an item through the slots. `ahead[a]` is the chance that it is left, with `a` items before it.
///
/// The last entry lumps those with too many before them to reach the front in time.
#[inline(always)]
fn explore<S: Simd>(epsilon: f64, candidates: Block<S>, ahead: &mut [Block<S>], out: &mut [Block<S>]) {
    let zero = all(candidates.simd, 0.0);
    let mut lump = ahead.len() - 1;
    let mut left = candidates;
    for out in out {
        let uniform = left.simd_gt(0.0).select(epsilon / left, zero);
        let mut is_left = zero;
        for &chances in &ahead[..=lump] {
            is_left += chances;
        }
        *out = (1.0 - epsilon) * ahead[0] + uniform * is_left;
        for count in 0..lump {
            let before = count as f64;
            let stays = uniform * (left - 1.0 - before);
            let advances =
                if count + 1 < lump { 1.0 - epsilon + uniform * (before + 1.0) } else { 1.0 - uniform };
            ahead[count] = ahead[count] * stays + ahead[count + 1] * advances;
        }
        lump -= 1;
        left -= 1.0;
    }
}
