//! Grouping rows, and drawing groups again.

use numpy::PyArray1;
use offpolicy_core::group;
use offpolicy_core::resample::{Draws, Size, mix};
use pyo3::prelude::*;

use crate::arrays::{In, Out, filled};
use crate::pool::run;

type Rows<'py> = Out<'py, usize>;

#[pyfunction]
#[pyo3(signature = (codes, groups, steps=None))]
pub fn group_rows<'py>(
    py: Python<'py>,
    codes: In<u32>,
    groups: usize,
    steps: Option<In>,
) -> PyResult<(Option<Rows<'py>>, Rows<'py>, Rows<'py>)> {
    let (codes, steps) = (codes.as_slice()?, steps.as_ref().map(In::as_slice).transpose()?);
    let mut offsets = vec![0; groups + 1];
    let ([order], (repeated, in_place)) = filled(py, codes.len(), |[order]| {
        run(py, |workers| {
            Ok((group::group_rows(workers, codes, steps, order, &mut offsets[1..])?, order.is_sorted()))
        })
    })?;
    Ok(((!in_place).then_some(order), PyArray1::from_vec(py, offsets), PyArray1::from_vec(py, repeated)))
}

/// The same draws as `Program.resample` makes with this seed, id and size.
#[pyfunction]
pub fn draw_counts(py: Python<'_>, units: usize, size: u64, seed: u64, id: u64) -> PyResult<Out<'_, u32>> {
    let draws = Draws { seed: mix(seed, 0), units, size: Size::Exactly(size) };
    let ([counts], ()) = filled(py, units, |[counts]| {
        py.detach(|| draws.counts(id, counts));
        Ok(())
    })?;
    Ok(counts)
}

#[pyfunction]
pub fn repeat_indices<'py>(py: Python<'py>, counts: In<u32>) -> PyResult<Rows<'py>> {
    let counts = counts.as_slice()?.iter().map(|&count| count as usize);
    let ([indices], ()) = filled(py, counts.clone().sum(), |[out]| {
        py.detach(|| group::repeat_indices(counts, out));
        Ok(())
    })?;
    Ok(indices)
}
