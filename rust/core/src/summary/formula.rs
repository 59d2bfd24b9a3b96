//! An estimate as a smooth function of weighted means, with its delta-method standard error.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::moments::{Moments, Segment};
use crate::scores::{Binary, Instruction, Op, Unary};
use crate::{Error, Result};

#[derive(Clone, Copy)]
enum Step {
    /// The mean of the formula's n-th term.
    Mean(usize),
    Units,
    Constant(f64),
    Binary(Binary, usize, usize),
    Unary(Unary, usize),
}

pub struct Formula {
    /// The plan's terms that it uses.
    pub terms: Vec<usize>,
    /// The last step is the result.
    steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    /// NaN unless the pass kept the covariances of the formula's terms.
    pub standard_error: f64,
    /// `Σψ³/(Σψ²)^1.5` for the influence values ψ. NaN unless the pass kept the terms' third co-moments.
    pub skew: f64,
}

/// Spread below this share of the means is rounding, not variance.
const ROUNDING: f64 = 1e-14;

/// Each formula's estimate, segment by segment.
pub fn estimates(moments: &Moments, formulas: &[Formula]) -> Vec<Estimate> {
    let pairs = places(&moments.shape.pairs);
    let triples = places(&moments.shape.triples);
    let needs = |formula: &Formula| (formula.products(&pairs), formula.products(&triples));
    let needed: Vec<_> = formulas.iter().map(needs).collect();
    let in_segment = |sums| {
        formulas
            .iter()
            .zip(&needed)
            .map(move |(formula, (pairs, triples))| formula.estimate(sums, pairs, triples))
    };
    moments.segments().flat_map(in_segment).collect()
}

fn places<const N: usize>(kept: &[[usize; N]]) -> FxHashMap<[usize; N], usize> {
    kept.iter().copied().zip(0..).collect()
}

/// Some of a formula's terms, and where the sums keep their co-moments.
struct Product<const N: usize> {
    terms: [usize; N],
    place: usize,
}

impl Formula {
    /// The operand of a `mean` is one of the plan's terms. Other operands are earlier instructions.
    pub fn new(instructions: &[Instruction]) -> Result<Self> {
        let means = instructions.iter().filter(|instruction| instruction.name == "mean");
        let terms: Vec<_> = means.map(|mean| mean.operand(0)).unique().collect();
        let step = |instruction: &Instruction| match instruction.name {
            "mean" => {
                Ok(Step::Mean(terms.iter().take_while(|&&term| term != instruction.operand(0)).count()))
            }
            "units" => Ok(Step::Units),
            name => match Op::new(instruction)? {
                Op::Constant(number) => Ok(Step::Constant(number)),
                Op::Binary(op, a, b) => Ok(Step::Binary(op, a, b)),
                Op::Unary(op, a) => Ok(Step::Unary(op, a)),
                _ => Err(Error::Invalid(format!("{name:?} is no operation on means"))),
            },
        };
        Ok(Self { steps: instructions.iter().map(step).collect::<Result<_>>()?, terms })
    }

    /// `mean` maps a term of the plan to its mean. `tape` is left holding each step's value.
    pub fn value(&self, mean: impl Fn(usize) -> f64, units: f64, tape: &mut Vec<f64>) -> f64 {
        tape.clear();
        for &step in &self.steps {
            tape.push(match step {
                Step::Mean(term) => mean(self.terms[term]),
                Step::Units => units,
                Step::Constant(value) => value,
                Step::Binary(op, a, b) => op.apply(tape[a], tape[b]),
                Step::Unary(op, a) => op.apply(tape[a]),
            });
        }
        tape.last().copied().unwrap_or(f64::NAN)
    }

    /// The value, and its derivative in each term's mean.
    pub fn linearise(&self, sums: Segment) -> (f64, Vec<f64>) {
        let mut tape = Vec::with_capacity(self.steps.len());
        let value = self.value(|term| sums.terms[term].weighted.value(), sums.counts.units, &mut tape);
        let mut gradient = vec![0.0; self.terms.len()];
        let mut adjoints = vec![0.0; tape.len()];
        adjoints[tape.len() - 1] = 1.0;
        for (index, &step) in self.steps.iter().enumerate().rev() {
            let adjoint = adjoints[index];
            match step {
                _ if adjoint == 0.0 => {}
                Step::Mean(term) => gradient[term] += adjoint,
                Step::Binary(op, a, b) => {
                    let slopes = op.slopes(tape[a], tape[b]);
                    adjoints[a] += adjoint * slopes[0];
                    adjoints[b] += adjoint * slopes[1];
                }
                Step::Unary(op, a) => adjoints[a] += adjoint * op.slopes(tape[a])[0],
                Step::Units | Step::Constant(_) => {}
            }
        }
        (value, gradient)
    }

    /// Those of the `kept` co-moments that involve only this formula's terms.
    fn products<const N: usize>(&self, kept: &FxHashMap<[usize; N], usize>) -> Vec<Product<N>> {
        let local: FxHashMap<_, _> = self.terms.iter().copied().zip(0..).collect();
        let is_ours = |terms: &[usize; N]| terms.iter().all(|term| local.contains_key(term));
        let ours = kept.iter().filter(|(terms, _)| is_ours(terms));
        let products = ours.map(|(terms, &place)| Product { terms: terms.map(|term| local[&term]), place });
        products.sorted_by_key(|product| product.terms).collect()
    }

    /// A unit's influence is `ψ = Σⱼ gⱼeⱼ`, for the gradient `g`. Its powers expand into the co-moments.
    fn estimate(&self, sums: Segment, pairs: &[Product<2>], triples: &[Product<3>]) -> Estimate {
        let (value, gradient) = self.linearise(sums);
        let count = self.terms.len();
        let (mut separate, mut size) = (0.0, 0.0);
        for (&term, slope) in self.terms.iter().zip(&gradient) {
            let term = &sums.terms[term];
            separate += slope * slope * term.products.ee;
            size += (slope * term.weighted.mean).abs() * term.products.dd.sqrt();
        }
        let covariance =
            |&Product { terms: [j, k], place }| 2.0 * gradient[j] * gradient[k] * sums.pairs[place].ee;
        let has_all_pairs = 2 * pairs.len() + count == count * count;
        let squares =
            if has_all_pairs { separate + pairs.iter().map(covariance).sum::<f64>() } else { f64::NAN };
        let noise = (ROUNDING * size).powi(2).max(ROUNDING * separate);
        let squares = if squares <= noise && squares.is_finite() { 0.0 } else { squares };

        let cube = |&Product { terms: [j, k, l], place }| {
            // The terms are in the plan's order, so equal ones stand together.
            let orders = [1.0, 3.0, 6.0][usize::from(j != k) + usize::from(k != l)];
            orders * gradient[j] * gradient[k] * gradient[l] * sums.triples[place].eee
        };
        let has_all_triples = 6 * triples.len() == count * (count + 1) * (count + 2);
        let cubes = if has_all_triples { triples.iter().map(cube).sum() } else { f64::NAN };

        let units = sums.counts.units;
        Estimate {
            value,
            standard_error: (squares * units / (units - 1.0)).sqrt(),
            skew: cubes / squares.powf(1.5),
        }
    }
}
