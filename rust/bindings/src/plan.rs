//! A compiled plan, and its passes over a batch.

use numpy::{PyArray1, PyArray3, PyReadonlyArray1, PyReadonlyArray2};
use offpolicy_core::resample::Size;
use offpolicy_core::scores::{self, Batch, Binary, Column, Layout, Op, Term, Unary};
use offpolicy_core::summary::formula::{Formula, Step};
use offpolicy_core::summary::moments::{self, Moments, Shape};
use offpolicy_core::summary::{influence, replicates, sketch, steps};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{In, Out, filled, flat, floats, layered, matrix, records};
use crate::pool::run;

/// A name, up to three operands, and a number.
pub type Instruction = (pyo3::pybacked::PyBackedStr, usize, usize, usize, f64);
/// A formula's terms, the places of their pairs, and its steps.
type Written = (Vec<usize>, Vec<usize>, Vec<Instruction>);
/// Terms, pairs, watched nodes, tails, their length, and formulas.
pub type Sums =
    (Vec<(usize, Option<usize>)>, Vec<(usize, usize)>, Vec<usize>, Vec<usize>, usize, Vec<Written>);

fn unknown(name: &str) -> PyErr {
    PyValueError::new_err(format!("unknown operation {name:?}"))
}

fn op((name, a, b, c, number): Instruction) -> PyResult<Op> {
    Ok(match &*name {
        "column" => Op::Column(a),
        "constant" => Op::Constant(number),
        "segment_constant" => Op::SegmentConstant(a),
        "pick" => Op::Pick { matrix: a, index: b },
        "dot" => Op::Dot(a, b),
        "mass" => Op::Mass(a),
        "ones" => Op::Ones { per_row: number != 0.0 },
        "running_product" => Op::RunningProduct(a),
        "previous" => Op::Previous { of: a, first: number },
        "next" => Op::Next(a),
        "total" => Op::Total(a),
        name @ ("at" | "held_at") => Op::At { of: a, step: number as usize, hold: name == "held_at" },
        "step_score" => Op::StepScore { value: a, weight: b, table: c },
        name => {
            let binary = Binary::named(name).map(|op| Op::Binary(op, a, b));
            binary.or(Unary::named(name).map(|op| Op::Unary(op, a))).ok_or_else(|| unknown(name))?
        }
    })
}

fn step(instruction: Instruction) -> PyResult<Step> {
    match &*instruction.0 {
        "mean" => return Ok(Step::Mean(instruction.1)),
        "units" => return Ok(Step::Units),
        _ => {}
    }
    match op(instruction)? {
        Op::Constant(number) => Ok(Step::Constant(number)),
        Op::Binary(op, a, b) => Ok(Step::Binary(op, a, b)),
        Op::Unary(op, a) => Ok(Step::Unary(op, a)),
        other => Err(unknown(&format!("{other:?}"))),
    }
}

enum AnyColumn<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
    I64(PyReadonlyArray1<'py, i64>),
    I32(PyReadonlyArray1<'py, i32>),
    I8(PyReadonlyArray1<'py, i8>),
}

impl<'py> FromPyObject<'_, 'py> for AnyColumn<'py> {
    type Error = PyErr;

    // A derived implementation would build an exception for each type that does not match.
    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let found = array.extract().map(Self::F64).or_else(|_| array.extract().map(Self::F32));
        let found =
            found.or_else(|_| array.extract().map(Self::I64)).or_else(|_| array.extract().map(Self::I32));
        found.or_else(|_| array.extract().map(Self::I8))
    }
}

/// Columns, matrices, rows, order, episode offsets, cluster offsets, and segment codes with their count.
#[derive(FromPyObject)]
struct Arrays<'py>(
    Vec<AnyColumn<'py>>,
    Vec<PyReadonlyArray2<'py, f64>>,
    usize,
    Option<In<'py, usize>>,
    Option<In<'py, usize>>,
    Option<In<'py, usize>>,
    Option<(In<'py, u32>, usize)>,
);

impl Arrays<'_> {
    fn batch(&self) -> PyResult<Batch<'_>> {
        let Self(columns, matrices, rows, order, episodes, clusters, segments) = self;
        let columns = columns.iter().map(|column| {
            Ok(match column {
                AnyColumn::F64(array) => floats(array)?,
                AnyColumn::F32(array) => Column::F32(array.as_slice()?),
                AnyColumn::I64(array) => Column::I64(array.as_slice()?),
                AnyColumn::I32(array) => Column::I32(array.as_slice()?),
                AnyColumn::I8(array) => Column::I8(array.as_slice()?),
            })
        });
        let [order, episodes, clusters] =
            [order, episodes, clusters].map(|array| array.as_ref().map(In::as_slice).transpose());
        let segments = segments
            .as_ref()
            .map(|(codes, count)| codes.as_slice().map(|codes| (codes, *count)))
            .transpose()?;
        Ok(Batch {
            columns: columns.collect::<PyResult<_>>()?,
            matrices: matrices.iter().map(matrix).collect::<PyResult<_>>()?,
            layout: Layout { rows: *rows, order: order?, episodes: episodes?, clusters: clusters?, segments },
            wanted: None,
        })
    }
}

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Plan {
    plan: scores::Plan,
    pub shape: Shape,
    formulas: Vec<Formula>,
}

impl Plan {
    pub fn views<'a>(&self, lines: &'a In) -> PyResult<Vec<Moments<'a>>> {
        Ok(lines.as_slice()?.chunks_exact(self.shape.width()).map(|line| self.shape.view(line)).collect())
    }
}

#[pymethods]
impl Plan {
    #[new]
    pub fn new(ops: Vec<Instruction>, sample_weight: Option<usize>, sums: Sums) -> PyResult<Self> {
        let (terms, pairs, watched, tails, kept, formulas) = sums;
        let formula = |(terms, pairs, steps): (_, _, Vec<_>)| {
            Ok(Formula { terms, pairs, steps: steps.into_iter().map(step).collect::<PyResult<_>>()? })
        };
        Ok(Self {
            shape: Shape { terms: terms.len(), pairs, watched, tails, kept },
            plan: scores::Plan {
                ops: ops.into_iter().map(op).collect::<PyResult<_>>()?,
                terms: terms.into_iter().map(|(value, weight)| Term { value, weight }).collect(),
                sample_weight,
            },
            formulas: formulas.into_iter().map(formula).collect::<PyResult<_>>()?,
        })
    }

    #[getter]
    fn lengths(&self) -> [usize; 5] {
        self.shape.lengths()
    }

    fn summarize<'py>(&self, py: Python<'py>, arrays: Arrays) -> PyResult<Out<'py>> {
        let batch = arrays.batch()?;
        Ok(PyArray1::from_vec(
            py,
            run(py, |workers| moments::summarize(workers, &self.plan, &batch, &self.shape))?,
        ))
    }

    fn merge<'py>(&self, py: Python<'py>, first: In, second: In) -> PyResult<Out<'py>> {
        let mut merged = first.as_slice()?.to_vec();
        self.shape.merge(&mut merged, second.as_slice()?);
        Ok(PyArray1::from_vec(py, merged))
    }

    #[pyo3(signature = (lines, errors=None))]
    fn estimates<'py>(
        &self,
        py: Python<'py>,
        lines: In,
        errors: Option<f64>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let views = self.views(&lines)?;
        let found = itertools::iproduct!(&views, &self.formulas).map(|(moments, formula)| {
            let own = formula.estimate(moments);
            let [low, high] = errors.map_or([f64::NAN; 2], |errors| own.normal_interval(errors));
            [own.value, low, high, own.standard_error, own.concentration]
        });
        Ok(layered(py, views.len(), &found.collect::<Vec<_>>()))
    }

    fn extremes(&self, lines: In) -> PyResult<Vec<(f64, f64)>> {
        let mut all = vec![(f64::INFINITY, f64::NEG_INFINITY); self.shape.watched.len()];
        for moments in self.views(&lines)?.iter().filter(|moments| moments.units > 0.0) {
            all.iter_mut()
                .zip(moments.extremes)
                .for_each(|(all, own)| *all = (all.0.min(own[0]), all.1.max(own[1])));
        }
        Ok(all)
    }

    fn values<'py>(
        &self,
        py: Python<'py>,
        arrays: Arrays,
        node: usize,
        length: usize,
        exponent: f64,
    ) -> PyResult<Out<'py>> {
        let batch = arrays.batch()?;
        let ([values], ()) = filled(py, length, |[out]| {
            run(py, |workers| scores::values(workers, &self.plan, &batch, node, exponent, out))
        })?;
        Ok(values)
    }

    fn power_sums<'py>(
        &self,
        py: Python<'py>,
        arrays: Arrays,
        whole: In,
        formulas: Vec<usize>,
        segments: Option<In<bool>>,
    ) -> PyResult<Out<'py>> {
        let wanted = segments.as_ref().map(In::as_slice).transpose()?;
        let (batch, whole) = (Batch { wanted, ..arrays.batch()? }, self.views(&whole)?);
        let formulas: Vec<_> = formulas.into_iter().map(|index| &self.formulas[index]).collect();
        Ok(flat(
            py,
            &run(py, |workers| {
                influence::power_sums(workers, &self.plan.unchecked(), &batch, &formulas, &whole)
            })?,
        ))
    }

    #[allow(clippy::too_many_arguments)]
    fn resample<'py>(
        &self,
        py: Python<'py>,
        arrays: Arrays,
        own: In,
        terms: Vec<usize>,
        seeds: Vec<u64>,
        ids: In<u64>,
        size: Option<u64>,
    ) -> PyResult<Out<'py>> {
        let (batch, own, ids) = (arrays.batch()?, self.views(&own)?, ids.as_slice()?);
        let size = match size {
            None => Size::Poisson,
            Some(0) => Size::Same,
            Some(size) => Size::Exactly(size),
        };
        Ok(flat(
            py,
            &run(py, |workers| {
                replicates::resample(workers, &self.plan.unchecked(), &batch, &terms, &own, &seeds, ids, size)
            })?,
        ))
    }

    fn merge_replicates<'py>(
        &self,
        py: Python<'py>,
        first: (In, In),
        second: (In, In),
        terms: Vec<usize>,
    ) -> PyResult<Out<'py>> {
        let mut merged = records(&first.1)?.to_vec();
        let (left, right) = (self.views(&first.0)?, self.views(&second.0)?);
        let length = merged.len() / left.len();
        for ((into, from), before) in
            merged.chunks_mut(length).zip(records(&second.1)?.chunks(length)).zip(left.iter().zip(&right))
        {
            replicates::merge(into, from, &terms, before.into());
        }
        Ok(flat(py, &merged))
    }

    fn replicate_values<'py>(
        &self,
        py: Python<'py>,
        formula: usize,
        means: In,
        terms: Vec<usize>,
        units: f64,
    ) -> PyResult<Out<'py>> {
        Ok(PyArray1::from_vec(
            py,
            replicates::values(&self.formulas[formula], records(&means)?, &terms, units),
        ))
    }

    fn sketch<'py>(&self, py: Python<'py>, arrays: Arrays, wanted: In<bool>) -> PyResult<Out<'py>> {
        let (batch, wanted) = (arrays.batch()?, wanted.as_slice()?);
        Ok(flat(py, &run(py, |workers| sketch::collect(workers, &self.plan, &batch, wanted))?))
    }

    fn step_sums<'py>(
        &self,
        py: Python<'py>,
        arrays: Arrays,
        value: usize,
        weight: usize,
        steps: usize,
    ) -> PyResult<Out<'py>> {
        let batch = arrays.batch()?;
        Ok(flat(py, &run(py, |workers| steps::sums(workers, &self.plan, &batch, value, weight, steps))?))
    }
}

#[pyfunction]
pub fn softmax<'py>(py: Python<'py>, scores: PyReadonlyArray2<f64>, temperature: f64) -> PyResult<Out<'py>> {
    let scores::Matrix { values, width } = matrix(&scores)?;
    let ([probabilities], _) = filled(py, values.len(), |[out]| {
        let parts = values.chunks(width << 12).zip(out.chunks_mut(width << 12));
        run(py, |workers| {
            workers.map(5 * values.len(), parts, |(values, out)| {
                let lines = values.chunks(width).zip(out.chunks_mut(width));
                lines.for_each(|(line, out)| scores::softmax(line, temperature, out));
                Ok(())
            })
        })
    })?;
    Ok(probabilities)
}

#[pyfunction]
pub fn merge_steps<'py>(py: Python<'py>, first: In, second: In) -> PyResult<Out<'py>> {
    let mut merged = records(&first)?.to_vec();
    steps::merge(&mut merged, records(&second)?);
    Ok(flat(py, &merged))
}

#[pyfunction]
pub fn fit_steps<'py>(py: Python<'py>, sums: In, steps: usize) -> PyResult<Out<'py>> {
    Ok(flat(py, &records(&sums)?.chunks(steps + 1).flat_map(steps::fit).collect::<Vec<_>>()))
}
