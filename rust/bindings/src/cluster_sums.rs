//! Each cluster's sums, gathered batch by batch.

use numpy::PyArray1;
use offpolicy_core::summary::cluster_sums::{self, Clusters, SHARDS};
use pyo3::prelude::*;

use crate::arrays::{In, Out};
use crate::inputs::Inputs;
use crate::pool::run;
use crate::program::Program;

#[pyclass(module = "offpolicy._core")]
pub struct ClusterSums(cluster_sums::ClusterSums);

#[pymethods]
impl ClusterSums {
    #[new]
    fn new(nodes: Vec<usize>) -> Self {
        Self(cluster_sums::ClusterSums::new(nodes))
    }

    #[getter]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    #[getter]
    fn shards(&self) -> usize {
        SHARDS
    }

    fn add(&mut self, py: Python, program: &Program, inputs: Inputs, ids: In<i64>) -> PyResult<()> {
        let (batch, ids) = (inputs.batch()?, ids.as_slice()?);
        run(py, |workers| self.0.add(workers, &program.0, &batch, ids))
    }

    fn take<'py>(&mut self, py: Python<'py>, shard: usize) -> (Out<'py, u32>, Vec<Out<'py>>) {
        let Clusters { segments, sums } = py.detach(|| self.0.take(shard));
        (
            PyArray1::from_vec(py, segments),
            sums.into_iter().map(|column| PyArray1::from_vec(py, column)).collect(),
        )
    }
}
