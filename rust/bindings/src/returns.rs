//! Sorting, binning and resampling arrays of returns.

use numpy::{PyArray1, PyReadonlyArray2};
use offpolicy_core::resample::Draws;
use offpolicy_core::risk::{bootstrap, drift, sort};
use pyo3::prelude::*;

use crate::arrays::{In, Out, filled, matrix};
use crate::bootstrap::Size;
use crate::cdf::{Membership, borrowed};
use crate::pool::run;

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

/// As `risk.episodes.BinnedEpisodes` holds them.
#[derive(FromPyObject)]
pub struct Binned<'py> {
    bins: In<'py, u32>,
    bin_count: usize,
    masses: In<'py>,
    membership: Option<Membership<'py>>,
}

#[pyfunction]
pub fn bin_masses<'py>(
    py: Python<'py>,
    episodes: Binned,
    first: u64,
    count: usize,
    seed: u64,
    size: &Size,
) -> PyResult<Bound<'py, PyAny>> {
    let (bins, masses) = (episodes.bins.as_slice()?, episodes.masses.as_slice()?);
    let (units, bin_count) = (borrowed(&episodes.membership)?, episodes.bin_count);
    let draws = Draws { seed, units: units.map_or(bins.len(), |(_, count)| count), size: size.0 };
    let ([drawn], ()) = filled(py, bin_count * count, |[out]| {
        out.fill(0.0);
        run(py, |workers| {
            bootstrap::bin_masses(workers, (bins, masses), units, &draws, first, bin_count, out)
        })
    })?;
    drawn.call_method1("reshape", (count, bin_count))
}

/// As `risk.forecast.Regression` holds it.
#[derive(FromPyObject)]
pub struct Regression<'py> {
    weights: In<'py>,
    keys: In<'py, u32>,
    leverage: In<'py>,
    design: PyReadonlyArray2<'py, f64>,
    coefficients: PyReadonlyArray2<'py, f64>,
}

#[pyfunction]
pub fn drift_deviations<'py>(
    py: Python<'py>,
    regression: Regression,
    replicates: usize,
    seed: u64,
) -> PyResult<Out<'py>> {
    let fit = drift::Regression {
        weights: regression.weights.as_slice()?,
        keys: regression.keys.as_slice()?,
        leverage: regression.leverage.as_slice()?,
        design: matrix(&regression.design)?,
        coefficients: matrix(&regression.coefficients)?,
    };
    Ok(PyArray1::from_vec(py, run(py, |workers| drift::largest_deviations(workers, &fit, replicates, seed))?))
}
