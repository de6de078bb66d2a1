use std::sync::Arc;

use holdback_core::{Limits, Unit};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::PolicyError;
use crate::policy::CompiledPolicy;

#[derive(FromPyObject)]
pub struct ByteLimits {
    max_event_bytes: usize,
    max_total_bytes: usize,
    max_held_bytes: usize,
}

impl From<ByteLimits> for Limits {
    fn from(ByteLimits { max_event_bytes, max_total_bytes, max_held_bytes }: ByteLimits) -> Self {
        Self { max_event_bytes, max_total_bytes, max_held_bytes }
    }
}

#[pyclass(frozen, module = "holdback._core")]
pub struct Options(pub Arc<holdback_core::Options>);

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (
        policy, *, unit, limits, accept_disclosure = false, release_truncated = false,
        allow_non_text = false, sentence_boundary = None, max_sentence_chars = 480,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        policy: &CompiledPolicy,
        unit: &str,
        limits: ByteLimits,
        accept_disclosure: bool,
        release_truncated: bool,
        allow_non_text: bool,
        sentence_boundary: Option<&str>,
        max_sentence_chars: isize,
    ) -> PyResult<Self> {
        let invalid = PyValueError::new_err::<&'static str>;
        let unit = Unit::from_name(unit, accept_disclosure).map_err(invalid)?;
        let mut options = holdback_core::Options::new(Arc::clone(&policy.0), unit)
            .map_err(PolicyError::new_err)?;
        options.limits = limits.into();
        options.release_truncated = release_truncated;
        options.allow_non_text = allow_non_text;
        options.set_max_sentence_chars(max_sentence_chars).map_err(invalid)?;
        if let Some(pattern) = sentence_boundary {
            options.set_sentence_boundary(pattern).map_err(PyValueError::new_err)?;
        }
        Ok(Self(Arc::new(options)))
    }
}
