use std::sync::Arc;

use holdback_core::{CommitError, Origin, PseudonymSpec, Terms, in_bytes};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::detach_if_large;
use crate::errors::withheld;
use crate::spans::{self, Span, commit_error};

pub fn origins_named(names: &[String]) -> Result<Vec<Origin>, &'static str> {
    let origins = names.iter().map(|name| name.parse()).collect::<Result<_, _>>();
    origins.or(Err("a part of a request is system, user or tool"))
}

pub fn pseudonym_spec(
    restore_to: Vec<String>,
    restore_from: &[String],
) -> Result<PseudonymSpec, &'static str> {
    Ok(PseudonymSpec { restore_to, restore_from: origins_named(restore_from)? })
}

#[pyclass(frozen, module = "holdback._core")]
pub struct TokenTerms(Terms);

#[pymethods]
impl TokenTerms {
    #[new]
    #[pyo3(signature = (author, restore_to, restore_from, /))]
    fn new(author: &str, restore_to: Vec<String>, restore_from: Vec<String>) -> PyResult<Self> {
        let spec = pseudonym_spec(restore_to, &restore_from).map_err(PyValueError::new_err)?;
        Terms::new(author, &spec).map(Self).map_err(PyValueError::new_err)
    }
}

#[pyclass(frozen, subclass, module = "holdback._core")]
pub struct Vault(Arc<holdback_core::Vault>);

impl Vault {
    pub fn shared(&self) -> Arc<holdback_core::Vault> {
        Arc::clone(&self.0)
    }
}

#[pymethods]
impl Vault {
    #[new]
    #[pyo3(signature = (key, scope, /))]
    fn new(key: &[u8], scope: &[u8]) -> PyResult<Self> {
        let vault = holdback_core::Vault::new(key, scope);
        vault
            .map(|it| Self(Arc::new(it)))
            .ok_or_else(|| PyValueError::new_err("the key is too short"))
    }

    #[getter]
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[pyo3(signature = (text, spans, terms, /))]
    fn replacements(
        &self,
        py: Python,
        text: &str,
        spans: Vec<Span>,
        terms: Option<&TokenTerms>,
    ) -> PyResult<Vec<(usize, usize, String)>> {
        let spans = in_bytes(text, &spans::redactions(spans));
        let spans = spans.ok_or_else(|| commit_error(CommitError::BadSpan))?;
        let replace = || self.0.replacements(text, &spans, terms.map(|it| &it.0));
        let all = detach_if_large(py, text.len(), replace)
            .map_err(|reason| withheld(py, reason, false))?;
        let starts = Vec::from_iter(text.char_indices().map(|(at, _)| at));
        let place = |offset: usize| starts.partition_point(|start| *start < offset);
        Ok(all
            .iter()
            .map(|it| (place(it.range.start), place(it.range.end), it.replacement.to_string()))
            .collect())
    }
}
