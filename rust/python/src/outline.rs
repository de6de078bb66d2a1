//! What routing needs to know of a request's body.

use holdback_core::Outline;
use pyo3::prelude::*;

use crate::convert::detach_if_large;
use crate::errors::withheld;

/// Whether the body is JSON, and its `stream` member.
#[pyfunction]
#[pyo3(signature = (body, /))]
pub fn outline(py: Python, body: &[u8]) -> PyResult<(bool, Option<bool>)> {
    match detach_if_large(py, body.len(), || Outline::of(body)) {
        Ok(outline) => Ok((outline.is_some(), outline.and_then(|outline| outline.stream))),
        Err(reason) => Err(withheld(py, reason, false)),
    }
}
