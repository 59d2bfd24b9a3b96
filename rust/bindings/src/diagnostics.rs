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

/// A plan, its moments, the design's weightings and cells, and the numbers of `Plan.estimates`.
#[derive(FromPyObject)]
pub struct Estimated<'py>(
    Bound<'py, Plan>,
    In<'py>,
    #[pyo3(from_py_with = weightings_of)] Vec<Weighting>,
    #[pyo3(from_py_with = cells_of)] Vec<Cell>,
    In<'py>,
);

/// The five numbers of the estimate at this place, counted by segment and cell.
fn numbers_at(layers: &[f64], place: usize) -> [f64; 5] {
    std::array::from_fn(|layer| layers[layer * layers.len() / 5 + place])
}

#[pyfunction]
#[pyo3(signature = (estimated, measured=None))]
pub fn normality<'py>(estimated: Estimated<'py>, measured: Option<In>) -> PyResult<Bound<'py, PyArray2<i8>>> {
    let Estimated(plan, lines, weightings, cells, numbers) = estimated;
    let (views, numbers) = (plan.get().views(&lines)?, numbers.as_slice()?);
    let measured = measured.as_ref().map(records).transpose()?;
    let mut found = Vec::with_capacity(views.len() * cells.len());
    for (segment, moments) in views.iter().enumerate() {
        let weights: Vec<_> = weightings.iter().map(|own| Weights::new(own, moments)).collect();
        let measured = measured.map(|all| &all[segment * weights.len()..]);
        for cell in &cells {
            let [value, _, _, standard_error, concentration] = numbers_at(numbers, found.len());
            let estimate = Estimate { value, standard_error, concentration };
            found.push(cell.normality(estimate, &weights, measured) as i8);
        }
    }
    Ok(shaped(plan.py(), [views.len(), cells.len()], found))
}

#[pyfunction]
pub fn verdicts<'py>(
    estimated: Estimated<'py>,
    reliable: PyReadonlyArray2<bool>,
) -> PyResult<(Layers<'py>, Layers<'py, bool>)> {
    let Estimated(plan, lines, weightings, cells, numbers) = estimated;
    let (py, views, numbers) = (plan.py(), plan.get().views(&lines)?, numbers.as_slice()?);
    let segments = views.iter().zip(reliable.as_slice()?.chunks(weightings.len()));
    let (limits, flags): (Vec<_>, Vec<_>) = iproduct!(segments, &cells)
        .enumerate()
        .map(|(place, ((moments, reliable), cell))| {
            let [value, low, high, ..] = numbers_at(numbers, place);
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
