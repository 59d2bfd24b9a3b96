//! The sums behind step-wise normalisers on long episodes.

use offpolicy_core::summary::steps;
use pyo3::prelude::*;

use crate::tables::{Grid, Table, grid, table};

#[pyclass(frozen, module = "offpolicy._core")]
pub struct StepSums {
    pub sums: Vec<steps::StepSums>,
    pub steps: usize,
}

#[pymethods]
impl StepSums {
    #[new]
    fn new(sums: Table<steps::StepSums>, steps: usize) -> Self {
        Self { sums: sums.0, steps }
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, usize)> {
        Ok((table(py, &self.sums)?, self.steps))
    }

    fn __add__(&self, other: &Self) -> Self {
        let mut sums = self.sums.clone();
        steps::merge(&mut sums, &other.sums);
        Self { sums, steps: self.steps }
    }

    fn score_table<'py>(&self, py: Python<'py>) -> PyResult<Grid<'py>> {
        let segments = self.sums.chunks(self.steps + 1);
        grid(py, segments.len(), bytemuck::cast_vec(segments.flat_map(steps::fit).collect()))
    }
}
