//! A batch's arrays, as `engine.program.Inputs` holds them.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use offpolicy_core::scores::{self, Batch, Column};
use pyo3::prelude::*;

use crate::arrays::{In, floats, matrix};

enum AnyColumn<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
    I64(PyReadonlyArray1<'py, i64>),
    I32(PyReadonlyArray1<'py, i32>),
    I8(PyReadonlyArray1<'py, i8>),
    Pieces(Vec<PyReadonlyArray1<'py, f64>>),
}

impl<'py> FromPyObject<'_, 'py> for AnyColumn<'py> {
    type Error = PyErr;

    // A derived implementation would build an exception for each type that does not match.
    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        (array.extract().map(Self::F64))
            .or_else(|_| array.extract().map(Self::F32))
            .or_else(|_| array.extract().map(Self::I64))
            .or_else(|_| array.extract().map(Self::I32))
            .or_else(|_| array.extract().map(Self::I8))
            .or_else(|_| array.extract().map(Self::Pieces))
    }
}

impl AnyColumn<'_> {
    fn borrowed(&self) -> PyResult<Column<'_>> {
        Ok(match self {
            Self::F64(array) => floats(array)?,
            Self::F32(array) => Column::F32(array.as_slice()?),
            Self::I64(array) => Column::I64(array.as_slice()?),
            Self::I32(array) => Column::I32(array.as_slice()?),
            Self::I8(array) => Column::I8(array.as_slice()?),
            Self::Pieces(arrays) => {
                Column::Pieces(arrays.iter().map(|array| array.as_slice()).collect::<Result<_, _>>()?)
            }
        })
    }
}

#[derive(FromPyObject)]
struct Layout<'py> {
    rows: usize,
    order: Option<In<'py, usize>>,
    episodes: Option<In<'py, usize>>,
    clusters: Option<In<'py, usize>>,
    /// Each unit's segment, and how many segments there are.
    segments: Option<(In<'py, u32>, usize)>,
}

impl Layout<'_> {
    fn borrowed(&self) -> PyResult<scores::Layout<'_>> {
        let segments =
            self.segments.as_ref().map(|(codes, count)| codes.as_slice().map(|codes| (codes, *count)));
        Ok(scores::Layout {
            rows: self.rows,
            order: self.order.as_ref().map(In::as_slice).transpose()?,
            episodes: self.episodes.as_ref().map(In::as_slice).transpose()?,
            clusters: self.clusters.as_ref().map(In::as_slice).transpose()?,
            segments: segments.transpose()?,
        })
    }
}

#[derive(FromPyObject)]
pub struct Inputs<'py> {
    columns: Vec<AnyColumn<'py>>,
    matrices: Vec<PyReadonlyArray2<'py, f64>>,
    layout: Layout<'py>,
}

impl Inputs<'_> {
    pub fn batch(&self) -> PyResult<Batch<'_>> {
        Ok(Batch {
            columns: self.columns.iter().map(AnyColumn::borrowed).collect::<PyResult<_>>()?,
            matrices: self.matrices.iter().map(matrix).collect::<PyResult<_>>()?,
            layout: self.layout.borrowed()?,
            wanted: None,
        })
    }
}
