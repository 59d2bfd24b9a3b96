//! The statistics that the core knows.

use offpolicy_core::risk;
use pyo3::prelude::*;

#[pyclass(frozen, from_py_object, module = "offpolicy._core")]
#[derive(Clone)]
pub struct Statistic(pub risk::Statistic);

pub fn unwrapped(statistics: Vec<Statistic>) -> Vec<risk::Statistic> {
    statistics.into_iter().map(|statistic| statistic.0).collect()
}

#[pymethods]
impl Statistic {
    #[staticmethod]
    fn mean() -> Self {
        Self(risk::Statistic::Mean)
    }

    #[staticmethod]
    fn variance() -> Self {
        Self(risk::Statistic::Variance)
    }

    #[staticmethod]
    fn entropy() -> Self {
        Self(risk::Statistic::Entropy)
    }

    #[staticmethod]
    fn quantile(level: f64) -> Self {
        Self(risk::Statistic::Quantile(level))
    }

    #[staticmethod]
    fn quantile_range(low: f64, high: f64) -> Self {
        Self(risk::Statistic::Range(low, high))
    }

    #[staticmethod]
    fn cvar(alpha: f64, upper: bool) -> Self {
        Self(risk::Statistic::Cvar { alpha, upper })
    }
}
