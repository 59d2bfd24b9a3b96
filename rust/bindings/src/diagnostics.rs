//! Verdicts on the weights and the estimates of every segment.

use itertools::iproduct;
use numpy::{PyArray2, PyArray3, PyReadonlyArray2};
use offpolicy_core::summary::diagnostics::{Cell, Weighting, Weights, is_within};
use offpolicy_core::summary::formula::Estimate;
use pyo3::intern;
use pyo3::prelude::*;

use crate::arrays::{In, layered, records, shaped};
use crate::plan::Plan;

/// Builds a record of the core from a Python object's attributes of the same names.
macro_rules! each {
    ($objects:expr, $kind:ident { $($field:ident),+ }) => {
        $objects.try_iter()?.map(|own| {
            let own = own?;
            Ok($kind { $($field: own.getattr(intern!(own.py(), stringify!($field)))?.extract()?),+ })
        }).collect::<PyResult<Vec<_>>>()
    };
}

fn weightings_of(objects: &Bound<PyAny>) -> PyResult<Vec<Weighting>> {
    each!(objects, Weighting { weight_term, return_term, return_watch, tail, cap, declared_range })
}

fn cells_of(objects: &Bound<PyAny>) -> PyResult<Vec<Cell>> {
    each!(objects, Cell { weightings, uses_weights, is_value })
}

type Layers<'py, T = f64> = Bound<'py, PyArray3<T>>;

#[pyfunction]
pub fn assess<'py>(
    plan: &Plan,
    lines: In,
    weightings: &Bound<'py, PyAny>,
) -> PyResult<(Layers<'py>, Layers<'py, bool>)> {
    let (py, views, weightings) = (weightings.py(), plan.views(&lines)?, weightings_of(weightings)?);
    let (numbers, flags): (Vec<_>, Vec<_>) = iproduct!(&views, &weightings)
        .map(|(moments, weighting)| {
            let (own, kept) = (Weights::new(weighting, moments), plan.shape.kept);
            let tail = own.tail_index(&moments.tails[weighting.tail * kept..][..kept]);
            (
                [own.mean, own.error, own.effective, tail],
                [own.is_centred(), own.is_heavy(tail), own.is_reliable(tail)],
            )
        })
        .unzip();
    Ok((layered(py, views.len(), &numbers), layered(py, views.len(), &flags)))
}

#[pyfunction]
#[pyo3(signature = (plan, lines, weightings, cells, numbers, measured=None))]
pub fn normality<'py>(
    plan: &Plan,
    lines: In,
    weightings: &Bound<PyAny>,
    cells: &Bound<'py, PyAny>,
    numbers: In,
    measured: Option<In>,
) -> PyResult<Bound<'py, PyArray2<i8>>> {
    let (py, views, weightings, cells) =
        (cells.py(), plan.views(&lines)?, weightings_of(weightings)?, cells_of(cells)?);
    let (numbers, count) = (numbers.as_slice()?, views.len() * cells.len());
    let measured = measured.as_ref().map(records).transpose()?;
    let mut found = Vec::with_capacity(count);
    for (segment, moments) in views.iter().enumerate() {
        let weights: Vec<_> = weightings.iter().map(|own| Weights::new(own, moments)).collect();
        for cell in &cells {
            let [value, standard_error, concentration] =
                [0, 3, 4].map(|layer| numbers[layer * count + found.len()]);
            let measured = measured.map(|all| &all[segment * weights.len()..]);
            found
                .push(cell.normality(Estimate { value, standard_error, concentration }, &weights, measured)
                    as i8);
        }
    }
    Ok(shaped(py, [views.len(), cells.len()], found))
}

#[pyfunction]
pub fn verdicts<'py>(
    plan: &Plan,
    lines: In,
    weightings: &Bound<PyAny>,
    cells: &Bound<'py, PyAny>,
    numbers: In,
    reliable: PyReadonlyArray2<bool>,
) -> PyResult<(Layers<'py>, Layers<'py, bool>)> {
    let (py, views, weightings, cells) =
        (cells.py(), plan.views(&lines)?, weightings_of(weightings)?, cells_of(cells)?);
    let (numbers, count) = (numbers.as_slice()?, views.len() * cells.len());
    let segments = views.iter().zip(reliable.as_slice()?.chunks(weightings.len()));
    let (limits, flags): (Vec<_>, Vec<_>) = iproduct!(segments, &cells)
        .enumerate()
        .map(|(place, ((moments, reliable), cell))| {
            let [value, low, high] = [0, 1, 2].map(|layer| numbers[layer * count + place]);
            let limits = cell.limits(&weightings, moments);
            let in_range = is_within(value, limits);
            (limits, [in_range, in_range && low != high && cell.weightings.iter().all(|&own| reliable[own])])
        })
        .unzip();
    Ok((
        shaped(py, [views.len(), cells.len(), 2], limits.into_iter().flatten()),
        layered(py, views.len(), &flags),
    ))
}
