//! The return distribution and its bootstrap.

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray2};
use offpolicy_core::resample::{self, Draws, Size};
use offpolicy_core::risk::{self, Statistic, bootstrap, drift, sort};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{In, Out, filled, matrix};
use crate::pool::run;

/// A statistic's name and two parameters.
pub type Named = (String, f64, f64);
type Membership<'py> = Option<(In<'py, u32>, usize)>;

pub fn statistic((name, a, b): Named) -> PyResult<Statistic> {
    Ok(match name.as_str() {
        "mean" => Statistic::Mean,
        "variance" => Statistic::Variance,
        "quantile" => Statistic::Quantile(a),
        "range" => Statistic::Range(a, b),
        "cvar" => Statistic::Cvar { alpha: a, upper: b != 0.0 },
        "entropy" => Statistic::Entropy,
        _ => return Err(PyValueError::new_err(format!("unknown statistic {name:?}"))),
    })
}

fn membership<'a>(units: &'a Membership) -> PyResult<bootstrap::Membership<'a>> {
    Ok(units.as_ref().map(|(codes, count)| codes.as_slice().map(|codes| (codes, *count))).transpose()?)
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
        let own = masses.as_slice()?;
        if own.is_empty() || own.len() != values.as_slice()?.len() {
            return Err(PyValueError::new_err("a CDF needs as many masses as values, and at least one"));
        }
        let ([cumulative], last) = filled(py, own.len(), |[out]| {
            run(py, |workers| risk::accumulate(workers, own, out).map(|()| out[own.len() - 1]))
        })?;
        let [values, masses, cumulative] =
            [&*values, &*masses, cumulative.to_dyn()].map(|array| array.clone().unbind());
        Ok(Self { values, masses, cumulative, total: total.unwrap_or(last) })
    }

    fn __getnewargs__(&self) -> (&Py<PyArrayDyn<f64>>, &Py<PyArrayDyn<f64>>, f64) {
        (&self.values, &self.masses, self.total)
    }

    fn statistic(&self, py: Python, named: Named) -> PyResult<f64> {
        let statistic = statistic(named)?;
        self.with(py, |cdf| Ok(cdf.statistic(statistic)))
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
        units: Membership,
        named: Vec<Named>,
        count: usize,
        seed: u64,
    ) -> PyResult<Out<'py>> {
        let (units, statistics) =
            (membership(&units)?, named.into_iter().map(statistic).collect::<PyResult<Vec<_>>>()?);
        let values = self.with(py, |cdf| {
            run(py, |workers| bootstrap::replicates(workers, cdf, units, &statistics, count, seed))
        })?;
        Ok(PyArray1::from_vec(py, values))
    }

    fn power_sums(&self, py: Python, units: Membership, named: Named) -> PyResult<[f64; 3]> {
        let (units, statistic) = (membership(&units)?, statistic(named)?);
        self.with(py, |cdf| Ok(py.detach(|| bootstrap::power_sums(cdf, units, statistic))))
    }
}

#[pyfunction]
pub fn sort_pairs<'py>(py: Python<'py>, values: In, payloads: In) -> PyResult<(Out<'py>, Out<'py>)> {
    let from = [values.as_slice()?, payloads.as_slice()?];
    Ok(filled(py, from[0].len(), |into| run(py, |workers| sort::sort(workers, from, into)))?.0.into())
}

#[pyfunction]
pub fn bins_of<'py>(py: Python<'py>, edges: In, values: In) -> PyResult<Out<'py, u32>> {
    let (edges, values) = (edges.as_slice()?, values.as_slice()?);
    let ([bins], ()) =
        filled(py, values.len(), |[bins]| run(py, |workers| sort::bins_of(workers, edges, values, bins)))?;
    Ok(bins)
}

#[pyfunction]
pub fn equal_count_edges<'py>(py: Python<'py>, sorted: In, parts: usize) -> PyResult<Out<'py>> {
    Ok(PyArray1::from_vec(py, sort::equal_count_edges(sorted.as_slice()?, parts)))
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn bin_masses<'py>(
    py: Python<'py>,
    bins: In<u32>,
    weights: In,
    units: Membership,
    bin_count: usize,
    ids: (u64, usize),
    seed: u64,
    poisson: bool,
) -> PyResult<Out<'py>> {
    let (rows, units) = ((bins.as_slice()?, weights.as_slice()?), membership(&units)?);
    let size = if poisson { Size::Poisson } else { Size::Same };
    let draws = Draws { seed, units: units.map_or(rows.0.len(), |(_, count)| count), size };
    let ([masses], ()) = filled(py, bin_count * ids.1, |[out]| {
        out.fill(0.0);
        run(py, |workers| bootstrap::bin_masses(workers, rows, units, &draws, ids.0, bin_count, out))
    })?;
    Ok(masses)
}

#[pyfunction]
pub fn bca(estimate: f64, replicates: In, power_sums: [f64; 3], delta: f64) -> PyResult<(f64, f64, bool)> {
    let interval = resample::bca::interval(
        estimate,
        replicates.as_slice()?,
        resample::bca::acceleration(power_sums),
        delta,
    );
    Ok((interval.low, interval.high, interval.corrected))
}

#[pyfunction]
pub fn normal_quantile(probability: f64) -> f64 {
    resample::bca::normal_quantile(probability)
}

#[pyfunction]
pub fn drift_deviations<'py>(
    py: Python<'py>,
    episodes: (In, In<u32>, In),
    design: PyReadonlyArray2<f64>,
    coefficients: PyReadonlyArray2<f64>,
    replicates: usize,
    seed: u64,
) -> PyResult<Out<'py>> {
    let (weights, keys, leverage) = (episodes.0.as_slice()?, episodes.1.as_slice()?, episodes.2.as_slice()?);
    let fit = drift::Regression {
        weights,
        keys,
        leverage,
        design: matrix(&design)?,
        coefficients: matrix(&coefficients)?,
    };
    Ok(PyArray1::from_vec(py, run(py, |workers| drift::largest_deviations(workers, &fit, replicates, seed))?))
}
