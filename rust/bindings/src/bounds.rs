//! Guaranteed bounds, and the summaries that they are solved from.

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods};
use offpolicy_core::bounds::band::{self, Edge};
use offpolicy_core::bounds::evidence::{self, Binned};
use offpolicy_core::bounds::histogram::Histogram;
use offpolicy_core::bounds::pooled::Pooled;
use offpolicy_core::bounds::{Setting, band_statistics, key_points, named};
use offpolicy_core::risk::sort;
use offpolicy_core::summary::sketch;
use pyo3::prelude::*;

use crate::arrays::{In, Out, filled, flat, records};
use crate::pool::run;
use crate::risk::{Cdf, Named, statistic};

type Pair<'py> = (Out<'py>, Out<'py>);

#[derive(FromPyObject)]
struct Declared<'py> {
    range: (f64, f64),
    cap: Option<f64>,
    full_support: bool,
    support: Option<In<'py>>,
    shift: f64,
    anytime: bool,
    delta: f64,
}

impl Declared<'_> {
    fn setting(&self) -> PyResult<Setting<'_>> {
        let &Self { range, cap, full_support, shift, anytime, delta, .. } = self;
        Ok(Setting {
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

fn read_histogram((bins, cells): &(In, In)) -> PyResult<Histogram> {
    Ok(Histogram { bins: records(bins)?.to_vec(), cells: records(cells)?.to_vec() })
}

fn edges<'py>(py: Python<'py>, band: [Edge; 2]) -> (Pair<'py>, Pair<'py>) {
    band.map(|edge| (PyArray1::from_vec(py, edge.values), PyArray1::from_vec(py, edge.masses))).into()
}

#[pyfunction]
pub fn histogram<'py>(
    py: Python<'py>,
    values: In,
    weights: In,
    edges: In,
    cap: Option<f64>,
    is_sorted: bool,
) -> PyResult<Pair<'py>> {
    let (values, weights, edges) = (values.as_slice()?, weights.as_slice()?, edges.as_slice()?);
    let built = if is_sorted {
        run(py, |workers| Histogram::build(workers, values, weights, &sort::bin_lengths(values, edges), cap))?
    } else {
        let build = |[grouped, their_weights]: [&mut [f64]; 2]| {
            run(py, |workers| {
                let lengths =
                    sort::partition(workers, edges, [values, weights], [&mut *grouped, &mut *their_weights])?;
                Histogram::build(workers, grouped, their_weights, &lengths, cap)
            })
        };
        filled(py, values.len(), build)?.1
    };
    Ok((flat(py, &built.bins), flat(py, &built.cells)))
}

#[pyfunction]
pub fn merge_histograms<'py>(py: Python<'py>, first: (In, In), second: (In, In)) -> PyResult<Pair<'py>> {
    let merged = Histogram::merged(
        [records(&first.0)?, records(&second.0)?],
        [records(&first.1)?, records(&second.1)?],
    );
    Ok((flat(py, &merged.bins), PyArray1::from_vec(py, bytemuck::cast_vec(merged.cells))))
}

enum Kind {
    Binned(Binned),
    /// Values, masses, sizes and edges; members; the largest size.
    Pooled([Py<PyArrayDyn<f64>>; 4], Py<PyArrayDyn<u32>>, f64),
}

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Evidence(Kind);

impl Evidence {
    fn with<T>(&self, py: Python, work: impl FnOnce(&dyn evidence::Evidence) -> PyResult<T>) -> PyResult<T> {
        match &self.0 {
            Kind::Binned(binned) => work(binned),
            Kind::Pooled(columns, members, largest) => {
                let ([values, masses, sizes, edges], members) =
                    (columns.each_ref().map(|array| array.bind(py).readonly()), members.bind(py).readonly());
                work(&Pooled::new(
                    values.as_slice()?,
                    masses.as_slice()?,
                    members.as_slice()?,
                    sizes.as_slice()?,
                    *largest,
                    edges.as_slice()?,
                ))
            }
        }
    }
}

#[pymethods]
impl Evidence {
    #[staticmethod]
    fn binned(histogram: (In, In)) -> PyResult<Self> {
        Ok(Self(Kind::Binned(Binned::new(&read_histogram(&histogram)?))))
    }

    #[staticmethod]
    fn pooled(columns: [Py<PyArrayDyn<f64>>; 4], members: Py<PyArrayDyn<u32>>, largest_size: f64) -> Self {
        Self(Kind::Pooled(columns, members, largest_size))
    }

    fn bounds(&self, py: Python, declared: Declared, statistics: Vec<Named>) -> PyResult<Vec<(f64, f64)>> {
        let (setting, statistics) =
            (declared.setting()?, statistics.into_iter().map(statistic).collect::<PyResult<Vec<_>>>()?);
        self.with(py, |evidence| run(py, |workers| named::bounds(workers, evidence, &setting, &statistics)))
    }

    fn band<'py>(&self, py: Python<'py>, declared: Declared) -> PyResult<(Pair<'py>, Pair<'py>)> {
        let setting = declared.setting()?;
        Ok(edges(py, self.with(py, |evidence| run(py, |workers| band::band(workers, evidence, &setting)))?))
    }
}

#[pyfunction]
pub fn band_bounds(
    py: Python,
    worst: &Cdf,
    best: &Cdf,
    named: Named,
    support: Option<In>,
) -> PyResult<(f64, f64)> {
    let (statistic, support) = (statistic(named)?, support.as_ref().map(In::as_slice).transpose()?);
    worst.with(py, |worst| {
        best.with(py, |best| Ok(band_statistics::bounds([worst, best], statistic, support)))
    })
}

#[pyfunction]
pub fn key_point_band<'py>(
    py: Python<'py>,
    held_out: [In; 2],
    kept: [In; 2],
    range: (f64, f64),
    keys: usize,
    delta: f64,
    seed: u64,
) -> PyResult<(Pair<'py>, Pair<'py>)> {
    let (held_out, kept) =
        ([held_out[0].as_slice()?, held_out[1].as_slice()?], [kept[0].as_slice()?, kept[1].as_slice()?]);
    Ok(edges(py, run(py, |workers| key_points::band(workers, held_out, kept, range, keys, delta, seed))?))
}

#[pyfunction]
pub fn merge_sketches<'py>(py: Python<'py>, entries: In) -> PyResult<Out<'py>> {
    let mut entries = records(&entries)?.to_vec();
    sketch::compact(&mut entries);
    Ok(flat(py, &entries))
}

#[pyfunction]
pub fn sketch_bounds<'py>(
    py: Python<'py>,
    entries: In,
    deltas: In,
    largest_weight: f64,
    anytime: bool,
) -> PyResult<Out<'py>> {
    let (entries, deltas) = (records(&entries)?, deltas.as_slice()?);
    Ok(PyArray1::from_vec(
        py,
        run(py, |workers| sketch::lower_bounds(workers, entries, deltas, largest_weight, anytime))?,
    ))
}
