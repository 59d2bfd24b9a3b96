//! Numbering ids.

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, StringViewArray};
use numpy::{PyArray1, PyReadwriteArray1};
use offpolicy_core::ids;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrays::{In, Out, filled};
use crate::pool::run;

type Numbered<'py> = (Out<'py, u32>, Out<'py, usize>);

#[pyfunction]
pub fn factorize<'py>(py: Python<'py>, keys: In<i64>) -> PyResult<Numbered<'py>> {
    let keys = keys.as_slice()?;
    let ([codes], firsts) =
        filled(py, keys.len(), |[codes]| run(py, |workers| ids::factorize_numbers(workers, keys, codes)))?;
    Ok((codes, PyArray1::from_vec(py, firsts)))
}

/// Borrows a frame's only column, through the Arrow stream interface.
fn text_of(frame: &Bound<PyAny>) -> PyResult<StringViewArray> {
    let capsule = frame.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds a stream, which the reader moves out of it.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
    let batches: Result<Vec<RecordBatch>, _> = reader.and_then(Iterator::collect);
    match &batches.map_err(|error| PyValueError::new_err(error.to_string()))?[..] {
        [batch] => batch.columns().first().and_then(|column| column.as_string_view_opt().cloned()),
        _ => None,
    }
    .ok_or_else(|| PyValueError::new_err("expected one chunk of text"))
}

#[pyfunction]
pub fn factorize_text<'py>(frame: &Bound<'py, PyAny>) -> PyResult<Numbered<'py>> {
    let (py, text) = (frame.py(), text_of(frame)?);
    let ([codes], firsts) = filled(py, text.views().len(), |[codes]| {
        run(py, |workers| ids::factorize(workers, |row| text.value(row).as_bytes(), codes))
    })?;
    Ok((codes, PyArray1::from_vec(py, firsts)))
}

#[pyfunction]
pub fn recode(py: Python, table: In<u32>, mut codes: PyReadwriteArray1<u32>) -> PyResult<()> {
    let (table, codes) = (table.as_slice()?, codes.as_slice_mut()?);
    run(py, |workers| ids::recode(workers, table, codes))
}
