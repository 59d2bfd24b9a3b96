//! An estimate as a smooth function of weighted means, with its delta-method standard error.

use super::moments::Moments;
use crate::scores::{Binary, Unary};

#[derive(Clone, Copy)]
pub enum Step {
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
    /// For each pair of them `(j, k)`, `j < k`, in order: its place among the shape's pairs.
    /// Empty if no standard error is needed.
    pub pairs: Vec<usize>,
    /// The last step is the result.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    pub standard_error: f64,
    /// An upper bound on `Σψ⁴/(Σψ²)²`, for the influence values ψ.
    pub concentration: f64,
}

/// Spread below this share of the means is rounding, not variance.
const ROUNDING: f64 = 1e-14;

impl Formula {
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
    pub fn linearise(&self, moments: &Moments) -> (f64, Vec<f64>) {
        let mut tape = Vec::with_capacity(self.steps.len());
        let value = self.value(|term| moments.terms[term].weighted.value(), moments.units, &mut tape);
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

    pub fn estimate(&self, moments: &Moments) -> Estimate {
        let (value, gradient) = self.linearise(moments);
        let (mut separate, mut shared, mut peak, mut size) = (0.0, 0.0, 0.0, 0.0);
        let mut pairs = self.pairs.iter();
        for (j, (&term, slope)) in self.terms.iter().zip(&gradient).enumerate() {
            let term = &moments.terms[term];
            separate += slope * slope * term.own.ee;
            peak += slope.abs() * term.peak_influence;
            size += (slope * term.weighted.mean).abs() * term.own.dd.sqrt();
            for (other, &pair) in gradient[j + 1..].iter().zip(&mut pairs) {
                shared += 2.0 * slope * other * moments.pairs[pair].ee;
            }
        }
        let variance = separate + shared;
        let noise = (ROUNDING * size).powi(2).max(ROUNDING * separate);
        let variance = if variance <= noise && variance.is_finite() { 0.0 } else { variance };
        let standard_error = (variance * moments.units / (moments.units - 1.0)).sqrt();
        Estimate { value, standard_error, concentration: peak * peak / variance }
    }
}

impl Estimate {
    /// `errors` standard errors to each side. One unit, or an undefined value, shows nothing about the spread.
    pub fn normal_interval(self, errors: f64) -> [f64; 2] {
        let (is_known, margin) =
            ((self.value + self.standard_error).is_finite(), errors * self.standard_error);
        if is_known { [self.value - margin, self.value + margin] } else { [f64::NEG_INFINITY, f64::INFINITY] }
    }
}
