//! The core's records as NumPy arrays with named fields.

use numpy::{PyArray1, PyArray2, PyArrayMethods};
use offpolicy_core::record::Record;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::In;

/// The keyword arguments that would make an object again.
pub type Parts<'py> = Bound<'py, PyDict>;

fn dtype<T: Record>(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let names = T::field_names("");
    let make = py.import("numpy")?.getattr("dtype")?;
    if names == [""] {
        return make.call1(("f8",));
    }
    make.call1((names.into_iter().map(|name| (name, "f8")).collect::<Vec<_>>(),))
}

pub fn table<'py, T: Record>(py: Python<'py>, records: &[T]) -> PyResult<Bound<'py, PyAny>> {
    PyArray1::<f64>::from_slice(py, bytemuck::cast_slice(records)).call_method1("view", (dtype::<T>(py)?,))
}

/// With a line for each segment.
pub fn lines<'py, T: Record>(py: Python<'py>, records: &[T], segments: usize) -> PyResult<Bound<'py, PyAny>> {
    table(py, records)?.call_method1("reshape", (segments, records.len() / segments.max(1)))
}

pub type Grid<'py> = Bound<'py, PyArray2<f64>>;

/// Numbers that come segment by segment, as (segments, columns).
pub fn grid(py: Python<'_>, segments: usize, numbers: impl IntoIterator<Item = f64>) -> PyResult<Grid<'_>> {
    let numbers: Vec<_> = numbers.into_iter().collect();
    PyArray1::from_slice(py, &numbers).reshape([segments, numbers.len() / segments.max(1)])
}

/// An argument that must have the record's fields.
pub struct Table<T>(pub Vec<T>);

impl<'py, T: Record> FromPyObject<'_, 'py> for Table<T> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let expected = dtype::<T>(array.py())?;
        if array.getattr("dtype")?.ne(&expected)? {
            return Err(PyValueError::new_err(format!("expected an array of {expected}")));
        }
        let numbers: In = array.call_method0("flatten")?.call_method1("view", ("f8",))?.extract()?;
        Ok(Self(bytemuck::cast_slice(numbers.as_slice()?).to_vec()))
    }
}

/// Gives a class with `parts` the means to pickle.
pub fn arguments(parts: Parts<'_>) -> (Bound<'_, PyTuple>, Parts<'_>) {
    (PyTuple::empty(parts.py()), parts)
}

pub type Arguments<'py> = (Bound<'py, PyTuple>, Parts<'py>);
