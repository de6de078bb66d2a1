use std::sync::Arc;

use holdback_core::{Delivery, Reason, Session};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::convert::{Stream, format_named};
use crate::errors::withheld;
use crate::options::Options;

#[pyclass(subclass, module = "holdback._core")]
pub struct TextGuard(Stream);

impl TextGuard {
    #[inline]
    fn check(&self, py: Python) -> PyResult<()> {
        let session = &self.0.session;
        match session.reason().filter(|_| session.is_withheld()) {
            Some(reason) => Err(withheld(py, reason, session.retract())),
            None => Ok(()),
        }
    }
}

#[pymethods]
impl TextGuard {
    #[new]
    #[pyo3(signature = (options, /))]
    fn new(options: &Options) -> Self {
        Self(Stream::new(Session::new(Arc::clone(&options.0), Delivery::Text, false, None)))
    }

    #[pyo3(signature = (text, /))]
    fn push<'py>(&mut self, text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyString>> {
        let released = self.0.relay_text(text)?;
        if self.0.session.reason().is_some() {
            self.check(text.py())?;
            return Err(PyRuntimeError::new_err(
                "the guard has finished; make one for each response",
            ));
        }
        Ok(released)
    }

    #[pyo3(signature = (reason = "stop", /))]
    fn finish<'py>(&mut self, py: Python<'py>, reason: &str) -> PyResult<Bound<'py, PyString>> {
        self.0.finish(py, Some(reason));
        self.check(py)?;
        Ok(self.0.take_text(py))
    }

    #[getter]
    fn reason(&self) -> Option<&'static str> {
        self.0.session.reason().map(Reason::code)
    }
}

#[pyclass(subclass, module = "holdback._core")]
pub struct WireGuard(Stream);

#[pymethods]
impl WireGuard {
    #[new]
    #[pyo3(signature = (options, format, body, attempt_id, /))]
    fn new(options: &Options, format: &str, body: bool, attempt_id: &str) -> PyResult<Self> {
        let delivery = Delivery::Wire { format: format_named(format)?, body };
        Ok(Self(Stream::new(Session::new(
            Arc::clone(&options.0),
            delivery,
            false,
            Some(attempt_id),
        ))))
    }

    #[pyo3(signature = (chunk, /))]
    fn push<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
        self.0.relay(chunk)
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyBytes> {
        self.0.finish(py, None);
        self.0.take_bytes(py)
    }

    #[getter]
    fn reason(&self) -> Option<&'static str> {
        self.0.session.reason().map(Reason::code)
    }
}
