//! The sums of a pass, which answer by name.

use std::sync::Arc;

use numpy::PyArray1;
use offpolicy_core::summary::by_segment::BySegment;
use offpolicy_core::summary::cubes::Cubes;
use offpolicy_core::summary::heaviest::{self, HeavyTerm};
use offpolicy_core::summary::levers::{LeverSums, Powers};
use offpolicy_core::summary::moments::{self, Counts, Extremes};
use offpolicy_core::summary::outliers::RANKS;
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
    triples: Vec<[usize; 3]>,
    outliers: Vec<usize>,
    levers: Vec<usize>,
    heaviest: Vec<HeavyList>,
}

#[derive(FromPyObject)]
struct HeavyList {
    lever: usize,
    terms: Vec<usize>,
}

/// From an `engine.shape.Shape`.
pub fn shape_of(shape: &Bound<PyAny>) -> PyResult<Arc<moments::Shape>> {
    let Shape { terms, pairs, extremes, tails, tail_length, triples, outliers, levers, heaviest } =
        shape.extract()?;
    let heaviest =
        heaviest.into_iter().map(|HeavyList { lever, terms }| heaviest::HeavyList { lever, terms }).collect();
    Ok(Arc::new(moments::Shape {
        terms,
        pairs,
        extremes,
        tails,
        tail_length,
        triples,
        outliers,
        levers,
        heaviest,
    }))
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
    skew: Py<PyAny>,
}

#[pyclass(frozen, get_all, module = "offpolicy._core")]
pub struct Span {
    least: Py<PyAny>,
    greatest: Py<PyAny>,
}

#[pyclass(frozen, get_all, module = "offpolicy._core")]
pub struct Levers {
    up: Py<PyAny>,
    down: Py<PyAny>,
    cluster: Py<PyAny>,
}

fn records<T>(table: Option<Table<T>>) -> Vec<T> {
    table.map(|table| table.0).unwrap_or_default()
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
    #[pyo3(signature = (shape, counts, terms, pairs, extremes, tails, triples=None, outliers=None, levers=None, heaviest=None))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        shape: Bound<PyAny>,
        counts: Table<Counts>,
        terms: Table<TermMoments>,
        pairs: Table<Products>,
        extremes: Table<Extremes>,
        tails: Table<f64>,
        triples: Option<Table<Cubes>>,
        outliers: Option<Table<Extremes>>,
        levers: Option<Table<LeverSums>>,
        heaviest: Option<Table<HeavyTerm>>,
    ) -> PyResult<Self> {
        let (kept, segments) = (shape_of(&shape)?, counts.0.len());
        let core = moments::Moments {
            counts: counts.0,
            terms: BySegment::new(terms.0, segments, kept.terms).map_err(raised)?,
            pairs: BySegment::new(pairs.0, segments, kept.pairs.len()).map_err(raised)?,
            extremes: BySegment::new(extremes.0, segments, kept.extremes.len()).map_err(raised)?,
            tails: BySegment::new(tails.0, segments, kept.tails.len() * kept.tail_length).map_err(raised)?,
            triples: BySegment::new(records(triples), segments, kept.triples.len()).map_err(raised)?,
            outliers: BySegment::new(records(outliers), segments, kept.outliers.len() * RANKS)
                .map_err(raised)?,
            levers: BySegment::new(records(levers), segments, kept.levers.len()).map_err(raised)?,
            heaviest: BySegment::new(records(heaviest), segments, kept.heavy_records()).map_err(raised)?,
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
            ("triples", lines(py, core.triples.records(), segments)?),
            ("outliers", lines(py, core.outliers.records(), segments)?),
            ("levers", lines(py, core.levers.records(), segments)?),
            ("heaviest", lines(py, core.heaviest.records(), segments)?),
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
            skew: layer(|estimate| estimate.skew)?,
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

    fn outliers(&self, py: Python, place: usize) -> PyResult<Span> {
        let segments = self.core.counts.len();
        let ranks = (0..segments).flat_map(|segment| self.core.outliers(segment, place));
        Ok(Span {
            least: grid(py, segments, ranks.clone().map(|rank| rank.least))?.into_any().unbind(),
            greatest: grid(py, segments, ranks.map(|rank| rank.greatest))?.into_any().unbind(),
        })
    }

    fn typical_levers(&self, py: Python, lever: usize) -> Levers {
        let typical = |powers: fn(&LeverSums) -> Powers| {
            let sizes = self.core.segments().map(|sums| powers(&sums.levers[lever]).typical());
            PyArray1::from_iter(py, sizes).into_any().unbind()
        };
        Levers {
            up: typical(|sums| sums.up),
            down: typical(|sums| sums.down),
            cluster: typical(|sums| sums.clusters),
        }
    }

    fn heavy_residuals(&self, py: Python, list: usize, formula: Formula) -> PyResult<Span> {
        let formula = formula.compiled()?;
        let (list, places) =
            self.core.shape.heavy_places().nth(list).ok_or_else(|| PyValueError::new_err("no such list"))?;
        let in_segment =
            |(segment, sums)| list.residuals(&self.core.heaviest[segment][places.clone()], &formula, sums);
        let spans: Vec<Extremes> = self.core.segments().enumerate().map(in_segment).collect();
        Ok(Span {
            least: PyArray1::from_iter(py, spans.iter().map(|span| span.least)).into_any().unbind(),
            greatest: PyArray1::from_iter(py, spans.iter().map(|span| span.greatest)).into_any().unbind(),
        })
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
