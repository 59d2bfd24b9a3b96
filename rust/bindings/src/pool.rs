//! The thread pool, and running work on it without the GIL.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use offpolicy_core::Error;
use offpolicy_core::workers::Workers;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

struct State {
    /// 0 leaves the choice to rayon: `RAYON_NUM_THREADS`, or every core.
    threads: usize,
    /// With the id of the process that made it: a forked child has none of its threads.
    pool: Option<(u32, Arc<ThreadPool>)>,
}

// Locked only under the GIL, so a fork never finds it held.
static STATE: Mutex<State> = Mutex::new(State { threads: 0, pool: None });

fn pool(threads: Option<usize>) -> PyResult<Arc<ThreadPool>> {
    let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    match state.pool.take() {
        Some((owner, pool)) if owner != process => std::mem::forget(pool),
        Some(kept) if threads.is_none() => return Ok(state.pool.insert(kept).1.clone()),
        _ => {}
    }
    state.threads = threads.unwrap_or(state.threads);
    let built = ThreadPoolBuilder::new().num_threads(state.threads).build();
    let built = built.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    Ok(state.pool.insert((process, Arc::new(built))).1.clone())
}

#[pyfunction]
pub fn set_threads(count: usize) -> PyResult<()> {
    pool(Some(count)).map(drop)
}

#[pyfunction]
pub fn get_threads() -> PyResult<usize> {
    Ok(pool(None)?.current_num_threads())
}

/// Runs `work` with the GIL released. A signal stops it, and raises what the signal's handler raised.
pub fn run<T: Send>(
    py: Python,
    work: impl FnOnce(&Workers) -> offpolicy_core::Result<T> + Send,
) -> PyResult<T> {
    let pool = pool(None)?;
    let signalled = OnceLock::new();
    let interrupted =
        || Python::attach(|py| py.check_signals()).map_err(|error| signalled.set(error)).is_err();
    let result = py.detach(|| work(&Workers::new(&pool, &interrupted)));
    signalled.into_inner().map_or(result.map_err(raised), Err)
}

pub fn raised(error: Error) -> PyErr {
    match error {
        Error::Interrupted => PyRuntimeError::new_err(error.to_string()),
        Error::Invalid(message) => PyValueError::new_err(message),
    }
}
