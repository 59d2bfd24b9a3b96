//! The sums of a pass, which answer by name.

use std::sync::Arc;

use numpy::PyArray1;
use offpolicy_core::summary::by_segment::BySegment;
use offpolicy_core::summary::moments::{self, Counts, Extremes};
use offpolicy_core::summary::products::{Products, TermMoments};
use offpolicy_core::summary::{formula, greatest};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::arrays::Out;
use crate::operations::{Formula, compiled};
use crate::pool::raised;
use crate::tables::{Arguments, Grid, Parts, Table, arguments, grid, lines, table};

#[derive(FromPyObject)]
struct Shape {
    terms: usize,
    pairs: Vec<[usize; 2]>,
    extremes: Vec<usize>,
    tails: Vec<usize>,
    tail_length: usize,
}

/// From an `engine.shape.Shape`.
pub fn shape_of(shape: &Bound<PyAny>) -> PyResult<Arc<moments::Shape>> {
    let Shape { terms, pairs, extremes, tails, tail_length } = shape.extract()?;
    Ok(Arc::new(moments::Shape { terms, pairs, extremes, tails, tail_length }))
}

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Moments {
    pub core: moments::Moments,
    #[pyo3(get)]
    pub shape: Py<PyAny>,
}

#[pyclass(frozen, get_all, module = "offpolicy._core")]
pub struct Estimates {
    value: Py<PyAny>,
    standard_error: Py<PyAny>,
    concentration: Py<PyAny>,
}

impl Moments {
    /// `number(segment, place)` for each of `places`, as (segments, places).
    fn each<'py>(
        &self,
        py: Python<'py>,
        places: &[usize],
        number: impl Fn(usize, usize) -> f64,
    ) -> PyResult<Grid<'py>> {
        let segments = self.core.counts.len();
        let number = &number;
        grid(
            py,
            segments,
            (0..segments).flat_map(|segment| places.iter().map(move |&place| number(segment, place))),
        )
    }

    fn of_terms<'py>(
        &self,
        py: Python<'py>,
        terms: &[usize],
        number: fn(&TermMoments) -> f64,
    ) -> PyResult<Grid<'py>> {
        self.each(py, terms, |segment, term| number(&self.core.terms[segment][term]))
    }
}

#[pymethods]
impl Moments {
    #[new]
    fn new(
        shape: Bound<PyAny>,
        counts: Table<Counts>,
        terms: Table<TermMoments>,
        pairs: Table<Products>,
        extremes: Table<Extremes>,
        tails: Table<f64>,
    ) -> PyResult<Self> {
        let (kept, segments) = (shape_of(&shape)?, counts.0.len());
        let core = moments::Moments {
            counts: counts.0,
            terms: BySegment::new(terms.0, segments, kept.terms).map_err(raised)?,
            pairs: BySegment::new(pairs.0, segments, kept.pairs.len()).map_err(raised)?,
            extremes: BySegment::new(extremes.0, segments, kept.extremes.len()).map_err(raised)?,
            tails: BySegment::new(tails.0, segments, kept.tails.len() * kept.tail_length).map_err(raised)?,
            shape: kept,
        };
        Ok(Self { core, shape: shape.unbind() })
    }

    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Parts<'py>> {
        let (core, segments) = (&self.core, self.core.counts.len());
        [
            ("shape", self.shape.bind(py).clone()),
            ("counts", table(py, &core.counts)?),
            ("terms", lines(py, core.terms.records(), segments)?),
            ("pairs", lines(py, core.pairs.records(), segments)?),
            ("extremes", lines(py, core.extremes.records(), segments)?),
            ("tails", lines(py, core.tails.records(), segments)?),
        ]
        .into_py_dict(py)
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<Arguments<'py>> {
        self.parts(py).map(arguments)
    }

    fn __add__(&self, py: Python, other: &Self) -> PyResult<Self> {
        if self.core.shape != other.core.shape || self.core.counts.len() != other.core.counts.len() {
            return Err(PyValueError::new_err("these moments keep different sums"));
        }
        let mut core = self.core.clone();
        core.merge(&other.core);
        Ok(Self { core, shape: self.shape.clone_ref(py) })
    }

    #[getter]
    fn units<'py>(&self, py: Python<'py>) -> Out<'py> {
        PyArray1::from_iter(py, self.core.counts.iter().map(|counts| counts.units))
    }

    #[getter]
    fn rows<'py>(&self, py: Python<'py>) -> Out<'py> {
        PyArray1::from_iter(py, self.core.counts.iter().map(|counts| counts.rows))
    }

    fn estimates(&self, py: Python, formulas: Vec<Formula>) -> PyResult<Estimates> {
        let estimates = formula::estimates(&self.core, &compiled(&formulas)?);
        let layer = |number: fn(&formula::Estimate) -> f64| {
            grid(py, self.core.counts.len(), estimates.iter().map(number))
                .map(|grid| grid.into_any().unbind())
        };
        Ok(Estimates {
            value: layer(|estimate| estimate.value)?,
            standard_error: layer(|estimate| estimate.standard_error)?,
            concentration: layer(|estimate| estimate.concentration)?,
        })
    }

    fn mean<'py>(&self, py: Python<'py>, terms: Vec<usize>) -> PyResult<Grid<'py>> {
        self.of_terms(py, &terms, |term| term.weighted.mean)
    }

    fn standard_error<'py>(&self, py: Python<'py>, terms: Vec<usize>) -> PyResult<Grid<'py>> {
        self.each(py, &terms, |segment, term| {
            self.core.terms[segment][term].standard_error(self.core.counts[segment].units)
        })
    }

    fn total_weight<'py>(&self, py: Python<'py>, terms: Vec<usize>) -> PyResult<Grid<'py>> {
        self.of_terms(py, &terms, |term| term.weighted.total.value())
    }

    fn weight_exponent<'py>(&self, py: Python<'py>, terms: Vec<usize>) -> PyResult<Grid<'py>> {
        self.of_terms(py, &terms, |term| term.weighted.total.exponent)
    }

    fn effective_units<'py>(&self, py: Python<'py>, terms: Vec<usize>) -> PyResult<Grid<'py>> {
        self.of_terms(py, &terms, TermMoments::effective_units)
    }

    fn largest_share<'py>(&self, py: Python<'py>, terms: Vec<usize>) -> PyResult<Grid<'py>> {
        self.of_terms(py, &terms, |term| term.peak_share)
    }

    fn heaviest_unit<'py>(&self, py: Python<'py>, terms: Vec<usize>) -> PyResult<Grid<'py>> {
        self.of_terms(py, &terms, TermMoments::heaviest_unit)
    }

    fn least<'py>(&self, py: Python<'py>, extremes: Vec<usize>) -> PyResult<Grid<'py>> {
        self.each(py, &extremes, |segment, place| self.core.extremes[segment][place].least)
    }

    fn greatest<'py>(&self, py: Python<'py>, extremes: Vec<usize>) -> PyResult<Grid<'py>> {
        self.each(py, &extremes, |segment, place| self.core.extremes[segment][place].greatest)
    }

    fn range(&self, extremes: usize) -> (f64, f64) {
        let overall = self.core.overall(extremes);
        (overall.least, overall.greatest)
    }

    fn tail<'py>(&self, py: Python<'py>, tail: usize) -> PyResult<Grid<'py>> {
        let segments = self.core.counts.len();
        grid(py, segments, (0..segments).flat_map(|segment| self.core.tail(segment, tail)).copied())
    }

    fn tail_index<'py>(&self, py: Python<'py>, tails: Vec<usize>) -> PyResult<Grid<'py>> {
        self.each(py, &tails, |segment, tail| {
            greatest::tail_index(self.core.tail(segment, tail), self.core.counts[segment].units)
        })
    }
}
