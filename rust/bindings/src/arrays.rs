//! Moving flat arrays between NumPy and the core.

use numpy::{
    Element, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn,
    PyUntypedArrayMethods,
};
use offpolicy_core::scores::{Column, Matrix};
use pyo3::prelude::*;

/// A C-contiguous array of any shape, read flat.
pub type In<'py, T = f64> = PyReadonlyArrayDyn<'py, T>;
pub type Out<'py, T = f64> = Bound<'py, PyArray1<T>>;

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
