use std::collections::BTreeMap;

use holdback_core::{Delivery, Reason, UnitKind};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::convert::{Stream, format_named};
use crate::options::Options;
use crate::spans::{self, Span, commit_error};
use crate::vault::Vault;

fn kind_name(kind: UnitKind, prose: &'static str) -> &'static str {
    match kind {
        UnitKind::Prose | UnitKind::Punctuation => prose,
        UnitKind::Record => "record",
        UnitKind::ToolCall => "tool_call",
        UnitKind::End => "end",
    }
}

#[pyclass(frozen, get_all, module = "holdback._core")]
pub struct Pending {
    number: u64,
    kind: &'static str,
    channel: &'static str,
    channel_id: usize,
    tool: Option<String>,
    text: Py<PyString>,
    repeated: String,
    sentences: usize,
    is_last: bool,
}

impl Pending {
    pub fn new(py: Python, unit: holdback_core::Pending, is_last: bool) -> Self {
        Self {
            number: unit.number,
            kind: kind_name(unit.kind, "prose"),
            channel: unit.channel.name(),
            channel_id: unit.channel_id,
            tool: unit.tool,
            text: PyString::new(py, &unit.text).unbind(),
            repeated: unit.repeated,
            sentences: unit.sentences,
            is_last,
        }
    }
}

#[pyclass(module = "holdback._core")]
pub struct Session(pub Stream);

impl Session {
    pub fn output<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyAny> {
        match self.0.session.gives_text() {
            true => self.0.take_text(py).into_any(),
            false => self.0.take_bytes(py).into_any(),
        }
    }
}

#[pymethods]
impl Session {
    #[new]
    #[pyo3(signature = (options, format = None, *, wire = false, gated = false, body = false, attempt_id = None, document = None, request_id = None, vault = None))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    pub fn new(
        options: &Options,
        format: Option<&str>,
        wire: bool,
        gated: bool,
        body: bool,
        attempt_id: Option<&str>,
        document: Option<&str>,
        request_id: Option<&str>,
        vault: Option<&Vault>,
    ) -> PyResult<Self> {
        let document = document.map(str::parse).transpose();
        let document = document.map_err(|_| PyValueError::new_err("no such kind of document"))?;
        let delivery = match (format.map(format_named).transpose()?, wire) {
            (None, false) => document.map_or(Delivery::Text, Delivery::Document),
            (None, true) => return Err(PyValueError::new_err("wire output needs a format")),
            (Some(format), false) => Delivery::WireToText(format),
            (Some(format), true) => Delivery::Wire { format, body },
        };
        let (options, vault) = (options.shared()?, vault.map(Vault::shared));
        let mut session =
            holdback_core::Session::with_vault(options, delivery, gated, attempt_id, vault);
        if let Some(id) = request_id {
            session.set_request_id(id);
        }
        Ok(Self(Stream::new(session)))
    }

    #[pyo3(signature = (chunk, /))]
    pub fn push<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if !self.0.session.gives_text() {
            return Ok(self.0.relay(chunk)?.into_any());
        }
        if self.0.session.takes_text() {
            return Ok(self.0.relay_text(chunk.cast()?)?.into_any());
        }
        self.0.push_bytes(chunk)?;
        Ok(self.output(chunk.py()))
    }

    #[pyo3(signature = (done = None, /))]
    pub fn finish<'py>(&mut self, py: Python<'py>, done: Option<&str>) -> Bound<'py, PyAny> {
        self.0.finish(py, done);
        self.output(py)
    }

    #[pyo3(signature = (reason, /, *, retract = false))]
    pub fn fail<'py>(
        &mut self,
        py: Python<'py>,
        reason: &str,
        retract: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let reason = reason.parse().ok().filter(|reason| *reason != Reason::Released);
        self.0.session.revoke(
            reason.ok_or_else(|| PyValueError::new_err("not the code of a failure"))?,
            retract,
        );
        Ok(self.output(py))
    }

    fn next_pending(&mut self, py: Python) -> Option<Pending> {
        self.0.session.next_pending().map(|unit| Pending::new(py, unit, false))
    }

    #[pyo3(signature = (number, redactions = Vec::new(), /))]
    fn commit<'py>(
        &mut self,
        py: Python<'py>,
        number: u64,
        redactions: Vec<Span>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.0.session.commit(number, &spans::redactions(redactions)).map_err(commit_error)?;
        Ok(self.output(py))
    }

    #[pyo3(signature = (owes, /))]
    pub fn owe_verdict(&mut self, owes: bool) {
        self.0.session.owes_verdict = owes;
    }

    fn keep_alive(&self) -> &'static [u8] {
        self.0.session.keep_alive().as_bytes()
    }

    fn collect_items(&mut self) {
        self.0.session.collect_items();
    }

    pub fn take_items(&mut self) -> Vec<(&'static str, String, String)> {
        self.0
            .session
            .take_items()
            .into_iter()
            .map(|item| (kind_name(item.kind, "text"), item.name, item.text))
            .collect()
    }

    #[getter]
    fn reason(&self) -> Option<&'static str> {
        self.0.session.reason().map(Reason::code)
    }

    #[getter]
    fn retract(&self) -> bool {
        self.0.session.retract()
    }

    #[getter]
    fn text_sent(&self) -> bool {
        self.0.session.text_sent()
    }

    #[getter]
    fn finish_reason(&self) -> Option<&'static str> {
        self.0.session.finish_reason()
    }

    #[getter]
    fn held_bytes(&self) -> usize {
        self.0.session.held_bytes()
    }

    #[getter]
    fn bytes_inspected(&self) -> usize {
        self.0.session.bytes_inspected()
    }

    #[getter]
    fn bytes_released(&self) -> usize {
        self.0.session.bytes_released()
    }

    fn finding_counts(&self) -> BTreeMap<&str, u64> {
        self.0.session.finding_counts().collect()
    }
}
