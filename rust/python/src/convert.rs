//! Python's text and bytes, in and out.

use std::borrow::Cow;

use holdback_core::{Format, Session};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// Below this size, the work takes less time than handing the GIL over.
const DETACH_BYTES: usize = 8 * 1024;

#[inline]
pub fn detach_if_large<T: Ungil>(py: Python, size: usize, work: impl FnOnce() -> T + Ungil) -> T {
    if size < DETACH_BYTES { work() } else { py.detach(work) }
}

pub fn format_named(name: &str) -> PyResult<&'static Format> {
    Format::all().find(|format| format.name == name).ok_or_else(|| {
        let known = Vec::from_iter(Format::all().map(|format| format.name)).join(", ");
        PyValueError::new_err(format!("unknown format '{name}'; use one of {known}"))
    })
}

#[inline]
pub fn bytes_of<'a>(chunk: &'a Bound<PyAny>) -> PyResult<Cow<'a, [u8]>> {
    match chunk.cast::<PyBytes>() {
        Ok(bytes) => Ok(bytes.as_bytes().into()),
        Err(_) => {
            let buffer = PyBuffer::<u8>::get(chunk)
                .map_err(|_| PyTypeError::new_err("a chunk must be bytes"))?;
            Ok(buffer.to_vec(chunk.py())?.into())
        }
    }
}

/// A `str` that has surrogates, with those that stand in pairs joined.
pub fn with_pairs_joined<'py>(text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyString>> {
    let codec = ("utf-16-le", "surrogatepass");
    Ok(text.call_method1("encode", codec)?.call_method1("decode", codec)?.cast_into()?)
}

/// A delta that may have halves of surrogate pairs at its ends.
pub fn wtf8_of<'a>(delta: &'a Bound<PyString>) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(text) = delta.to_str() {
        return Ok(text.as_bytes().into());
    }
    let encoded = with_pairs_joined(delta)?.call_method1("encode", ("utf-8", "surrogatepass"))?;
    Ok(bytes_of(&encoded)?.into_owned().into())
}

/// A session, fed from Python.
pub struct Stream {
    pub session: Session,
}

impl Stream {
    pub fn new(session: Session) -> Self {
        Self { session }
    }

    /// Pushes a delta and returns the released text: the caller's own object if it is just that.
    #[inline]
    pub fn relay_text<'py>(
        &mut self,
        delta: &Bound<'py, PyString>,
    ) -> PyResult<Bound<'py, PyString>> {
        let py = delta.py();
        let Ok(text) = delta.to_str() else {
            let bytes = wtf8_of(delta)?;
            detach_if_large(py, bytes.len(), || self.session.push_wtf8(&bytes));
            return Ok(self.take_text(py));
        };
        detach_if_large(py, text.len(), || self.session.push_text(text));
        Ok(self.session.take_text(|released| {
            match released == text && delta.is_exact_instance_of::<PyString>() {
                true => delta.clone(),
                false => PyString::new(py, released),
            }
        }))
    }

    pub fn finish(&mut self, py: Python, finish_reason: Option<&str>) {
        detach_if_large(py, self.session.held_bytes(), || self.session.finish(finish_reason));
    }

    pub fn take_text<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyString> {
        self.session.take_text(|released| PyString::new(py, released))
    }

    /// Pushes a chunk of the wire and returns the released bytes, likewise.
    #[inline]
    pub fn relay<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = self.push_bytes(chunk)?;
        Ok(self.session.take_bytes(|released| match chunk.cast_exact::<PyBytes>() {
            Ok(own) if released == &*bytes => own.clone(),
            _ => PyBytes::new(chunk.py(), released),
        }))
    }

    #[inline]
    pub fn push_bytes<'a>(&mut self, chunk: &'a Bound<PyAny>) -> PyResult<Cow<'a, [u8]>> {
        let bytes = bytes_of(chunk)?;
        detach_if_large(chunk.py(), bytes.len(), || self.session.push_bytes(&bytes));
        Ok(bytes)
    }

    pub fn take_bytes<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyBytes> {
        self.session.take_bytes(|released| PyBytes::new(py, released))
    }
}
