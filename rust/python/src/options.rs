use std::sync::Arc;

use holdback_core::{Limits, Truncation, Unit};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::PolicyError;
use crate::policy::{CompiledPolicy, require_request};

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

fn truncation(choice: &Bound<PyAny>, accept_disclosure: bool) -> PyResult<Truncation> {
    let cause = match choice.extract::<&str>() {
        Ok("all") if accept_disclosure => return Ok(Truncation::All),
        Ok("all") => {
            "release_truncated='all' sends a tail that may be most of a secret; \
            set accept_disclosure=True to use it"
        }
        Ok(_) => "release_truncated must be False, True or 'all'",
        Err(_) if choice.extract()? => return Ok(Truncation::Settled),
        Err(_) => return Ok(Truncation::Withhold),
    };
    Err(PyValueError::new_err(cause))
}

#[pyclass(frozen, module = "holdback._core")]
pub struct Options(pub Arc<holdback_core::Options>);

impl Options {
    /// For a new session.
    pub fn shared(&self) -> PyResult<Arc<holdback_core::Options>> {
        require_request(self.0.policy()).map(|()| Arc::clone(&self.0))
    }
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (
        policy, *, unit, limits, accept_disclosure = false, release_truncated = None,
        lenient_endings = false, allow_non_text = false, split_events = false, sentence_boundary = None,
        max_sentence_chars = 480,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        policy: &CompiledPolicy,
        unit: &str,
        limits: ByteLimits,
        accept_disclosure: bool,
        release_truncated: Option<&Bound<PyAny>>,
        lenient_endings: bool,
        allow_non_text: bool,
        split_events: bool,
        sentence_boundary: Option<&str>,
        max_sentence_chars: isize,
    ) -> PyResult<Self> {
        let invalid = PyValueError::new_err::<&'static str>;
        let unit = Unit::from_name(unit, accept_disclosure).map_err(invalid)?;
        let mut options = holdback_core::Options::new(Arc::clone(&policy.0), unit)
            .map_err(PolicyError::new_err)?;
        options.limits = limits.into();
        if let Some(choice) = release_truncated {
            options.release_truncated = truncation(choice, accept_disclosure)?;
        }
        options.lenient_endings = lenient_endings;
        options.allow_non_text = allow_non_text;
        options.split_events = split_events;
        options.set_max_sentence_chars(max_sentence_chars).map_err(invalid)?;
        if let Some(pattern) = sentence_boundary {
            options.set_sentence_boundary(pattern).map_err(PyValueError::new_err)?;
        }
        Ok(Self(Arc::new(options)))
    }

    #[pyo3(signature = (policy, /))]
    fn with_policy(&self, policy: &CompiledPolicy) -> PyResult<Self> {
        let options = self.0.with_policy(Arc::clone(&policy.0)).map_err(PolicyError::new_err)?;
        Ok(Self(Arc::new(options)))
    }
}
