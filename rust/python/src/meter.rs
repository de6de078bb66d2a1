//! An attempt's session behind the core's `Meter`: one crossing for each chunk.

use holdback_core::{Census, Reason, Step};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::budget::{Account, Budget, refusal};
use crate::convert::{bytes_of, detach_if_large, wtf8_of};
use crate::gil_cell::GilCell;
use crate::options::Options;
use crate::session::{Pending, Session};
use crate::spans::{self, Span, commit_error};
use crate::transcript::{Transcript, utf8_of};
use crate::vault::Vault;

pub type PyStep<'py> = (Bound<'py, PyAny>, Option<Pending>, Option<&'static str>);
/// Rule, action, channel and number of findings.
type Count = (String, &'static str, &'static str, u64);
type Summary = (bool, Option<&'static str>, usize, usize, Vec<Count>);

struct Metered {
    session: Session,
    meter: holdback_core::Meter,
    input: Option<Box<Transcript>>,
    output: Option<Box<Transcript>>,
    /// The output with tokens in the places of their values, if there is a vault.
    unrestored: Option<Box<Transcript>>,
    on_input: Option<Py<PyAny>>,
    is_itemized: bool,
    is_closed: bool,
}

impl Metered {
    fn core(&self) -> &holdback_core::Session {
        &self.session.0.session
    }

    #[inline]
    fn note_input(&mut self, chunk: &Bound<PyAny>) -> PyResult<()> {
        // Digests and evidence end where they would if the gate enforced.
        if self.meter.is_counting(self.core()) {
            return Ok(());
        }
        if let Some(on_input) = &self.on_input {
            on_input.call1(chunk.py(), (PyBytes::new(chunk.py(), &utf8_of(chunk)?),))?;
        }
        if let (Some(input), Some(copies)) = (&mut self.input, &mut self.meter.copies) {
            *copies += input.add(chunk)?;
        }
        Ok(())
    }

    #[inline]
    fn push<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<PyStep<'py>> {
        self.note_input(chunk)?;
        let output = self.session.push(chunk)?;
        if self.meter.census.is_some() {
            self.count(chunk)?;
        }
        self.step(output)
    }

    #[cold]
    fn count(&mut self, chunk: &Bound<PyAny>) -> PyResult<()> {
        let bytes = chunk.cast().map_or_else(|_| bytes_of(chunk), wtf8_of)?;
        let (meter, session) = (&mut self.meter, &mut self.session.0.session);
        let held = meter.held_bytes(session);
        detach_if_large(chunk.py(), bytes.len().max(held), move || meter.count(session, &bytes));
        Ok(())
    }

    #[inline]
    fn step<'py>(&mut self, mut output: Bound<'py, PyAny>) -> PyResult<PyStep<'py>> {
        let py = output.py();
        match self.is_itemized {
            true => output = self.take_items(output)?,
            false => self.copy_output(&output)?,
        }
        if self.unrestored.is_some() {
            self.copy_unrestored(py)?;
        }
        let Step { unit, ending } = self.meter.step(&mut self.session.0.session);
        if self.meter.copies.is_none() {
            self.drop_copies();
        }
        let unit = unit.map(|(unit, is_last)| Pending::new(py, unit, is_last));
        Ok((output, unit, ending.map(Reason::code)))
    }

    #[inline]
    fn copy_output(&mut self, piece: &Bound<PyAny>) -> PyResult<()> {
        if let (Some(output), Some(copies)) = (&mut self.output, &mut self.meter.copies) {
            *copies += output.add(piece)?;
        }
        Ok(())
    }

    fn copy_unrestored(&mut self, py: Python) -> PyResult<()> {
        let piece = PyBytes::new(py, &self.session.0.session.take_unrestored());
        if let (Some(copy), Some(copies)) = (&mut self.unrestored, &mut self.meter.copies) {
            *copies += copy.add(&piece)?;
        }
        Ok(())
    }

    fn drop_copies(&mut self) {
        (self.input, self.output) = (None, None);
        if self.unrestored.take().is_some() {
            self.session.0.session.copy_unrestored(false);
        }
    }

    /// One piece of prose, the usual case, stays a `str`.
    fn take_items<'py>(&mut self, nothing: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, items) = (nothing.py(), self.session.take_items());
        for (kind, _, text) in items.iter().filter(|_| self.output.is_some()).collect::<Vec<_>>() {
            // Records come without their punctuation, so they are kept as JSON Lines.
            match *kind {
                "text" => self.copy_output(&PyString::new(py, text))?,
                "record" => self.copy_output(&PyString::new(py, &format!("{text}\n")))?,
                _ => {}
            }
        }
        match items.as_slice() {
            [] => Ok(nothing),
            [("text", _, text)] => text.into_bound_py_any(py),
            _ => PyList::new(py, items).map(Bound::into_any),
        }
    }
}

#[pyclass(frozen, module = "holdback._core")]
pub struct Meter {
    cell: GilCell<Metered>,
    /// Outside the cell, so that `push` can decline what is no chunk while a thread has the rest.
    takes_text: bool,
}

impl Meter {
    #[inline]
    fn owing<'a>(
        &'a self,
        py: Python<'a>,
        owes_verdict: bool,
    ) -> PyResult<std::cell::RefMut<'a, Metered>> {
        let mut metered = self.cell.get(py)?;
        metered.session.owe_verdict(owes_verdict);
        Ok(metered)
    }
}

#[pymethods]
impl Meter {
    #[new]
    #[pyo3(signature = (
        options, format, budget, limits, *, wire, gated, body, attempt_id, document, request_id, slow,
        copy_input, copy_output, on_input, vault = None, census = false,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        options: &Options,
        format: Option<&str>,
        budget: &Budget,
        limits: &Bound<PyAny>,
        wire: bool,
        gated: bool,
        body: bool,
        attempt_id: &str,
        document: Option<&str>,
        request_id: Option<&str>,
        slow: bool,
        copy_input: bool,
        copy_output: bool,
        on_input: Option<Py<PyAny>>,
        vault: Option<&Vault>,
        census: bool,
    ) -> PyResult<Self> {
        let id = Some(attempt_id);
        let session = |gated| {
            Session::new(options, format, wire, gated, body, id, document, request_id, vault)
        };
        let copies_tokens = copy_output && vault.is_some() && document.is_none();
        let mut metered = Metered {
            session: session(gated)?,
            meter: holdback_core::Meter::new(Account::new(budget, limits)?.0, slow),
            input: copy_input.then(Box::default),
            output: copy_output.then(Box::default),
            unrestored: copies_tokens.then(Box::default),
            on_input,
            is_itemized: false,
            is_closed: false,
        };
        metered.session.0.session.copy_unrestored(copies_tokens);
        if census {
            metered.meter.census = Some(Box::new(Census::new(session(false)?.0.session)));
        }
        Ok(Self { takes_text: metered.core().takes_text(), cell: GilCell::new(metered) })
    }

    fn admit(&self, py: Python) -> PyResult<Option<&'static str>> {
        Ok(refusal(self.cell.get(py)?.meter.account.admit()))
    }

    fn close(&self, py: Python) -> PyResult<()> {
        let mut metered = self.cell.get(py)?;
        metered.is_closed = true;
        metered.meter.account.clear();
        Ok(())
    }

    #[pyo3(signature = (chunk, owes_verdict, /))]
    pub fn push<'py>(
        &self,
        chunk: &Bound<'py, PyAny>,
        owes_verdict: bool,
    ) -> PyResult<Option<PyStep<'py>>> {
        let size = match self.takes_text {
            true => chunk.cast::<PyString>().ok().and_then(|text| text.len().ok()),
            false => chunk.cast::<PyBytes>().ok().map(|bytes| bytes.as_bytes().len()),
        };
        let Some(size) = size else { return Ok(None) };
        let metered = &mut *self.owing(chunk.py(), owes_verdict)?;
        if metered.is_closed || !metered.meter.spend_on_chunk(&metered.session.0.session, size) {
            return Ok(None);
        }
        metered.push(chunk).map(Some)
    }

    #[pyo3(signature = (chunk, /))]
    fn reserve(&self, chunk: &Bound<PyAny>) -> PyResult<Option<&'static str>> {
        let metered = &mut *self.cell.get(chunk.py())?;
        let reserved = metered.meter.reserve(&metered.session.0.session, chunk.len()?);
        if reserved.is_err() {
            metered.input = None; // a copy without the chunk would mislead
            metered.note_input(chunk)?;
        }
        Ok(refusal(reserved))
    }

    #[pyo3(signature = (chunk, owes_verdict, /))]
    fn push_heavy<'py>(
        &self,
        chunk: &Bound<'py, PyAny>,
        owes_verdict: bool,
    ) -> PyResult<PyStep<'py>> {
        self.owing(chunk.py(), owes_verdict)?.push(chunk)
    }

    #[pyo3(signature = (done, owes_verdict, /))]
    fn finish<'py>(
        &self,
        py: Python<'py>,
        done: Option<&str>,
        owes_verdict: bool,
    ) -> PyResult<PyStep<'py>> {
        let metered = &mut *self.owing(py, owes_verdict)?;
        metered.meter.is_input_over = true;
        let output = metered.session.finish(py, done);
        let (meter, session) = (&mut metered.meter, &mut metered.session.0.session);
        detach_if_large(py, meter.held_bytes(session), move || {
            meter.finish_counting(session, done)
        });
        metered.step(output)
    }

    #[pyo3(signature = (redactions, retained, owes_verdict, /))]
    fn commit<'py>(
        &self,
        py: Python<'py>,
        redactions: Vec<Span>,
        retained: usize,
        owes_verdict: bool,
    ) -> PyResult<PyStep<'py>> {
        let metered = &mut *self.owing(py, owes_verdict)?;
        metered.meter.retained = retained;
        let session = &mut metered.session.0.session;
        metered.meter.commit(session, &spans::redactions(redactions)).map_err(commit_error)?;
        let output = metered.session.output(py);
        metered.step(output)
    }

    #[pyo3(signature = (reason, retract, owes_verdict, /))]
    fn fail<'py>(
        &self,
        py: Python<'py>,
        reason: &str,
        retract: bool,
        owes_verdict: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.owing(py, owes_verdict)?.session.fail(py, reason, retract)
    }

    fn spend(&self, py: Python) -> PyResult<bool> {
        Ok(self.cell.get(py)?.meter.spend_on_unit())
    }

    pub fn start_turn(&self, py: Python) -> PyResult<()> {
        self.cell.get(py).map(|mut metered| metered.meter.start_turn())
    }

    fn itemize(&self, py: Python) -> PyResult<()> {
        let mut metered = self.cell.get(py)?;
        metered.is_itemized = true;
        metered.session.0.session.collect_items();
        Ok(())
    }

    fn keep_alive(&self, py: Python) -> PyResult<&'static [u8]> {
        Ok(self.cell.get(py)?.core().keep_alive().as_bytes())
    }

    fn take_input<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        self.cell.get(py)?.input.take().map(|input| input.join(py, b"")).transpose()
    }

    #[pyo3(signature = (prefix, /))]
    fn take_output<'py>(
        &self,
        py: Python<'py>,
        prefix: &[u8],
    ) -> PyResult<Option<Bound<'py, PyBytes>>> {
        self.cell.get(py)?.output.take().map(|output| output.join(py, prefix)).transpose()
    }

    #[pyo3(signature = (prefix, /))]
    fn take_unrestored<'py>(
        &self,
        py: Python<'py>,
        prefix: &[u8],
    ) -> PyResult<Option<Bound<'py, PyBytes>>> {
        self.cell.get(py)?.unrestored.take().map(|copy| copy.join(py, prefix)).transpose()
    }

    fn drop_copies(&self, py: Python) -> PyResult<()> {
        self.cell.get(py).map(|mut metered| metered.drop_copies())
    }

    fn summary(&self, py: Python) -> PyResult<Summary> {
        let metered = self.cell.get(py)?;
        let session = metered.core();
        let counts = metered.meter.counts(session).into_iter();
        let findings =
            counts.map(|it| (it.rule.to_owned(), it.action.into(), it.channel.name(), it.findings));
        let (inspected, released) = (session.bytes_inspected(), session.bytes_released());
        Ok((session.retract(), session.finish_reason(), inspected, released, findings.collect()))
    }

    #[getter]
    fn reason(&self, py: Python) -> PyResult<Option<&'static str>> {
        Ok(self.cell.get(py)?.core().reason().map(Reason::code))
    }

    #[getter]
    fn text_sent(&self, py: Python) -> PyResult<bool> {
        Ok(self.cell.get(py)?.core().text_sent())
    }

    #[getter]
    fn held_bytes(&self, py: Python) -> PyResult<usize> {
        Ok(self.cell.get(py)?.core().held_bytes())
    }

    #[getter]
    fn is_heavy(&self, py: Python) -> PyResult<bool> {
        self.cell.get(py).map(|metered| metered.meter.is_heavy(metered.core()))
    }

    #[getter]
    fn is_counting(&self, py: Python) -> PyResult<bool> {
        self.cell.get(py).map(|metered| metered.meter.is_counting(metered.core()))
    }

    #[getter]
    fn is_input_over(&self, py: Python) -> PyResult<bool> {
        Ok(self.cell.get(py)?.meter.is_input_over)
    }

    #[getter]
    fn is_finished(&self, py: Python) -> PyResult<bool> {
        self.cell.get(py).map(|metered| metered.meter.is_finished(metered.core()))
    }
}
