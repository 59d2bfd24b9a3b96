//! The second pass: exact power sums of each estimate's influence values.

use super::formula::Formula;
use super::moments::Moments;
use crate::Result;
use crate::scores::{self, Batch, Block, Plan};
use crate::workers::Workers;

/// `Σψ²`, `Σψ³` and `Σψ⁴` by segment and formula. `whole` describes each segment in the whole log.
pub fn power_sums(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    formulas: &[&Formula],
    whole: &[Moments],
) -> Result<Vec<[f64; 3]>> {
    let gradients: Vec<_> =
        whole.iter().flat_map(|moments| formulas.iter().map(|f| f.linearise(moments).1)).collect();
    let empty = || vec![[0.0; 3]; gradients.len()];
    let add = |(sums, influence): &mut (Vec<[f64; 3]>, Vec<f64>), block: &Block| {
        for (cell, formula) in (block.segment * formulas.len()..).zip(formulas) {
            influence.clear();
            influence.resize(block.units(), 0.0);
            for (&term, slope) in formula.terms.iter().zip(&gradients[cell]) {
                let (units, weighted) = (block.term(term), whole[block.segment].terms[term].weighted);
                let scale = slope * weighted.scale(units.exponent);
                for ((total, x), w) in influence.iter_mut().zip(units.values).zip(units.weights) {
                    *total += scale * w * (x - weighted.mean);
                }
            }
            accumulate(&mut sums[cell], powers(influence));
        }
    };
    let mut all = empty();
    let merge =
        |(sums, _): (Vec<[f64; 3]>, _)| all.iter_mut().zip(sums).for_each(|(all, own)| accumulate(all, own));
    scores::fold(workers, plan, batch, || (empty(), Vec::new()), add, merge)?;
    Ok(all)
}

fn accumulate(total: &mut [f64; 3], part: [f64; 3]) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
}

crate::vectorised! {
/// `Σx²`, `Σx³` and `Σx⁴`.
pub fn powers(values: &[f64]) -> [f64; 3] {
    use crate::lanes::{Lanes, fold};
    let sums = fold([values], [0.0], [Lanes::ZERO; 3], #[inline(always)] |[two, three, four], [x]| {
        let square = x * x;
        [two + square, three + square * x, four + square * square]
    });
    sums.map(Lanes::sum)
}
}
