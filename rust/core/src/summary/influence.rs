//! The second pass: exact power sums of each estimate's influence values.

use super::formula::Formula;
use super::moments::Moments;
use crate::Result;
use crate::lanes::{self, Lanes};
use crate::record::record;
use crate::scores::{self, Batch, Block, Plan};
use crate::workers::Workers;

record! {
/// `Σψ²`, `Σψ³` and `Σψ⁴`.
pub struct PowerSums {
    pub squares: f64,
    pub cubes: f64,
    pub fourths: f64,
}
}

impl PowerSums {
    pub fn add(&mut self, other: Self) {
        self.squares += other.squares;
        self.cubes += other.cubes;
        self.fourths += other.fourths;
    }
}

/// By segment and formula. `whole` describes each segment in the whole log.
pub fn power_sums(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    formulas: &[Formula],
    whole: &Moments,
) -> Result<Vec<PowerSums>> {
    let gradients_in = |sums| formulas.iter().map(move |formula| formula.linearise(sums).1);
    let gradients: Vec<_> = whole.segments().flat_map(gradients_in).collect();
    let empty = || vec![PowerSums::default(); gradients.len()];
    let add = |(sums, influence): &mut (Vec<PowerSums>, Vec<f64>), block: &Block| {
        for (place, formula) in (block.segment * formulas.len()..).zip(formulas) {
            influence.clear();
            influence.resize(block.units(), 0.0);
            for (&term, slope) in formula.terms.iter().zip(&gradients[place]) {
                let units = block.term(term);
                let weighted = whole.terms[block.segment][term].weighted;
                let scale = slope * weighted.scale(units.exponent);
                for ((total, x), w) in influence.iter_mut().zip(units.values).zip(units.weights) {
                    *total += scale * w * (x - weighted.mean);
                }
            }
            sums[place].add(powers(influence));
        }
    };
    let mut all = empty();
    let merge = |(sums, _): (Vec<_>, _)| all.iter_mut().zip(sums).for_each(|(all, part)| all.add(part));
    scores::fold(workers, plan, batch, || (empty(), Vec::new()), add, merge)?;
    Ok(all)
}

crate::vectorised! {
pub fn powers(values: &[f64]) -> PowerSums {
    let [squares, cubes, fourths] = lanes::fold([values], [0.0], [Lanes::ZERO; 3], #[inline(always)] |[two, three, four], [x]| {
        let square = x * x;
        [two + square, three + square * x, four + square * square]
    });
    PowerSums { squares: squares.sum(), cubes: cubes.sum(), fourths: fourths.sum() }
}
}
