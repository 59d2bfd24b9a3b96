//! A step CDF and its bootstrap.

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods};
use offpolicy_core::bounds::band::Edge;
use offpolicy_core::risk::{self, bootstrap};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{In, Out, filled};
use crate::pool::run;
use crate::statistic::{Statistic, unwrapped};
use crate::tables::{Grid, grid, table};

/// As `risk.episodes.Membership` holds it.
#[derive(FromPyObject)]
pub struct Membership<'py> {
    units: In<'py, u32>,
    count: usize,
}

pub fn borrowed<'a>(membership: &'a Option<Membership>) -> PyResult<bootstrap::Membership<'a>> {
    let Some(Membership { units, count }) = membership else { return Ok(None) };
    Ok(Some((units.as_slice()?, *count)))
}

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Cdf {
    #[pyo3(get)]
    values: Py<PyArrayDyn<f64>>,
    #[pyo3(get)]
    masses: Py<PyArrayDyn<f64>>,
    #[pyo3(get)]
    cumulative: Py<PyArrayDyn<f64>>,
    #[pyo3(get)]
    total: f64,
}

impl Cdf {
    pub fn of_edge(py: Python, edge: Edge) -> PyResult<Self> {
        let [values, masses] = [edge.values, edge.masses].map(|numbers| PyArray1::from_vec(py, numbers));
        Self::new(py, values.to_dyn().readonly(), masses.to_dyn().readonly(), Some(1.0))
    }

    pub fn with<T>(&self, py: Python, work: impl FnOnce(risk::Cdf) -> PyResult<T>) -> PyResult<T> {
        let [values, masses, cumulative] =
            [&self.values, &self.masses, &self.cumulative].map(|array| array.bind(py).readonly());
        work(risk::Cdf {
            values: values.as_slice()?,
            masses: masses.as_slice()?,
            cumulative: cumulative.as_slice()?,
            total: self.total,
        })
    }
}

#[pymethods]
impl Cdf {
    #[new]
    #[pyo3(signature = (values, masses, total=None))]
    fn new(py: Python, values: In, masses: In, total: Option<f64>) -> PyResult<Self> {
        let weights = masses.as_slice()?;
        if weights.is_empty() || weights.len() != values.as_slice()?.len() {
            return Err(PyValueError::new_err("a CDF needs as many masses as values, and at least one"));
        }
        let ([cumulative], last) = filled(py, weights.len(), |[out]| {
            run(py, |workers| risk::accumulate(workers, weights, out).map(|()| out[weights.len() - 1]))
        })?;
        let [values, masses, cumulative] =
            [&*values, &*masses, cumulative.to_dyn()].map(|array| array.clone().unbind());
        Ok(Self { values, masses, cumulative, total: total.unwrap_or(last) })
    }

    fn __getnewargs__(&self) -> (&Py<PyArrayDyn<f64>>, &Py<PyArrayDyn<f64>>, f64) {
        (&self.values, &self.masses, self.total)
    }

    fn statistic(&self, py: Python, statistic: Statistic) -> PyResult<f64> {
        self.with(py, |cdf| Ok(cdf.statistic(statistic.0)))
    }

    fn probabilities<'py>(&self, py: Python<'py>, points: In) -> PyResult<Out<'py>> {
        self.with(py, |cdf| {
            Ok(PyArray1::from_iter(py, points.as_slice()?.iter().map(|&point| cdf.probability_up_to(point))))
        })
    }

    fn quantiles<'py>(&self, py: Python<'py>, levels: In) -> PyResult<Out<'py>> {
        self.with(py, |cdf| {
            Ok(PyArray1::from_iter(py, levels.as_slice()?.iter().map(|&level| cdf.quantile(level))))
        })
    }

    fn atoms<'py>(&self, py: Python<'py>) -> PyResult<(Out<'py>, Out<'py>)> {
        let (values, masses) = self.with(py, |cdf| {
            Ok(cdf.atoms().filter(|atom| atom.1 > 0.0).map(|atom| (atom.0, atom.1)).unzip())
        })?;
        Ok((PyArray1::from_vec(py, values), PyArray1::from_vec(py, masses)))
    }

    fn replicates<'py>(
        &self,
        py: Python<'py>,
        membership: Option<Membership>,
        statistics: Vec<Statistic>,
        count: usize,
        seed: u64,
    ) -> PyResult<Grid<'py>> {
        let (units, statistics) = (borrowed(&membership)?, unwrapped(statistics));
        let values = self.with(py, |cdf| {
            run(py, |workers| bootstrap::replicates(workers, cdf, units, &statistics, count, seed))
        })?;
        grid(py, count, values)
    }

    fn influence<'py>(&self, py: Python<'py>, statistic: Statistic) -> PyResult<Out<'py>> {
        self.with(py, |cdf| Ok(PyArray1::from_vec(py, bootstrap::influence(cdf, None, statistic.0))))
    }

    fn power_sums<'py>(
        &self,
        py: Python<'py>,
        membership: Option<Membership>,
        statistic: Statistic,
    ) -> PyResult<Bound<'py, PyAny>> {
        let units = borrowed(&membership)?;
        let sums = self.with(py, |cdf| Ok(py.detach(|| bootstrap::power_sums(cdf, units, statistic.0))))?;
        table(py, &[sums])?.get_item(0)
    }
}
