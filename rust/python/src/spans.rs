//! A scanner's spans, as `(start, end, replacement)` in characters.

use holdback_core::{CommitError, Redaction, compose_redactions};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub type Span = (isize, isize, String);

/// A negative offset becomes one that is out of range.
pub fn redactions(spans: Vec<Span>) -> Vec<Redaction> {
    let convert = |(start, end, replacement): Span| Redaction {
        range: start.cast_unsigned()..end.cast_unsigned(),
        replacement: replacement.into(),
    };
    spans.into_iter().map(convert).collect()
}

pub fn commit_error(error: CommitError) -> PyErr {
    match error {
        CommitError::Revoked => PyRuntimeError::new_err("the response has ended"),
        CommitError::OutOfOrder => PyRuntimeError::new_err("units are committed once, in order"),
        CommitError::BadSpan => {
            PyValueError::new_err("a span is empty, unlabelled or outside the text")
        }
    }
}

#[pyfunction]
#[pyo3(signature = (earlier, later, /))]
pub fn compose_spans(earlier: Vec<Span>, later: Vec<Span>) -> Vec<(usize, usize, String)> {
    let length = |text: &str| text.chars().count();
    let all = compose_redactions(0, &redactions(earlier), &redactions(later), length);
    all.into_iter().map(|it| (it.range.start, it.range.end, it.replacement.to_string())).collect()
}
