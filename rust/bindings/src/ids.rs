//! Numbering ids.

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{Array, RecordBatch, StringViewArray};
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

/// Borrows the chunks of a frame's only column, through the Arrow stream interface.
fn text_of(frame: &Bound<PyAny>) -> PyResult<Vec<StringViewArray>> {
    let capsule = frame.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds a stream, which the reader moves out of it.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
    let batches: Result<Vec<RecordBatch>, _> = reader.and_then(Iterator::collect);
    let batches = batches.map_err(|error| PyValueError::new_err(error.to_string()))?;
    let chunks = batches.iter().map(|batch| batch.columns().first()?.as_string_view_opt().cloned());
    chunks.collect::<Option<_>>().ok_or_else(|| PyValueError::new_err("expected a column of string views"))
}

#[pyfunction]
pub fn factorize_text<'py>(py: Python<'py>, frames: Vec<Bound<PyAny>>) -> PyResult<Numbered<'py>> {
    let text = frames.iter().map(text_of).collect::<PyResult<Vec<_>>>()?.concat();
    let chunks = text.iter().map(|chunk| {
        (chunk.len(), |row| ids::Text { bytes: chunk.value(row).as_bytes(), view: chunk.views()[row] })
    });
    let ([codes], firsts) = filled(py, text.iter().map(Array::len).sum(), |[codes]| {
        run(py, |workers| ids::factorize(workers, chunks, codes))
    })?;
    Ok((codes, PyArray1::from_vec(py, firsts)))
}

#[pyfunction]
pub fn recode(py: Python, table: In<u32>, mut codes: PyReadwriteArray1<u32>) -> PyResult<()> {
    let (table, codes) = (table.as_slice()?, codes.as_slice_mut()?);
    run(py, |workers| ids::recode(workers, table, codes))
}
