//! Guaranteed bounds and bands, and the evidence that they are solved from.

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods};
use offpolicy_core::bounds::band::{self, Edge};
use offpolicy_core::bounds::evidence::{self, Binned};
use offpolicy_core::bounds::pooled::Pooled;
use offpolicy_core::bounds::{self, band_statistics, key_points, named, skewed};
use pyo3::prelude::*;

use crate::arrays::{In, Out};
use crate::cdf::Cdf;
use crate::histogram::Histogram;
use crate::pool::run;
use crate::statistic::{Statistic, unwrapped};

/// As `risk.grounds.Setting` holds it.
#[derive(FromPyObject)]
pub struct Setting<'py> {
    range: (f64, f64),
    cap: Option<f64>,
    full_support: bool,
    support: Option<In<'py>>,
    shift: f64,
    anytime: bool,
    delta: f64,
}

impl Setting<'_> {
    fn borrowed(&self) -> PyResult<bounds::Setting<'_>> {
        let &Self { range, cap, full_support, shift, anytime, delta, .. } = self;
        Ok(bounds::Setting {
            range,
            cap,
            full_support,
            support: self.support.as_ref().map(In::as_slice).transpose()?,
            shift,
            anytime,
            delta,
        })
    }
}

#[pyclass(frozen, get_all, module = "offpolicy._core")]
pub struct BandEdges {
    worst: Py<Cdf>,
    best: Py<Cdf>,
}

impl BandEdges {
    fn new(py: Python, [worst, best]: [Edge; 2]) -> PyResult<Self> {
        Ok(Self {
            worst: Py::new(py, Cdf::of_edge(py, worst)?)?,
            best: Py::new(py, Cdf::of_edge(py, best)?)?,
        })
    }
}

type Held<T = f64> = Py<PyArrayDyn<T>>;

enum Kind {
    Binned(Binned),
    Pooled { returns: Held, masses: Held, members: Held<u32>, sizes: Held, largest_size: f64, edges: Held },
}

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Evidence(Kind);

impl Evidence {
    fn with<T>(&self, py: Python, work: impl FnOnce(&dyn evidence::Evidence) -> PyResult<T>) -> PyResult<T> {
        match &self.0 {
            Kind::Binned(binned) => work(binned),
            Kind::Pooled { returns, masses, members, sizes, largest_size, edges } => work(&Pooled::new(
                returns.bind(py).readonly().as_slice()?,
                masses.bind(py).readonly().as_slice()?,
                members.bind(py).readonly().as_slice()?,
                sizes.bind(py).readonly().as_slice()?,
                *largest_size,
                edges.bind(py).readonly().as_slice()?,
            )),
        }
    }
}

#[pymethods]
impl Evidence {
    #[staticmethod]
    fn binned(histogram: &Histogram) -> Self {
        Self(Kind::Binned(Binned::new(&histogram.0)))
    }

    #[staticmethod]
    fn pooled(
        returns: Held,
        masses: Held,
        members: Held<u32>,
        sizes: Held,
        largest_size: f64,
        edges: Held,
    ) -> Self {
        Self(Kind::Pooled { returns, masses, members, sizes, largest_size, edges })
    }

    fn bounds(&self, py: Python, setting: Setting, statistics: Vec<Statistic>) -> PyResult<Vec<(f64, f64)>> {
        let (setting, statistics) = (setting.borrowed()?, unwrapped(statistics));
        self.with(py, |evidence| run(py, |workers| named::bounds(workers, evidence, &setting, &statistics)))
    }

    fn band(&self, py: Python, setting: Setting) -> PyResult<BandEdges> {
        let setting = setting.borrowed()?;
        BandEdges::new(
            py,
            self.with(py, |evidence| run(py, |workers| band::band(workers, evidence, &setting)))?,
        )
    }
}

#[pyfunction]
pub fn band_bounds(
    py: Python,
    worst: &Cdf,
    best: &Cdf,
    statistic: Statistic,
    support: Option<In>,
) -> PyResult<(f64, f64)> {
    let support = support.as_ref().map(In::as_slice).transpose()?;
    worst.with(py, |worst| {
        best.with(py, |best| Ok(band_statistics::bounds([worst, best], statistic.0, support)))
    })
}

#[pyfunction]
pub fn key_point_band(
    py: Python,
    held_out: &Cdf,
    kept: &Cdf,
    setting: Setting,
    keys: usize,
    seed: u64,
) -> PyResult<BandEdges> {
    let Setting { range, delta, .. } = setting;
    let edges = held_out.with(py, |held_out| {
        kept.with(py, |kept| {
            let [held_out, kept] = [held_out, kept].map(|part| [part.values, part.masses]);
            run(py, |workers| key_points::band(workers, held_out, kept, range, keys, delta, seed))
        })
    })?;
    BandEdges::new(py, edges)
}

#[pyfunction]
pub fn skewed_quantiles<'py>(py: Python<'py>, tail: f64, degrees: In, skews: In) -> PyResult<Out<'py>> {
    let pairs = degrees.as_slice()?.iter().zip(skews.as_slice()?);
    Ok(PyArray1::from_iter(py, pairs.map(|(&degrees, &skew)| skewed::quantile(tail, degrees, skew))))
}
