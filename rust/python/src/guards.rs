use std::ffi::CStr;

use holdback_core::{Delivery, Reason, Session};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::convert::{Stream, format_named};
use crate::errors::withheld;
use crate::gil_cell::GilCell;
use crate::one_argument::OneArgument;
use crate::options::Options;
use crate::vault::Vault;

#[pyclass(frozen, subclass, module = "holdback._core")]
pub struct TextGuard(GilCell<Stream>);

#[inline]
fn raise_if_withheld(py: Python, session: &Session) -> PyResult<()> {
    match session.reason().filter(|_| session.is_withheld()) {
        Some(reason) => Err(withheld(py, reason, session.retract())),
        None => Ok(()),
    }
}

impl OneArgument for TextGuard {
    const METHOD: &CStr = c"push";
    const SIGNATURE: &CStr = c"push($self, text, /)\n--\n\n";

    #[inline]
    fn call<'py>(&self, text: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let mut stream = self.0.get(text.py())?;
        let released = stream.relay_text(text.cast()?)?;
        if stream.session.reason().is_some() {
            raise_if_withheld(text.py(), &stream.session)?;
            return Err(PyRuntimeError::new_err(
                "the guard has finished; make one for each response",
            ));
        }
        Ok(released.into_any())
    }
}

#[pymethods]
impl TextGuard {
    #[new]
    #[pyo3(signature = (options, vault = None, /))]
    fn new(options: &Options, vault: Option<&Vault>) -> PyResult<Self> {
        let (options, vault) = (options.shared()?, vault.map(Vault::shared));
        let session = Session::with_vault(options, Delivery::Text, false, None, vault);
        Ok(Self(GilCell::new(Stream::new(session))))
    }

    #[pyo3(signature = (reason = "stop", /))]
    fn finish<'py>(&self, py: Python<'py>, reason: Option<&str>) -> PyResult<Bound<'py, PyString>> {
        let mut stream = self.0.get(py)?;
        stream.finish(py, Some(reason.unwrap_or_default()));
        raise_if_withheld(py, &stream.session)?;
        Ok(stream.take_text(py))
    }

    #[getter]
    fn reason(&self, py: Python) -> PyResult<Option<&'static str>> {
        Ok(self.0.get(py)?.session.reason().map(Reason::code))
    }
}

#[pyclass(frozen, subclass, module = "holdback._core")]
pub struct WireGuard(GilCell<Stream>);

impl OneArgument for WireGuard {
    const METHOD: &CStr = c"push";
    const SIGNATURE: &CStr = c"push($self, chunk, /)\n--\n\n";

    #[inline]
    fn call<'py>(&self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        Ok(self.0.get(chunk.py())?.relay(chunk)?.into_any())
    }
}

#[pymethods]
impl WireGuard {
    #[new]
    #[pyo3(signature = (options, format, body, attempt_id, vault = None, /))]
    fn new(
        options: &Options,
        format: &str,
        body: bool,
        attempt_id: &str,
        vault: Option<&Vault>,
    ) -> PyResult<Self> {
        let delivery = Delivery::Wire { format: format_named(format)?, body };
        let (options, vault) = (options.shared()?, vault.map(Vault::shared));
        let session = Session::with_vault(options, delivery, false, Some(attempt_id), vault);
        Ok(Self(GilCell::new(Stream::new(session))))
    }

    fn finish<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut stream = self.0.get(py)?;
        stream.finish(py, None);
        Ok(stream.take_bytes(py))
    }

    #[getter]
    fn reason(&self, py: Python) -> PyResult<Option<&'static str>> {
        Ok(self.0.get(py)?.session.reason().map(Reason::code))
    }
}
