//! A compiled plan, and its passes over a batch.

use numpy::{PyReadonlyArray2, PyReadwriteArrayDyn};
use offpolicy_core::scores::{self, Batch, Op, Plan};
use offpolicy_core::summary::replicates::{self, Resampling};
use offpolicy_core::summary::{buckets, influence, moments, sketch, steps};
use pyo3::prelude::*;

use crate::arrays::{In, Out, filled, matrix};
use crate::bootstrap::{Replicates, Size};
use crate::inputs::Inputs;
use crate::moments::{Moments, shape_of};
use crate::operations::{Formula, Operation, compiled};
use crate::pool::{raised, run};
use crate::sketch::Sketch;
use crate::steps::StepSums;
use crate::tables::lines;

#[derive(FromPyObject)]
struct Term {
    value: usize,
    weight: Option<usize>,
}

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Program(pub Plan);

#[pymethods]
impl Program {
    #[new]
    fn new(operations: Vec<Operation>, terms: Vec<Term>, sample_weight: Option<usize>) -> PyResult<Self> {
        let ops = operations.iter().map(|operation| Op::new(&operation.borrowed()).map_err(raised));
        let terms = terms.into_iter().map(|Term { value, weight }| scores::Term { value, weight });
        Ok(Self(Plan { ops: ops.collect::<PyResult<_>>()?, terms: terms.collect(), sample_weight }))
    }

    fn summarize(&self, inputs: Inputs, shape: Bound<PyAny>) -> PyResult<Moments> {
        let (batch, core_shape) = (inputs.batch()?, shape_of(&shape)?);
        let core = run(shape.py(), |workers| moments::summarize(workers, &self.0, &batch, &core_shape))?;
        Ok(Moments { core, shape: shape.unbind() })
    }

    fn values<'py>(
        &self,
        py: Python<'py>,
        inputs: Inputs,
        node: usize,
        length: usize,
        exponent: f64,
    ) -> PyResult<Out<'py>> {
        let batch = inputs.batch()?;
        let ([values], ()) = filled(py, length, |[out]| {
            run(py, |workers| scores::values(workers, &self.0, &batch, node, exponent, out))
        })?;
        Ok(values)
    }

    fn power_sums<'py>(
        &self,
        py: Python<'py>,
        inputs: Inputs,
        whole: &Moments,
        formulas: Vec<Formula>,
        segments: Option<In<bool>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let wanted = segments.as_ref().map(In::as_slice).transpose()?;
        let batch = Batch { wanted, ..inputs.batch()? };
        let (plan, formulas) = (self.0.unchecked(), compiled(&formulas)?);
        let sums = run(py, |workers| influence::power_sums(workers, &plan, &batch, &formulas, &whole.core))?;
        lines(py, &sums, whole.core.counts.len())
    }

    fn resample(
        &self,
        inputs: Inputs,
        moments: &Moments,
        terms: Vec<usize>,
        seeds: Vec<u64>,
        ids: In<u64>,
        size: &Size,
    ) -> PyResult<Replicates> {
        let (batch, plan) = (inputs.batch()?, self.0.unchecked());
        let asked = Resampling { terms: &terms, seeds: &seeds, ids: ids.as_slice()?, size: size.0 };
        run(ids.py(), |workers| replicates::resample(workers, &plan, &batch, &moments.core, &asked))
            .map(Replicates)
    }

    fn deal(
        &self,
        inputs: Inputs,
        terms: Vec<usize>,
        seed: u64,
        mut buckets: PyReadwriteArrayDyn<f64>,
    ) -> PyResult<()> {
        let (batch, plan, py) = (inputs.batch()?, self.0.unchecked(), buckets.py());
        let out = bytemuck::cast_slice_mut(buckets.as_slice_mut()?);
        run(py, |workers| buckets::deal(workers, &plan, &batch, &terms, seed, out))
    }

    fn sketch(&self, py: Python, inputs: Inputs, wanted: In<bool>) -> PyResult<Sketch> {
        let (batch, wanted) = (inputs.batch()?, wanted.as_slice()?);
        run(py, |workers| sketch::collect(workers, &self.0, &batch, wanted)).map(Sketch)
    }

    fn step_sums(
        &self,
        py: Python,
        inputs: Inputs,
        value: usize,
        weight: usize,
        steps: usize,
    ) -> PyResult<StepSums> {
        let batch = inputs.batch()?;
        let sums = run(py, |workers| steps::sums(workers, &self.0, &batch, value, weight, steps))?;
        Ok(StepSums { sums, steps })
    }
}

#[pyfunction]
pub fn softmax<'py>(py: Python<'py>, scores: PyReadonlyArray2<f64>, temperature: f64) -> PyResult<Out<'py>> {
    let scores = matrix(&scores)?;
    let ([probabilities], ()) = filled(py, scores.values.len(), |[out]| {
        run(py, |workers| scores::softmax(workers, scores, temperature, out))
    })?;
    Ok(probabilities)
}
