//! Adding one block of units to the moments.

use super::cubes::{Cubes, cross_cubes, own_cubes, square_times, times_square};
use super::levers::LeverSums;
use super::moments::{Counts, Extremes, Moments, Segment, Shape};
use super::outliers::{self, RANKS};
use super::products::{Move, Products, TermMoments, cross_products};
use crate::scores::Block;

/// One block's sums. Their memory is used again for the next block.
#[derive(Default)]
pub(super) struct BlockSums {
    terms: Vec<TermMoments>,
    pairs: Vec<Products>,
    triples: Vec<Cubes>,
    extremes: Vec<Extremes>,
    levers: Vec<LeverSums>,
    /// For each lever, each cluster's size.
    cluster_sizes: Vec<Vec<f64>>,
    weighted_levers: Vec<f64>,
    moves: Vec<[Move; 2]>,
}

impl BlockSums {
    pub fn add(&mut self, shape: &Shape, block: &Block, moments: &mut Moments) {
        self.extremes.clear();
        self.extremes.extend(shape.extremes.iter().map(|&node| Extremes::of(block.values(node))));
        self.find_products(shape, block);
        self.find_levers(shape, block);

        let sums = Segment {
            counts: Counts { units: block.units() as f64, rows: block.rows() as f64 },
            terms: &self.terms,
            pairs: &self.pairs,
            triples: &self.triples,
            extremes: &self.extremes,
            levers: &self.levers,
        };
        let segment = block.segment;
        moments.add_sums(segment, sums, &mut self.moves);
        moments.add_tails(segment, |tail| block.values(shape.tails[tail]));
        for (ranks, &place) in moments.outliers[segment].chunks_mut(RANKS).zip(&shape.outliers) {
            outliers::add_values(ranks, block.values(shape.extremes[place]), self.extremes[place]);
        }
        for (list, places) in shape.heavy_places() {
            let terms: Vec<_> = list.terms.iter().map(|&term| block.term(term)).collect();
            list.add_block(&mut moments.heaviest[segment][places], &self.cluster_sizes[list.lever], &terms);
        }
    }

    fn find_products(&mut self, shape: &Shape, block: &Block) {
        self.terms.clear();
        for term in 0..shape.terms {
            block.prefetch.step();
            self.terms.push(TermMoments::of(block.term(term)));
        }
        let factor = |term: usize| (block.term(term), self.terms[term].weighted);
        self.pairs.clear();
        self.pairs.extend(shape.pairs.iter().map(|&[j, k]| cross_products(factor(j), factor(k))));
        self.triples.clear();
        self.triples.extend(shape.triples.iter().map(|&[j, k, l]| match (j == k, k == l) {
            (true, true) => own_cubes(factor(j)),
            (true, false) => square_times(factor(j), factor(l)),
            (false, true) => times_square(factor(j), factor(l)),
            (false, false) => cross_cubes(factor(j), factor(k), factor(l)),
        }));
    }

    fn find_levers(&mut self, shape: &Shape, block: &Block) {
        self.levers.clear();
        self.cluster_sizes.resize(shape.levers.len(), Vec::new());
        for (&node, sizes) in shape.levers.iter().zip(&mut self.cluster_sizes) {
            let mut levers = block.values(node);
            if let Some(sample_weights) = block.sample_weights() {
                self.weighted_levers.clear();
                self.weighted_levers
                    .extend(levers.iter().zip(sample_weights).map(|(lever, weight)| lever * weight));
                levers = &self.weighted_levers;
            }
            sizes.clear();
            sizes.extend(
                block.cluster_spans().map(|span| levers[span].iter().map(|lever| lever.abs()).sum::<f64>()),
            );
            self.levers.push(LeverSums::of(levers, sizes));
        }
    }
}
