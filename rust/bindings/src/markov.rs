//! The count model of an environment.

use numpy::{PyArray1, PyArray2, PyArrayMethods};
use offpolicy_core::markov::tally::{self, TOGETHER};
use offpolicy_core::markov::{Counts, Shape, chain, simulate, values};
use offpolicy_core::resample::{Draws, Size, mix};
use pyo3::prelude::*;

use crate::arrays::{In, Out, filled};
use crate::pool::run;

/// As `dynamics.counts.Sums` holds them.
#[derive(FromPyObject)]
pub struct Sums<'py> {
    moves: In<'py>,
    rewards: In<'py>,
    starts: In<'py>,
}

impl Sums<'_> {
    fn counts<const N: usize>(&self) -> PyResult<Counts<'_, N>> {
        Ok(Counts {
            moves: self.moves.as_slice()?.as_chunks().0,
            rewards: self.rewards.as_slice()?.as_chunks().0,
            starts: self.starts.as_slice()?.as_chunks().0,
        })
    }
}

/// As `dynamics.count_model.CountModel` holds it.
#[derive(FromPyObject)]
pub struct Model<'py> {
    states: usize,
    state_of_pairs: In<'py, u32>,
    pair_of_moves: In<'py, u32>,
    next_of_moves: In<'py, u32>,
    policy: Option<In<'py>>,
    discount: f64,
    horizon: usize,
    sums: Sums<'py>,
}

impl Model<'_> {
    fn shape(&self) -> PyResult<Shape<'_>> {
        Ok(Shape::new(
            self.states,
            self.state_of_pairs.as_slice()?,
            self.pair_of_moves.as_slice()?,
            self.next_of_moves.as_slice()?,
            self.policy.as_ref().map(In::as_slice).transpose()?,
            self.discount,
            self.horizon,
        ))
    }
}

fn lines(py: Python<'_>, numbers: Vec<f64>, width: usize) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let shape = [numbers.len() / width, width];
    PyArray1::from_vec(py, numbers).reshape(shape)
}

#[pyclass(frozen, get_all, module = "offpolicy._core")]
pub struct Course {
    occupancy: Py<PyArray2<f64>>,
    rewards: Py<PyArray1<f64>>,
    left: f64,
}

#[pyfunction]
pub fn count_course(py: Python, model: Model, drained: f64) -> PyResult<Course> {
    let (shape, counts) = (model.shape()?, model.sums.counts()?);
    let course = run(py, |workers| chain::course(workers, &shape, counts, drained))?;
    Ok(Course {
        occupancy: lines(py, course.occupancy, model.states + 1)?.unbind(),
        rewards: PyArray1::from_vec(py, course.rewards).unbind(),
        left: course.left,
    })
}

#[pyfunction]
pub fn count_refits<'py>(py: Python<'py>, model: Model, resampled: Sums) -> PyResult<Out<'py>> {
    let (shape, blocks) = (model.shape()?, resampled.counts()?);
    Ok(PyArray1::from_vec(py, run(py, |workers| chain::refit_values(workers, &shape, blocks))?))
}

#[pyfunction]
pub fn count_action_values<'py>(py: Python<'py>, model: Model) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (shape, counts) = (model.shape()?, model.sums.counts()?);
    let table = run(py, |workers| values::action_values(workers, &shape, counts))?;
    lines(py, table, model.state_of_pairs.as_slice()?.len())
}

#[pyfunction]
pub fn count_returns<'py>(
    py: Python<'py>,
    model: Model,
    rewards: In,
    episodes: usize,
    seed: u64,
) -> PyResult<Out<'py>> {
    let (shape, counts, rewards) = (model.shape()?, model.sums.counts()?, rewards.as_slice()?);
    let ([returns], ()) = filled(py, episodes, |[out]| {
        run(py, |workers| simulate::returns(workers, &shape, counts, rewards, seed, out))
    })?;
    Ok(returns)
}

/// As `dynamics.counts.Resampling` holds it.
#[derive(FromPyObject)]
pub struct Resampling {
    units: usize,
    blocks: usize,
    seed: u64,
    part: u64,
}

#[pyfunction]
pub fn resampled_sums<'py>(
    py: Python<'py>,
    resampling: Resampling,
    units: In<u32>,
    codes: In<u32>,
    count: usize,
    values: In,
) -> PyResult<Bound<'py, PyAny>> {
    let rows = tally::Rows { units: units.as_slice()?, codes: codes.as_slice()?, values: values.as_slice()? };
    let Resampling { units, blocks, seed, part } = resampling;
    let draws = Draws { seed: mix(seed, part), units, size: Size::Poisson };
    let ([sums], ()) = filled(py, blocks * count * TOGETHER, |[out]: [&mut [f64]; 1]| {
        run(py, |workers| tally::resampled_sums(workers, &rows, &draws, count, out.as_chunks_mut().0))
    })?;
    sums.call_method1("reshape", (blocks, count, TOGETHER))
}
