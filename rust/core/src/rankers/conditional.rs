//! The chance of an item, given those above it:
//!
//! p(i | above) = (1 − ε)·wᵢ / Σ_left w + ε / (number left).

use fearless_simd::mask64x8;
use fearless_simd::prelude::*;

use super::Ranker;
use super::blocks::{Block, all, exp, greatest};
use super::tile::{GONE, Tile};

/// By slot. From an item that is shown a second time on, the chances are 0.
#[inline(always)]
pub fn of_tile<S: Simd>(ranker: Ranker, tile: &Tile<S>, chances: &mut Vec<Block<S>>) {
    let zero = all(tile.simd, 0.0);
    chances.resize(tile.shown.len(), zero);
    match ranker.temperature {
        Some(temperature) => softmax_shares(tile, temperature, chances),
        None => greedy_shares(tile, chances),
    }
    let mut left = tile.candidates;
    for (chances, scores) in chances.iter_mut().zip(&tile.shown) {
        left = scores.simd_gt(GONE).select(left, zero);
        let explored = (1.0 - ranker.epsilon) * *chances + ranker.epsilon / left;
        *chances = left.simd_gt(0.0).select(explored, zero);
        left -= 1.0;
    }
}

/// Adds the weights up from the last slot, each time on the scale of the best so far. So no score is too
/// large, and no difference can cancel.
#[inline(always)]
fn softmax_shares<S: Simd>(tile: &Tile<S>, temperature: f64, shares: &mut [Block<S>]) {
    let scale = 1.0 / temperature;
    let one = all(tile.simd, 1.0);
    let mut best = greatest(tile.simd, &tile.unshown);
    let mut total = all(tile.simd, 0.0);
    for &scores in &tile.unshown {
        total += exp((scores - best) * scale);
    }
    for (shares, &scores) in shares.iter_mut().zip(&tile.shown).rev() {
        let leads = scores.simd_gt(best);
        let lesser = exp((scores - best).abs() * -scale);
        let weight = leads.select(one, lesser);
        total = total * leads.select(lesser, one) + weight;
        best = best.max(scores);
        *shares = weight / total;
    }
}

#[inline(always)]
fn greedy_shares<S: Simd>(tile: &Tile<S>, shares: &mut [Block<S>]) {
    let simd = tile.simd;
    let mut best = greatest(simd, &tile.unshown);
    let mut best_place = all(simd, f64::INFINITY);
    for (place, scores) in tile.unshown.iter().enumerate().rev() {
        best_place = scores.simd_eq(best).select(all(simd, place as f64), best_place);
    }
    for ((shares, &scores), &places) in shares.iter_mut().zip(&tile.shown).zip(&tile.places).rev() {
        let leads = goes_before(scores, places, best, best_place);
        best = best.max(scores);
        best_place = leads.select(places, best_place);
        *shares = leads.select(all(simd, 1.0), all(simd, 0.0));
    }
}

/// A greedy ranker's order.
#[inline(always)]
pub fn goes_before<S: Simd>(
    score: Block<S>,
    place: Block<S>,
    other: Block<S>,
    other_place: Block<S>,
) -> mask64x8<S> {
    score.simd_gt(other) | (score.simd_eq(other) & place.simd_lt(other_place))
}

/// Every candidate's chance, from one list of scores.
pub fn next_chances(ranker: Ranker, scores: &[f64], out: &mut [f64]) {
    let best = scores.iter().copied().fold(f64::MIN, f64::max);
    if let Some(temperature) = ranker.temperature {
        out.iter_mut().zip(scores).for_each(|(out, score)| *out = ((score - best) / temperature).exp());
    } else {
        let first = scores.iter().position(|&score| score == best);
        out.iter_mut().enumerate().for_each(|(place, out)| *out = f64::from(Some(place) == first));
    }
    let greed = (1.0 - ranker.epsilon) / out.iter().sum::<f64>();
    let uniform = ranker.epsilon / scores.iter().filter(|&&score| score > GONE).count() as f64;
    for (out, &score) in out.iter_mut().zip(scores) {
        *out = if score > GONE { greed * *out + uniform } else { 0.0 };
    }
}
