//! What a gate counts for every chunk. In Python the counting would cost more than the matching.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString, PyTuple};

use crate::session::Session;

/// The credit that a chunk takes besides its length.
pub const CHUNK_COST: isize = 64;

#[pyclass(weakref, get_all, set_all, module = "holdback._core")]
pub struct Budget {
    open_streams: isize,
    buffered_bytes: isize,
}

#[pymethods]
impl Budget {
    #[new]
    fn new() -> Self {
        Self { open_streams: 0, buffered_bytes: 0 }
    }
}

#[pyclass(module = "holdback._core")]
pub struct Meter {
    session: Py<Session>,
    budget: Py<Budget>,
    max_buffered_bytes: isize,
    #[pyo3(get, set)]
    credit: isize,
    #[pyo3(get, set)]
    held: isize,
}

#[pymethods]
impl Meter {
    #[new]
    #[pyo3(signature = (session, budget, max_buffered_bytes, /))]
    fn new(session: Py<Session>, budget: Py<Budget>, max_buffered_bytes: isize) -> Self {
        Self { session, budget, max_buffered_bytes, credit: 0, held: 0 }
    }

    #[pyo3(signature = (chunk, /))]
    fn push<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = chunk.py();
        let mut session = self.session.try_borrow_mut(py)?;
        let is_expected = match session.core().takes_text() {
            true => chunk.is_exact_instance_of::<PyString>(),
            false => chunk.is_exact_instance_of::<PyBytes>(),
        };
        let cost = if is_expected { chunk.len()?.cast_signed() + CHUNK_COST } else { isize::MAX };
        if cost > self.credit {
            return Ok(None);
        }
        self.credit -= cost;
        let output = session.push(chunk)?;
        let (held, mut budget) =
            (session.core().held_bytes().cast_signed(), self.budget.try_borrow_mut(py)?);
        let buffered = budget.buffered_bytes + held - self.held;
        if session.core().reason().is_some()
            || held > self.held && buffered > self.max_buffered_bytes
        {
            drop(budget);
            return Ok(Some(PyTuple::new(py, [output])?.into_any()));
        }
        (budget.buffered_bytes, self.held) = (buffered, held);
        Ok(Some(output))
    }
}
