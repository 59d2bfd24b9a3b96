//! The few least and greatest values of a node, by rank.

use super::moments::Extremes;

pub const RANKS: usize = 5;

/// Adds values whose own extremes are `span`. A rank that no value has reached holds [`Extremes::NONE`].
pub(super) fn add_values(ranks: &mut [Extremes], values: &[f64], span: Extremes) {
    let inner = ranks[RANKS - 1];
    if span.least < inner.least || span.greatest > inner.greatest {
        values.iter().for_each(|&value| insert(ranks, Extremes { least: value, greatest: value }));
    }
}

pub(super) fn merge(ranks: &mut [Extremes], other: &[Extremes]) {
    other.iter().for_each(|&ends| insert(ranks, ends));
}

/// Each rank keeps the more extreme on each side, and hands the other on.
#[inline]
fn insert(ranks: &mut [Extremes], mut ends: Extremes) {
    let inner = ranks[RANKS - 1];
    if ends.least >= inner.least && ends.greatest <= inner.greatest {
        return;
    }
    for rank in ranks {
        let handed_on =
            Extremes { least: rank.least.max(ends.least), greatest: rank.greatest.min(ends.greatest) };
        *rank = rank.hull(ends);
        ends = handed_on;
    }
}
