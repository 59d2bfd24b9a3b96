//! The sketch from which betting intervals follow.

use offpolicy_core::bounds;
use offpolicy_core::summary::sketch::{self, Entry};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::arrays::In;
use crate::pool::run;
use crate::tables::{Arguments, Grid, Parts, Table, arguments, grid, table};

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Sketch(pub sketch::Sketch);

#[pymethods]
impl Sketch {
    #[new]
    #[pyo3(signature = (entries=None))]
    fn new(entries: Option<Table<Entry>>) -> Self {
        Self(sketch::Sketch::new(entries.map_or(Vec::new(), |table| table.0)))
    }

    #[getter]
    fn entries<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        table(py, self.0.entries())
    }

    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Parts<'py>> {
        [("entries", self.entries(py)?)].into_py_dict(py)
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<Arguments<'py>> {
        self.parts(py).map(arguments)
    }

    fn __add__(&self, other: &Self) -> Self {
        Self(sketch::Sketch::new([self.0.entries(), other.0.entries()].concat()))
    }

    fn lower_bounds<'py>(
        &self,
        py: Python<'py>,
        wanted: In<bool>,
        deltas: Vec<f64>,
        largest_weight: f64,
        anytime: bool,
    ) -> PyResult<Grid<'py>> {
        let wanted = wanted.as_slice()?;
        let bounds =
            run(py, |workers| self.0.lower_bounds(workers, wanted, &deltas, largest_weight, anytime))?;
        grid(py, wanted.len() / deltas.len(), bounds)
    }
}

#[pyfunction]
pub fn per_test(delta: f64, has_cap: bool) -> f64 {
    bounds::per_test(delta, has_cap)
}
