//! Moving flat arrays between NumPy and the core.

use bytemuck::Pod;
use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use offpolicy_core::scores::Matrix;
use pyo3::prelude::*;

/// A C-contiguous array of any shape, read flat.
pub type In<'py, T = f64> = PyReadonlyArrayDyn<'py, T>;
pub type Out<'py, T = f64> = Bound<'py, PyArray1<T>>;

/// Reads an array as records made of `f64` fields.
pub fn records<'a, T: Pod>(array: &'a In) -> PyResult<&'a [T]> {
    bytemuck::try_cast_slice(array.as_slice()?)
        .map_err(|error| pyo3::exceptions::PyValueError::new_err(error.to_string()))
}

pub fn flat<'py, T: Pod>(py: Python<'py>, records: &[T]) -> Out<'py> {
    PyArray1::from_slice(py, bytemuck::cast_slice(records))
}

pub fn matrix<'a>(array: &'a PyReadonlyArray2<f64>) -> PyResult<Matrix<'a>> {
    Ok(Matrix { values: array.as_slice()?, width: array.shape()[1] })
}

/// Has `fill` write `N` new arrays. NumPy allocates them: it asks for huge pages, and raises `MemoryError`.
pub fn filled<'py, T: Element, R, const N: usize>(
    py: Python<'py>,
    length: usize,
    fill: impl FnOnce([&mut [T]; N]) -> PyResult<R>,
) -> PyResult<([Out<'py, T>; N], R)> {
    let empty = py.import("numpy")?.getattr("empty")?;
    let new = |_| Ok(empty.call1((length, T::get_dtype(py)))?.cast_into::<PyArray1<T>>()?);
    let arrays: Vec<_> = (0..N).map(new).collect::<PyResult<_>>()?;
    let arrays: [Out<T>; N] = std::array::from_fn(|index| arrays[index].clone());
    let mut guards = arrays.each_ref().map(PyArrayMethods::readwrite);
    let result =
        fill(guards.each_mut().map(|guard| guard.as_slice_mut().expect("a new array is contiguous")))?;
    drop(guards);
    Ok((arrays, result))
}
