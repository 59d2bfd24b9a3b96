//! Runs a plan on a few hundred rows of one segment, so that every intermediate stays in cache.

use std::ops::Range;

use super::batch::piece_from;
use super::operations::{Operand, binary, unary};
use super::prefetch::Prefetch;
use super::{Batch, Column, Op, Plan, Term, episodes, lines};
use crate::summary::steps;
use crate::vectorised;
use crate::wide::Wide;

#[derive(Default)]
struct Register<'a> {
    /// Input that is used where it lies.
    borrowed: Option<&'a [f64]>,
    owned: Vec<f64>,
    /// The same values without overflow, where that matters.
    wide: Vec<Wide>,
}

impl Register<'_> {
    fn values(&self) -> &[f64] {
        self.borrowed.unwrap_or(&self.owned)
    }

    fn sized(&mut self, length: usize) -> &mut [f64] {
        self.owned.resize(length, 0.0);
        &mut self.owned
    }
}

/// A term's value and weight for each unit. Weights count in units of `2^exponent`.
#[derive(Clone, Copy)]
pub struct Units<'a> {
    pub values: &'a [f64],
    pub weights: &'a [f64],
    pub exponent: f64,
    /// Every weight is 1.
    pub plain: bool,
}

/// A term's units, where they are not simply two registers.
#[derive(Default)]
struct Derived {
    values: Vec<f64>,
    weights: Vec<f64>,
    exponent: f64,
}

pub struct Block<'a> {
    plan: &'a Plan,
    batch: &'a Batch<'a>,
    pub segment: usize,
    /// The rows, if they are consecutive; `listed` otherwise.
    span: Option<Range<usize>>,
    listed: Vec<usize>,
    episode_starts: Vec<usize>,
    unit_starts: Vec<usize>,
    registers: Vec<Register<'a>>,
    derived: Vec<Derived>,
    ones: Vec<f64>,
    pub prefetch: Prefetch<'a>,
}

impl<'a> Block<'a> {
    pub(super) fn new(plan: &'a Plan, batch: &'a Batch<'a>) -> Self {
        Self {
            plan,
            batch,
            segment: 0,
            span: None,
            listed: Vec::new(),
            episode_starts: Vec::new(),
            unit_starts: Vec::new(),
            registers: plan.ops.iter().map(|_| Register::default()).collect(),
            derived: plan.terms.iter().map(|_| Derived::default()).collect(),
            ones: Vec::new(),
            prefetch: Prefetch::default(),
        }
    }

    pub fn rows(&self) -> usize {
        self.span.as_ref().map_or(self.listed.len(), ExactSizeIterator::len)
    }

    pub fn episodes(&self) -> usize {
        self.episode_starts.len().checked_sub(1).unwrap_or(self.rows())
    }

    pub fn units(&self) -> usize {
        self.unit_starts.len().checked_sub(1).unwrap_or(self.episodes())
    }

    /// Each episode's rows within the block. Empty unless the log has episodes.
    pub fn episode_spans(&self) -> impl Iterator<Item = Range<usize>> {
        episodes::spans(&self.episode_starts)
    }

    /// Each cluster's episodes within the block. Empty unless the log has clusters.
    pub fn cluster_spans(&self) -> impl Iterator<Item = Range<usize>> {
        episodes::spans(&self.unit_starts)
    }

    pub fn sample_weights(&self) -> Option<&[f64]> {
        self.plan.sample_weight.map(|node| self.values(node))
    }

    pub fn values(&self, node: usize) -> &[f64] {
        self.registers[node].values()
    }

    pub fn wide(&self, node: usize, index: usize) -> Wide {
        self.registers[node].wide.get(index).copied().unwrap_or_else(|| self.values(node)[index].into())
    }

    pub(super) fn is_wide(&self, node: usize) -> bool {
        !self.registers[node].wide.is_empty()
    }

    fn is_ones(&self, node: usize) -> bool {
        matches!(self.plan.ops[node], Op::Ones { .. })
    }

    pub fn term(&self, index: usize) -> Units<'_> {
        let (term, derived) = (self.plan.terms[index], &self.derived[index]);
        let values = if derived.values.is_empty() { self.values(term.value) } else { &derived.values };
        let weights = match term.weight {
            _ if !derived.weights.is_empty() => Some(&derived.weights[..]),
            node => node.filter(|&node| !self.is_ones(node)).map(|node| self.values(node)),
        };
        let plain = weights.is_none();
        Units {
            values,
            weights: weights.unwrap_or(&self.ones[..values.len()]),
            exponent: derived.exponent,
            plain,
        }
    }

    pub(super) fn load_run(&mut self, segment: usize, units: Range<usize>) {
        let layout = self.batch.layout;
        self.reset(segment);
        self.append_structure(units.clone(), 0);
        let rows = layout.first_row(units.start)..layout.first_row(units.end);
        match layout.order {
            Some(order) => self.listed.extend_from_slice(&order[rows]),
            None => {
                let next = rows.end..layout.rows.min(rows.end + rows.len());
                self.prefetch.aim(self.batch, next, self.plan.ops.len() + self.plan.terms.len());
                self.span = Some(rows);
            }
        }
        self.run();
    }

    /// Loads `first + unit` for each of `units`.
    pub(super) fn load_list(&mut self, segment: usize, first: usize, units: &[u32]) {
        let layout = self.batch.layout;
        self.reset(segment);
        if layout.episodes.is_none() && layout.clusters.is_none() {
            self.listed.extend(units.iter().map(|&unit| first + unit as usize));
        } else {
            for unit in units.iter().map(|&unit| first + unit as usize) {
                self.append_structure(unit..unit + 1, self.listed.len());
                self.listed.extend(layout.first_row(unit)..layout.first_row(unit + 1));
            }
        }
        if let Some(order) = layout.order {
            self.listed.iter_mut().for_each(|row| *row = order[*row]);
        }
        self.run();
    }

    fn reset(&mut self, segment: usize) {
        (self.segment, self.span) = (segment, None);
        self.listed.clear();
        let layout = self.batch.layout;
        for (starts, offsets) in
            [(&mut self.episode_starts, layout.episodes), (&mut self.unit_starts, layout.clusters)]
        {
            starts.clear();
            starts.extend(offsets.map(|_| 0));
        }
    }

    fn append_structure(&mut self, units: Range<usize>, rows_before: usize) {
        let layout = self.batch.layout;
        let episodes = layout.first_episode(units.start)..layout.first_episode(units.end);
        if let (Some(offsets), Some(&before)) = (layout.clusters, self.unit_starts.last()) {
            self.unit_starts
                .extend(offsets[units.start + 1..=units.end].iter().map(|end| end - episodes.start + before));
        }
        if let Some(offsets) = layout.episodes {
            let ends = &offsets[episodes.start + 1..=episodes.end];
            self.episode_starts.extend(ends.iter().map(|end| end - offsets[episodes.start] + rows_before));
        }
    }

    fn run(&mut self) {
        if self.ones.len() < self.rows() {
            self.ones.resize(self.rows(), 1.0);
        }
        for (index, &op) in self.plan.ops.iter().enumerate() {
            let mut out = std::mem::take(&mut self.registers[index]);
            out.borrowed = None;
            out.wide.clear();
            self.prefetch.step();
            self.execute(op, &mut out);
            self.registers[index] = out;
        }
        for (index, &term) in self.plan.terms.iter().enumerate() {
            let mut derived = std::mem::take(&mut self.derived[index]);
            self.derive(term, &mut derived);
            self.derived[index] = derived;
        }
    }

    fn execute(&self, op: Op, out: &mut Register<'a>) {
        let (rows, episodes, starts) = (self.rows(), self.episodes(), &self.episode_starts[..]);
        let matrix = |index: usize| self.batch.matrices[index];
        match op {
            Op::Column(index) => {
                let column = &self.batch.columns[index];
                out.borrowed = self.span.clone().and_then(|span| column.in_place(span));
                if out.borrowed.is_none() {
                    gather(column, self.span.clone(), &self.listed, out.sized(rows));
                }
            }
            Op::Constant(value) => out.sized(1)[0] = value,
            Op::SegmentConstant(table) => out.sized(1)[0] = matrix(table).line(self.segment)[0],
            Op::Pick { matrix: of, index } => self.each_run(out.sized(rows), |first, rows, out| {
                lines::picks(matrix(of), rows, &self.values(index)[first..], out);
            }),
            Op::Dot(a, b) => {
                self.each_run(out.sized(rows), |_, rows, out| lines::dots(matrix(a), matrix(b), rows, out))
            }
            Op::Mass(of) => {
                self.each_run(out.sized(rows), |_, rows, out| lines::masses(matrix(of), rows, out))
            }
            Op::Binary(op, a, b) => {
                let operand = |node| match self.values(node) {
                    &[value] => Operand::Scalar(value),
                    values => Operand::Vector(values),
                };
                binary(op, operand(a), operand(b), out.sized(self.values(a).len().max(self.values(b).len())));
            }
            Op::Unary(op, a) => unary(op, self.values(a), out.sized(self.values(a).len())),
            Op::Ones { per_row } => out.owned.resize(if per_row { rows } else { episodes }, 1.0),
            Op::RunningProduct(of) => {
                out.sized(rows);
                episodes::running_product(self.values(of), starts, &mut out.owned, &mut out.wide);
            }
            Op::Previous { of, first } => episodes::previous(self.values(of), first, starts, out.sized(rows)),
            Op::Next(of) => episodes::next(self.values(of), starts, out.sized(rows)),
            Op::Total(of) => episodes::total(self.values(of), starts, out.sized(episodes)),
            Op::Heaviest(of) => episodes::heaviest(self.values(of), starts, out.sized(episodes)),
            Op::At { of, step, hold } => {
                episodes::at(self.values(of), step, hold, starts, out.sized(episodes));
                if self.is_wide(of) {
                    out.wide.resize(episodes, Wide::ONE);
                    episodes::at(&self.registers[of].wide, step, hold, starts, &mut out.wide);
                }
            }
            Op::StepScore { value, weight, table } => {
                let table = bytemuck::cast_slice(matrix(table).line(self.segment));
                for (out, span) in out.sized(episodes).iter_mut().zip(self.episode_spans()) {
                    *out = steps::score(
                        table,
                        span.map(|row| (self.values(value)[row], self.wide(weight, row))),
                    );
                }
            }
        }
    }

    /// Calls `fill(first place, rows, their part of out)` for each run of consecutive rows.
    fn each_run(&self, out: &mut [f64], fill: impl Fn(usize, Range<usize>, &mut [f64])) {
        if let Some(span) = &self.span {
            return fill(0, span.clone(), out);
        }
        let mut first = 0;
        for run in self.listed.chunk_by(|a, b| a + 1 == *b) {
            fill(first, run[0]..run[0] + run.len(), &mut out[first..][..run.len()]);
            first += run.len();
        }
    }

    /// Applies wide exponents and sample weights, and pools each cluster into its weighted mean.
    fn derive(&self, term: Term, out: &mut Derived) {
        out.values.clear();
        out.weights.clear();
        out.exponent = 0.0;
        let wide = term.weight.map_or(&[][..], |node| &self.registers[node].wide);
        if wide.is_empty() && self.plan.sample_weight.is_none() && self.unit_starts.is_empty() {
            return;
        }
        if wide.is_empty() {
            out.weights.extend_from_slice(
                term.weight.map_or(&self.ones[..self.episodes()], |node| self.values(node)),
            );
        } else {
            out.exponent =
                wide.iter().filter(|w| !w.is_zero()).map(|w| w.exponent).reduce(f64::max).unwrap_or(0.0);
            out.weights.extend(wide.iter().map(|w| w.in_units_of(out.exponent)));
        }
        if let Some(node) = self.plan.sample_weight {
            out.weights.iter_mut().zip(self.values(node)).for_each(|(weight, share)| *weight *= share);
        }
        if self.unit_starts.is_empty() {
            return;
        }
        let values = self.values(term.value);
        for (unit, span) in episodes::spans(&self.unit_starts).enumerate() {
            let members = out.weights[span.clone()].iter().zip(&values[span]);
            let (mass, total) = members.fold((0.0, 0.0), |(mass, total), (w, x)| (mass + w, total + w * x));
            out.values.push(if mass == 0.0 { 0.0 } else { total / mass });
            out.weights[unit] = mass;
        }
        out.weights.truncate(self.units());
    }
}

vectorised! {
/// Reads the rows of `span`, or else the `listed` ones.
pub(super) fn gather(column: &Column, span: Option<Range<usize>>, listed: &[usize], out: &mut [f64]) {
    macro_rules! read {
        ($values:ident, $convert:expr) => {
            match span {
                Some(span) => for (out, &x) in out.iter_mut().zip(&$values[span]) { *out = $convert(x) },
                None => for (out, &row) in out.iter_mut().zip(listed) { *out = $convert($values[row]) },
            }
        };
    }
    match *column {
        Column::Pieces(ref pieces) => for (place, out) in out.iter_mut().enumerate() {
            *out = piece_from(pieces, span.as_ref().map_or_else(|| listed[place], |span| span.start + place))[0];
        },
        Column::F64(values) => read!(values, f64::from),
        Column::F32(values) => read!(values, f64::from),
        Column::I64(values) => read!(values, |x| x as f64),
        Column::I32(values) => read!(values, f64::from),
        Column::I8(values) => read!(values, f64::from),
        Column::Strided(values, stride) => match span {
            Some(span) => out.iter_mut().zip(span).for_each(|(out, row)| *out = values[row * stride]),
            None => out.iter_mut().zip(listed).for_each(|(out, &row)| *out = values[row * stride]),
        },
    }
}
}
