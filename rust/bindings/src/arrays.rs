//! Moving flat arrays between NumPy and the core.

use bytemuck::Pod;
use numpy::ndarray::IntoDimension;
use numpy::{
    Element, PyArray, PyArray1, PyArray3, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use offpolicy_core::scores::{Column, Matrix};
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

/// A column that is read in place, also if it is strided.
pub fn floats<'a>(array: &'a PyReadonlyArray1<f64>) -> PyResult<Column<'a>> {
    match (usize::try_from(array.strides()[0]), array.len()) {
        (Ok(bytes), rows @ 2..) if bytes != 8 && bytes % 8 == 0 && array.data().is_aligned() => {
            // SAFETY: the array's first and last values lie in one buffer, which the borrow keeps alive.
            let span = unsafe { std::slice::from_raw_parts(array.data(), (rows - 1) * (bytes / 8) + 1) };
            Ok(Column::Strided(span, bytes / 8))
        }
        _ => Ok(Column::F64(array.as_slice()?)),
    }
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

pub fn shaped<T: Element, D: IntoDimension>(
    py: Python<'_>,
    shape: D,
    values: impl IntoIterator<Item = T>,
) -> Bound<'_, PyArray<T, D::Dim>> {
    let array = PyArray::zeros(py, shape, false);
    // SAFETY: nothing else refers to the new array.
    let places = unsafe { array.as_slice_mut() }.expect("a new array is contiguous");
    places.iter_mut().zip(values).for_each(|(place, value)| *place = value);
    array
}

/// From records by segment and column to an array of shape (fields, segments, columns).
pub fn layered<'py, T: Element + Copy, const N: usize>(
    py: Python<'py>,
    segments: usize,
    records: &[[T; N]],
) -> Bound<'py, PyArray3<T>> {
    let layers = (0..N).flat_map(|field| records.iter().map(move |record| record[field]));
    shaped(py, [N, segments, records.len() / segments], layers)
}
