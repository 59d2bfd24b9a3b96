//! What to compute for each row and episode. Operands are indices of earlier operations.

use super::{Binary, Unary};
use crate::{Error, Result};

/// An operation as Python writes it down.
pub struct Instruction<'a> {
    pub name: &'a str,
    pub operands: &'a [usize],
    pub number: f64,
}

impl Instruction<'_> {
    /// 0 past the last operand.
    pub fn operand(&self, place: usize) -> usize {
        self.operands.get(place).copied().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Column(usize),
    Constant(f64),
    /// The first entry of a matrix with one line for each segment.
    SegmentConstant(usize),
    /// A matrix's entry at each row's index, or NaN if there is none.
    Pick {
        matrix: usize,
        index: usize,
    },
    /// Each row's dot product of two matrices.
    Dot(usize, usize),
    /// Each row's sum over a matrix, or its least entry if that is negative.
    Mass(usize),
    Binary(Binary, usize, usize),
    Unary(Unary, usize),
    /// Ones, for each row or for each episode.
    Ones {
        per_row: bool,
    },
    /// The product from the episode's first step through this one.
    RunningProduct(usize),
    /// The value one step earlier, or `first` at the start.
    Previous {
        of: usize,
        first: f64,
    },
    /// The value one step later, or 0 at the end.
    Next(usize),
    /// For each episode, the sum over its steps.
    Total(usize),
    /// For each episode, the value that is farthest from 0.
    Heaviest(usize),
    /// For each episode, the value at `step`. An episode that has ended holds its last value or gives 0.
    At {
        of: usize,
        step: usize,
        hold: bool,
    },
    /// For each episode, the linearised sum of step-wise weighted means: see [`crate::summary::steps`].
    StepScore {
        value: usize,
        weight: usize,
        table: usize,
    },
}

impl Op {
    pub fn new(instruction: &Instruction) -> Result<Self> {
        let [a, b, c] = [0, 1, 2].map(|place| instruction.operand(place));
        let number = instruction.number;
        Ok(match instruction.name {
            "column" => Self::Column(a),
            "constant" => Self::Constant(number),
            "segment_constant" => Self::SegmentConstant(a),
            "pick" => Self::Pick { matrix: a, index: b },
            "dot" => Self::Dot(a, b),
            "mass" => Self::Mass(a),
            "ones" => Self::Ones { per_row: number != 0.0 },
            "running_product" => Self::RunningProduct(a),
            "previous" => Self::Previous { of: a, first: number },
            "next" => Self::Next(a),
            "total" => Self::Total(a),
            "heaviest" => Self::Heaviest(a),
            "at" => Self::At { of: a, step: number as usize, hold: false },
            "held_at" => Self::At { of: a, step: number as usize, hold: true },
            "step_score" => Self::StepScore { value: a, weight: b, table: c },
            name => match (Binary::named(name), Unary::named(name)) {
                (Some(op), _) => Self::Binary(op, a, b),
                (_, Some(op)) => Self::Unary(op, a),
                _ => return Err(Error::Invalid(format!("unknown operation {name:?}"))),
            },
        })
    }
}

/// The mean over episodes of `value`, weighted by `weight`.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub value: usize,
    pub weight: Option<usize>,
}

#[derive(Default)]
pub struct Plan {
    pub ops: Vec<Op>,
    pub terms: Vec<Term>,
    /// How many episodes each logged one stands for.
    pub sample_weight: Option<usize>,
}

impl Plan {
    /// For passes after the first, which need not sum every line of a policy again to check it.
    pub fn unchecked(&self) -> Self {
        let skip = |&op: &Op| if matches!(op, Op::Mass(_)) { Op::Constant(1.0) } else { op };
        Self { ops: self.ops.iter().map(skip).collect(), terms: self.terms.clone(), ..*self }
    }

    /// A rough time for one pass, to decide whether threads pay.
    pub fn cost_ns(&self, rows: usize) -> usize {
        rows * (self.ops.len() + 3 * self.terms.len() + 4) / 4
    }
}
