//! A ranker, and the slates that it reads.

use std::collections::HashMap;

use numpy::PyReadonlyArray1;
use offpolicy_core::rankers::{self, Fault, Ids, Scores, Wanted};
use pyo3::prelude::*;

use crate::arrays::{In, Out, filled};
use crate::pool::run;

#[derive(FromPyObject)]
enum IdArray<'py> {
    I32(PyReadonlyArray1<'py, i32>),
    I64(PyReadonlyArray1<'py, i64>),
}

#[derive(FromPyObject)]
enum ScoreArray<'py> {
    F32(PyReadonlyArray1<'py, f32>),
    F64(PyReadonlyArray1<'py, f64>),
}

#[derive(FromPyObject)]
pub struct Slates<'py> {
    candidates: IdArray<'py>,
    scores: ScoreArray<'py>,
    lists: In<'py, usize>,
    shown: In<'py, i64>,
    requests: In<'py, usize>,
}

impl Slates<'_> {
    fn borrowed(&self) -> PyResult<rankers::Slates<'_>> {
        Ok(rankers::Slates {
            candidates: match &self.candidates {
                IdArray::I32(ids) => Ids::I32(ids.as_slice()?),
                IdArray::I64(ids) => Ids::I64(ids.as_slice()?),
            },
            scores: match &self.scores {
                ScoreArray::F32(scores) => Scores::F32(scores.as_slice()?),
                ScoreArray::F64(scores) => Scores::F64(scores.as_slice()?),
            },
            lists: self.lists.as_slice()?,
            shown: self.shown.as_slice()?,
            requests: self.requests.as_slice()?,
        })
    }
}

/// The values, and the rows at fault by the fault's name.
type Reading<'py> = (Out<'py>, HashMap<&'static str, Vec<usize>>);

fn name_of(fault: Fault) -> &'static str {
    match fault {
        Fault::Absent => "absent",
        Fault::ListedTwice => "listed twice",
        Fault::ScoreNotFinite => "score not finite",
        Fault::OtherCandidates => "other candidates",
        Fault::OtherScores => "other scores",
    }
}

#[pyclass(frozen, module = "offpolicy._core")]
pub struct Ranker(rankers::Ranker);

impl Ranker {
    fn read<'py>(&self, py: Python<'py>, slates: &Slates, wanted: Wanted) -> PyResult<Reading<'py>> {
        let slates = slates.borrowed()?;
        let ([values], faults) = filled(py, slates.shown.len() * wanted.per_row(), |[out]| {
            run(py, |workers| self.0.read(workers, &slates, wanted, out))
        })?;
        let mut rows: HashMap<_, Vec<_>> = HashMap::new();
        for (row, fault) in faults {
            rows.entry(name_of(fault)).or_default().push(row);
        }
        Ok((values, rows))
    }
}

#[pymethods]
impl Ranker {
    #[new]
    fn new(temperature: Option<f64>, epsilon: f64) -> Self {
        Self(rankers::Ranker { temperature, epsilon })
    }

    fn places<'py>(&self, py: Python<'py>, slates: Slates) -> PyResult<Reading<'py>> {
        self.read(py, &slates, Wanted::Place)
    }

    fn conditional<'py>(&self, py: Python<'py>, slates: Slates) -> PyResult<Reading<'py>> {
        self.read(py, &slates, Wanted::Conditional)
    }

    fn marginal<'py>(&self, py: Python<'py>, slates: Slates) -> PyResult<Reading<'py>> {
        self.read(py, &slates, Wanted::Marginal)
    }

    fn every_slot<'py>(&self, py: Python<'py>, slates: Slates, slots: usize) -> PyResult<Reading<'py>> {
        self.read(py, &slates, Wanted::EverySlot(slots))
    }

    fn next_chances<'py>(&self, py: Python<'py>, scores: In, lists: In<usize>) -> PyResult<Out<'py>> {
        let (scores, lists) = (scores.as_slice()?, lists.as_slice()?);
        let ([chances], ()) = filled(py, scores.len(), |[out]| {
            run(py, |workers| self.0.next_chances(workers, scores, lists, out))
        })?;
        Ok(chances)
    }
}
