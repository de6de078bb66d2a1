//! A growing copy of a stream, for replay or evidence.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// Smaller pieces are packed into parts of this size; larger ones are kept by reference.
const PART_BYTES: usize = 8 * 1024;

/// Bytes as they are; text encoded, with half a surrogate pair at a cut allowed.
#[inline]
pub fn utf8_of<'a>(piece: &'a Bound<PyAny>) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(bytes) = piece.cast::<PyBytes>() {
        return Ok(bytes.as_bytes().into());
    }
    match piece.cast::<PyString>()?.to_str() {
        Ok(text) => Ok(text.as_bytes().into()),
        Err(_) => {
            Ok(Cow::Owned(piece.call_method1("encode", ("utf-8", "surrogatepass"))?.extract()?))
        }
    }
}

#[derive(Default)]
pub struct Transcript {
    parts: Vec<Py<PyAny>>,
    packed: Vec<u8>,
}

impl Transcript {
    /// Returns the size of `piece`, a `str` or `bytes`.
    #[inline]
    pub fn add(&mut self, piece: &Bound<PyAny>) -> PyResult<usize> {
        let bytes = utf8_of(piece)?;
        if self.packed.len() + bytes.len() > PART_BYTES {
            self.seal(piece.py());
        }
        match bytes.len() > PART_BYTES {
            true => self.parts.push(piece.clone().unbind()),
            false => self.packed.extend_from_slice(&bytes),
        }
        Ok(bytes.len())
    }

    fn seal(&mut self, py: Python) {
        self.parts.push(PyBytes::new(py, &self.packed).into_any().unbind());
        self.packed.clear();
    }

    /// All of it, after `prefix`.
    pub fn join<'py>(self, py: Python<'py>, prefix: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
        let parts = self.parts.iter().map(|part| utf8_of(part.bind(py)));
        let mut parts = parts.collect::<PyResult<Vec<_>>>()?;
        parts.insert(0, prefix.into());
        parts.push(self.packed.as_slice().into());
        PyBytes::new_with(py, parts.iter().map(|part| part.len()).sum(), |mut room| {
            Ok(parts.iter().try_for_each(|part| std::io::Write::write_all(&mut room, part))?)
        })
    }
}
