use std::sync::Arc;

use holdback_core::{Quota, Reason};
use pyo3::intern;
use pyo3::prelude::*;

#[pyclass(frozen, weakref, module = "holdback._core")]
pub struct Budget(Arc<holdback_core::Budget>);

#[pymethods]
impl Budget {
    #[new]
    fn new() -> Self {
        Self(Arc::default())
    }

    #[getter]
    fn open_streams(&self) -> usize {
        self.0.open_streams()
    }

    #[getter]
    fn buffered_bytes(&self) -> usize {
        self.0.buffered_bytes()
    }
}

pub fn refusal(result: Result<(), Reason>) -> Option<&'static str> {
    result.err().map(Reason::code)
}

#[pyclass(module = "holdback._core")]
pub struct Account(pub holdback_core::Account);

#[pymethods]
impl Account {
    #[new]
    #[pyo3(signature = (budget, limits, /))]
    pub fn new(budget: &Budget, limits: &Bound<PyAny>) -> PyResult<Self> {
        let (py, limit) = (limits.py(), |name| limits.getattr(name)?.extract());
        let quota = Quota {
            max_streams: limit(intern!(py, "max_streams"))?,
            max_buffered_bytes: limit(intern!(py, "max_buffered_bytes"))?,
            max_held_bytes: limit(intern!(py, "max_held_bytes"))?,
        };
        Ok(Self(holdback_core::Account::new(Arc::clone(&budget.0), quota)))
    }

    fn admit(&mut self) -> Option<&'static str> {
        refusal(self.0.admit())
    }

    #[pyo3(signature = (size, /))]
    fn add(&mut self, size: usize) -> Option<&'static str> {
        refusal(self.0.add(size))
    }

    #[pyo3(signature = (size, /))]
    fn remove(&mut self, size: usize) {
        self.0.remove(size);
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}
