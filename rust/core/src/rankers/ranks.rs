//! An item's chances of the first ranks, exactly. With shares w that sum to 1, and a and b other items:
//!
//! P(first) = wᵢ,  P(second) = wᵢ·Σₐ oₐ,  P(third) = wᵢ·Σ_{a<b} (oₐw_b + o_b wₐ)/(1 − wₐ − w_b),
//!
//! where oₐ = wₐ/(1 − wₐ).

use std::array::from_fn;

use fearless_simd::prelude::*;

use super::blocks::{Block, LANES, all, exp, greatest};
use super::conditional::goes_before;
use super::tile::Tile;

pub const SHORT: usize = 3;
/// Past this, the pairs cost more than the integral in `race`.
const MOST_CANDIDATES: usize = 1024;
/// The differences above stay accurate if each slot has a candidate with this much of the best one's weight.
const LEAST_WEIGHT: f64 = 1e-4;

/// For each slot's item: its chance of each rank that is a slot, and then of any later rank.
pub struct Ranks<S: Simd> {
    pub slots: usize,
    chances: Vec<Block<S>>,
}

impl<S: Simd> Ranks<S> {
    pub fn new() -> Self {
        Self { slots: 0, chances: Vec::new() }
    }

    #[inline(always)]
    pub fn reset(&mut self, simd: S, slots: usize) {
        self.slots = slots;
        self.chances.clear();
        self.chances.resize(slots * (slots + 1), all(simd, 0.0));
    }

    #[inline(always)]
    pub fn of(&mut self, item: usize) -> &mut [Block<S>] {
        &mut self.chances[item * (self.slots + 1)..][..=self.slots]
    }
}

#[inline(always)]
pub fn greedy_ranks<S: Simd>(tile: &Tile<S>, ranks: &mut Ranks<S>) {
    let simd = tile.simd;
    let last = ranks.slots as f64;
    for (item, (&score, &place)) in tile.shown.iter().zip(&tile.places).enumerate() {
        let mut rank = all(simd, 0.0);
        for (other_place, &other) in tile.unshown.iter().enumerate() {
            rank = goes_before(other, all(simd, other_place as f64), score, place).select(rank + 1.0, rank);
        }
        for (&other_place, &other) in tile.places.iter().zip(&tile.shown) {
            rank = goes_before(other, other_place, score, place).select(rank + 1.0, rank);
        }
        for (possible, chance) in ranks.of(item).iter_mut().enumerate() {
            *chance = rank.min(last).simd_eq(possible as f64).select(all(simd, 1.0), all(simd, 0.0));
        }
    }
}

/// One candidate's w and o.
#[derive(Clone, Copy)]
pub struct Candidate<S: Simd> {
    share: Block<S>,
    odds: Block<S>,
}

impl<S: Simd> Candidate<S> {
    /// The sum in P(third), over its pairs with the others.
    #[inline(always)]
    fn paired_with(&self, others: &[Self]) -> Block<S> {
        let mut sum = all(self.share.simd, 0.0);
        for other in others {
            sum += (self.odds * other.share + other.odds * self.share) / (1.0 - self.share - other.share);
        }
        sum
    }
}

/// Says which lanes it has done: not those whose sums would be long or inaccurate.
#[inline(always)]
pub fn summed_ranks<S: Simd>(
    tile: &Tile<S>,
    temperature: f64,
    candidates: &mut Vec<Candidate<S>>,
    ranks: &mut Ranks<S>,
) -> [bool; LANES] {
    let slots = ranks.slots;
    if slots > SHORT || (slots == SHORT && tile.unshown.len() > MOST_CANDIDATES) {
        return [false; LANES];
    }
    let zero = all(tile.simd, 0.0);
    let sizeable = weigh(tile, temperature, candidates);
    // Kept apart, a shown item can be left out of a sum with no difference taken.
    let (shown, unshown) = candidates.split_at(SHORT);
    let mut odds = zero;
    for candidate in unshown {
        odds += candidate.odds;
    }
    let mut among_unshown = zero;
    let mut with_unshown = [zero; SHORT];
    if slots == SHORT {
        for (place, candidate) in unshown.iter().enumerate() {
            among_unshown += candidate.paired_with(&unshown[place + 1..]);
        }
        for (sum, candidate) in with_unshown.iter_mut().zip(shown) {
            *sum = candidate.paired_with(unshown);
        }
    }

    let own_slots = Block::from_fn(tile.simd, |lane| f64::from(tile.slots[lane] as u32));
    for item in 0..slots {
        let [a, b] = [(item + 1) % SHORT, (item + 2) % SHORT];
        let second = odds + shown[a].odds + shown[b].odds;
        let third = among_unshown + with_unshown[a] + with_unshown[b] + shown[a].paired_with(&shown[b..=b]);
        let factors = [zero + 1.0, second, third];
        let out = ranks.of(item);
        let mut later = zero + 1.0;
        for rank in 0..slots {
            out[rank] = own_slots.simd_gt(rank as f64).select(shown[item].share * factors[rank], zero);
            later -= out[rank];
        }
        out[slots] = later.max(0.0);
    }
    from_fn(|lane| sizeable[lane] >= own_slots[lane])
}

/// Lists `SHORT` shown candidates, and then the others. Returns how many have at least `LEAST_WEIGHT`.
#[inline(always)]
fn weigh<S: Simd>(tile: &Tile<S>, temperature: f64, candidates: &mut Vec<Candidate<S>>) -> Block<S> {
    let zero = all(tile.simd, 0.0);
    let best = greatest(tile.simd, &tile.shown).max(greatest(tile.simd, &tile.unshown));
    candidates.clear();
    candidates.resize(SHORT + tile.unshown.len(), Candidate { share: zero, odds: zero });
    let (shown, unshown) = candidates.split_at_mut(SHORT);
    let mut total = zero;
    let mut sizeable = zero;
    for (candidates, scores) in [(shown, &tile.shown), (unshown, &tile.unshown)] {
        for (candidate, &score) in candidates.iter_mut().zip(scores) {
            let weight = exp((score - best) * (1.0 / temperature));
            candidate.share = weight;
            total += weight;
            sizeable = weight.simd_ge(LEAST_WEIGHT).select(sizeable + 1.0, sizeable);
        }
    }
    let scale = 1.0 / total;
    for candidate in candidates {
        candidate.share *= scale;
        candidate.odds = candidate.share / (1.0 - candidate.share);
    }
    sizeable
}
