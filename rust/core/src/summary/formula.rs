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
    /// An upper bound on `Σψ⁴/(Σψ²)²`, for the influence values ψ.
    pub concentration: f64,
}

/// Spread below this share of the means is rounding, not variance.
const ROUNDING: f64 = 1e-14;

/// Each formula's estimate, segment by segment.
pub fn estimates(moments: &Moments, formulas: &[Formula]) -> Vec<Estimate> {
    let places: FxHashMap<_, _> = moments.shape.pairs.iter().copied().zip(0..).collect();
    let pairs: Vec<_> = formulas.iter().map(|formula| formula.find_pairs(&places)).collect();
    let in_segment =
        |sums| formulas.iter().zip(&pairs).map(move |(formula, pairs)| formula.estimate(sums, pairs));
    moments.segments().flat_map(in_segment).collect()
}

/// Two of a formula's terms, and where the sums keep their products.
struct Pair {
    terms: [usize; 2],
    place: Option<usize>,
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

    fn find_pairs(&self, places: &FxHashMap<[usize; 2], usize>) -> Vec<Pair> {
        let pair = |[j, k]: [usize; 2]| {
            let key = [self.terms[j].min(self.terms[k]), self.terms[j].max(self.terms[k])];
            Pair { terms: [j, k], place: places.get(&key).copied() }
        };
        (0..self.terms.len()).array_combinations().map(pair).collect()
    }

    /// `Σψ² = Σⱼ gⱼ² Σeⱼ² + 2 Σⱼ<ₖ gⱼgₖ Σeⱼeₖ`, for the gradient `g`.
    fn estimate(&self, sums: Segment, pairs: &[Pair]) -> Estimate {
        let (value, gradient) = self.linearise(sums);
        let (mut separate, mut peak, mut size) = (0.0, 0.0, 0.0);
        for (&term, slope) in self.terms.iter().zip(&gradient) {
            let term = &sums.terms[term];
            separate += slope * slope * term.products.ee;
            peak += slope.abs() * term.peak_influence;
            size += (slope * term.weighted.mean).abs() * term.products.dd.sqrt();
        }
        let covariance = |pair: &Pair| {
            let [j, k] = pair.terms;
            2.0 * gradient[j] * gradient[k] * pair.place.map_or(f64::NAN, |place| sums.pairs[place].ee)
        };
        let variance = separate + pairs.iter().map(covariance).sum::<f64>();
        let noise = (ROUNDING * size).powi(2).max(ROUNDING * separate);
        let variance = if variance <= noise && variance.is_finite() { 0.0 } else { variance };
        let units = sums.counts.units;
        let standard_error = (variance * units / (units - 1.0)).sqrt();
        Estimate { value, standard_error, concentration: peak * peak / variance }
    }
}
