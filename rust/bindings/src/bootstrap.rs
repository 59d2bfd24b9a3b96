//! Resamples of a plan's means, and the BCa interval.

use numpy::PyArray1;
use offpolicy_core::resample::{self, bca};
use offpolicy_core::summary::WeightedMean;
use offpolicy_core::summary::by_segment::BySegment;
use offpolicy_core::summary::replicates::{self, Replicate};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::arrays::{In, Out};
use crate::operations::Formula;
use crate::pool::raised;
use crate::tables::{Arguments, Parts, Table, arguments, lines};

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Size(pub resample::Size);

#[pymethods]
impl Size {
    #[staticmethod]
    fn same() -> Self {
        Self(resample::Size::Same)
    }

    #[staticmethod]
    fn exactly(draws: u64) -> Self {
        Self(resample::Size::Exactly(draws))
    }

    #[staticmethod]
    fn poisson() -> Self {
        Self(resample::Size::Poisson)
    }
}

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Replicates(pub replicates::Replicates);

#[pymethods]
impl Replicates {
    #[new]
    fn new(
        terms: Vec<usize>,
        originals: Table<WeightedMean>,
        replicates: Table<Replicate>,
    ) -> PyResult<Self> {
        let segments = originals.0.len() / terms.len().max(1);
        let per_segment = replicates.0.len() / segments.max(1);
        Ok(Self(replicates::Replicates {
            originals: BySegment::new(originals.0, segments, terms.len()).map_err(raised)?,
            replicates: BySegment::new(replicates.0, segments, per_segment).map_err(raised)?,
            terms,
        }))
    }

    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Parts<'py>> {
        let segments = self.0.segments();
        [
            ("terms", (&self.0.terms).into_pyobject(py)?),
            ("originals", lines(py, self.0.originals.records(), segments)?),
            ("replicates", lines(py, self.0.replicates.records(), segments)?),
        ]
        .into_py_dict(py)
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<Arguments<'py>> {
        self.parts(py).map(arguments)
    }

    fn __add__(&self, other: &Self) -> Self {
        let mut merged = self.0.clone();
        merged.merge(&other.0);
        Self(merged)
    }

    fn values<'py>(
        &self,
        py: Python<'py>,
        formula: Formula,
        segment: usize,
        units: f64,
    ) -> PyResult<Out<'py>> {
        Ok(PyArray1::from_vec(py, self.0.values(&formula.compiled()?, segment, units)))
    }
}

#[pyclass(frozen, get_all, module = "offpolicy._core")]
pub struct Bca {
    low: f64,
    high: f64,
    is_corrected: bool,
}

#[pymethods]
impl Bca {
    #[new]
    fn new(estimate: f64, replicates: In, squares: f64, cubes: f64, delta: f64) -> PyResult<Self> {
        let interval =
            bca::interval(estimate, replicates.as_slice()?, bca::acceleration(squares, cubes), delta);
        Ok(Self { low: interval.low, high: interval.high, is_corrected: interval.corrected })
    }
}

#[pyfunction]
pub fn normal_quantile(probability: f64) -> f64 {
    bca::normal_quantile(probability)
}
