//! The heaviest clusters with their own sums, so that their influence is known after the pass.
//!
//! A list holds distinct clusters in falling order of size. Ties go by a hash of their sums, rounded to
//! single precision, so the list depends neither on the order of the rows nor on the engine.

use std::cmp::Ordering;

use super::formula::Formula;
use super::moments::{Extremes, Segment};
use crate::record::record;
use crate::resample::mix;
use crate::scores::Units;
use crate::wide::Wide;

pub const KEPT: usize = 20;

/// Which lever ranks the clusters, and which terms are kept for each.
#[derive(PartialEq)]
pub struct HeavyList {
    pub lever: usize,
    pub terms: Vec<usize>,
}

record! {
/// One term of one cluster. An empty place has size 0.
pub struct HeavyTerm {
    /// The cluster's lever, and the number that breaks its ties.
    pub size: f64,
    pub lot: f64,
    pub value: f64,
    pub weight: f64,
}
}

impl HeavyTerm {
    fn compare(&self, other: &Self) -> Ordering {
        self.size.total_cmp(&other.size).then(self.lot.total_cmp(&other.lot))
    }
}

fn rounded(number: f64) -> f64 {
    f64::from(number as f32)
}

impl HeavyList {
    pub fn records(&self) -> usize {
        KEPT * self.terms.len()
    }

    /// Offers a block's clusters to `kept`. `terms` holds the block's units for each of the list's terms.
    pub(super) fn add_block(&self, kept: &mut [HeavyTerm], sizes: &[f64], terms: &[Units]) {
        let mut cluster = Vec::new();
        for (unit, size) in sizes.iter().map(|&size| rounded(size)).enumerate() {
            if size == 0.0 || size < kept[kept.len() - 1].size {
                continue;
            }
            let sums = terms
                .iter()
                .map(|term| (term.values[unit], Wide::new(term.weights[unit], term.exponent).value()));
            let hash =
                |hash, (value, weight)| mix(mix(hash, rounded(value).to_bits()), rounded(weight).to_bits());
            let lot = (sums.clone().fold(0, hash) >> 12) as f64;
            cluster.clear();
            cluster.extend(sums.map(|(value, weight)| HeavyTerm { size, lot, value, weight }));
            offer(kept, &cluster);
        }
    }

    pub(super) fn merge(&self, kept: &mut [HeavyTerm], other: &[HeavyTerm]) {
        for cluster in other.chunks(self.terms.len()).take_while(|cluster| cluster[0].size > 0.0) {
            offer(kept, cluster);
        }
    }

    /// The least and greatest influence for each unit of lever, among the clusters kept.
    /// The formula's terms must be the list's.
    pub fn residuals(&self, kept: &[HeavyTerm], formula: &Formula, sums: Segment) -> Extremes {
        let (_, gradient) = formula.linearise(sums);
        let residual = |cluster: &[HeavyTerm]| {
            let influences = itertools::izip!(cluster, &self.terms, &gradient).map(|(unit, &term, slope)| {
                let whole = sums.terms[term].weighted;
                slope * unit.weight * whole.scale(0.0) * (unit.value - whole.mean)
            });
            influences.sum::<f64>() / cluster[0].size
        };
        let clusters = kept.chunks(self.terms.len()).take_while(|cluster| cluster[0].size > 0.0);
        let points = clusters.map(residual).map(|point| Extremes { least: point, greatest: point });
        points.fold(Extremes::default(), Extremes::hull)
    }
}

fn offer(kept: &mut [HeavyTerm], cluster: &[HeavyTerm]) {
    let width = cluster.len();
    if cluster[0].compare(&kept[kept.len() - 1]).is_le() {
        return;
    }
    let place = width * kept.chunks(width).take_while(|other| other[0].compare(&cluster[0]).is_gt()).count();
    if kept[place].compare(&cluster[0]).is_ne() {
        kept.copy_within(place..kept.len() - width, place + width);
        kept[place..][..width].copy_from_slice(cluster);
    }
}
