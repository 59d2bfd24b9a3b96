//! A histogram of returns and weights.

use offpolicy_core::bounds::histogram::{self, Bin, Cell};
use offpolicy_core::risk::sort;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::arrays::{In, filled};
use crate::pool::run;
use crate::tables::{Arguments, Parts, Table, arguments, table};

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Histogram(pub histogram::Histogram);

#[pymethods]
impl Histogram {
    #[new]
    fn new(bins: Table<Bin>, cells: Table<Cell>) -> Self {
        Self(histogram::Histogram { bins: bins.0, cells: cells.0 })
    }

    #[staticmethod]
    #[pyo3(signature = (values, weights, edges, cap=None))]
    fn of(py: Python, values: In, weights: In, edges: In, cap: Option<f64>) -> PyResult<Self> {
        let (values, weights, edges) = (values.as_slice()?, weights.as_slice()?, edges.as_slice()?);
        let build = |[grouped, their_weights]: [&mut [f64]; 2]| {
            run(py, |workers| {
                let lengths =
                    sort::partition(workers, edges, [values, weights], [&mut *grouped, &mut *their_weights])?;
                histogram::Histogram::build(workers, grouped, their_weights, &lengths, cap)
            })
        };
        Ok(Self(filled(py, values.len(), build)?.1))
    }

    #[staticmethod]
    fn of_sorted(py: Python, values: In, weights: In, edges: In, cap: Option<f64>) -> PyResult<Self> {
        let (values, weights) = (values.as_slice()?, weights.as_slice()?);
        let lengths = sort::bin_lengths(values, edges.as_slice()?);
        run(py, |workers| histogram::Histogram::build(workers, values, weights, &lengths, cap)).map(Self)
    }

    #[staticmethod]
    fn of_zeros(py: Python, values: In, weights: In, cap: Option<f64>) -> PyResult<Self> {
        let (values, weights) = (values.as_slice()?, weights.as_slice()?);
        run(py, |workers| histogram::Histogram::of_zeros(workers, values, weights, cap)).map(Self)
    }

    #[getter]
    fn bins<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        table(py, &self.0.bins)
    }

    #[getter]
    fn cells<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        table(py, &self.0.cells)
    }

    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Parts<'py>> {
        [("bins", self.bins(py)?), ("cells", self.cells(py)?)].into_py_dict(py)
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<Arguments<'py>> {
        self.parts(py).map(arguments)
    }

    fn __add__(&self, other: &Self) -> Self {
        Self(self.0.merged(&other.0))
    }
}
