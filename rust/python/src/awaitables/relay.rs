//! Reading a source, and pushing its chunks until there is something to tell.

use std::time::Instant;

use pyo3::exceptions::PyStopAsyncIteration;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, intern};

use super::eager::Eager;
use super::protocol::{
    Next, Object, Resumption, Return, Stepped, bound, iterator_of, resume, thrown, yield_or_return,
};
use super::tasks;
use crate::meter::Meter;

#[pyclass(module = "holdback._core")]
#[derive(Default)]
pub struct Relay {
    /// The source's `__anext__`.
    #[pyo3(get, set)]
    next_chunk: Option<Py<PyAny>>,
    /// Instead of that, on a strand: it is yielded for the caller's thread to call.
    #[pyo3(get, set)]
    blocking_read: Option<Py<PyAny>>,
    /// Says what it means that a read raised or was interrupted.
    #[pyo3(get, set)]
    cut_short: Option<Py<PyAny>>,
    /// None on a strand, where no task reads.
    #[pyo3(get, set)]
    event_loop: Option<Py<PyAny>>,
    /// Without one, chunks are returned as they are.
    #[pyo3(get, set)]
    pub(super) meter: Option<Py<Meter>>,
    #[pyo3(get, set)]
    pub(super) eager: Option<Py<Eager>>,
    #[pyo3(get, set)]
    is_interrupted: bool,
    /// Set by the attempt's loop while its next wait would be this relay's, and nothing else.
    #[pyo3(get, set)]
    pub(super) has_short_cut: bool,
    /// The task that is in a read, and its count of cancellations when that began.
    #[pyo3(get)]
    reader: Option<Py<PyAny>>,
    #[pyo3(get)]
    cancelling: usize,
    /// The source's awaitable, unless the read is a blocking one, and when it began.
    read: Option<(Option<Py<PyIterator>>, Instant)>,
    /// Since when a reader has been inside the attempt, which admits one at a time.
    pub(super) attended_since: Option<Instant>,
}

impl Relay {
    pub(super) fn task<'py>(slf: &Bound<'py, Self>) -> PyResult<Option<Object<'py>>> {
        bound(slf.py(), &slf.borrow().event_loop).as_ref().map(tasks::current).transpose()
    }

    /// The first step, in `reader`.
    pub(super) fn begin<'py>(
        slf: &Bound<'py, Self>,
        reader: Option<Object<'py>>,
        now: Instant,
    ) -> PyResult<Stepped<'py>> {
        if slf.borrow().is_interrupted {
            return Self::advance(slf, Ok(Return(slf.py().None().into_bound(slf.py()))));
        }
        if let Some(reader) = reader {
            let cancelling = reader.call_method0(intern!(slf.py(), "cancelling"))?.extract()?;
            let mut relay = slf.borrow_mut();
            (relay.reader, relay.cancelling) = (Some(reader.unbind()), cancelling);
        }
        Self::advance(slf, Self::ask_source(slf, now))
    }

    pub(super) fn step<'py>(
        slf: &Bound<'py, Self>,
        with: Resumption<'py>,
    ) -> PyResult<Stepped<'py>> {
        let read = slf.borrow().read.as_ref().map(|(read, _)| bound(slf.py(), read));
        match read {
            Some(Some(read)) => Self::advance(slf, resume(&read, with)),
            Some(None) => Self::advance(
                slf,
                with.and_then(|chunk| match chunk.is_none() {
                    true => Err(PyStopAsyncIteration::new_err(())),
                    false => Ok(Return(chunk)),
                }),
            ),
            None => with.and_then(|_| Self::begin(slf, Self::task(slf)?, Instant::now())),
        }
    }

    fn ask_source<'py>(slf: &Bound<'py, Self>, now: Instant) -> PyResult<Stepped<'py>> {
        let py = slf.py();
        let blocking_read = bound(py, &slf.borrow().blocking_read);
        if let Some(blocking_read) = blocking_read {
            slf.borrow_mut().read = Some((None, now));
            return Ok(Next(blocking_read));
        }
        let next_chunk = bound(py, &slf.borrow().next_chunk).into_bound_py_any(py)?;
        let read = iterator_of(next_chunk.call0()?)?;
        let _last = slf.borrow_mut().read.replace((Some(read.clone().unbind()), now));
        read.send(py.None().bind(py))
    }

    /// Goes on from what the source did, until it waits or there is something to tell.
    fn advance<'py>(
        slf: &Bound<'py, Self>,
        mut stepped: PyResult<Stepped<'py>>,
    ) -> PyResult<Stepped<'py>> {
        let py = slf.py();
        let result = loop {
            let chunk = match stepped {
                Ok(Next(_)) => {
                    if let Some(meter) = &slf.borrow().meter {
                        meter.get().start_turn(py)?; // other tasks are about to have theirs
                    }
                    return stepped;
                }
                Ok(Return(chunk)) if !slf.borrow().is_interrupted => chunk,
                ended => {
                    let cut_short = bound(py, &slf.borrow().cut_short).into_bound_py_any(py)?;
                    let signal = cut_short.call1((ended.err(),));
                    break signal.and_then(|signal| (py.None(), signal).into_bound_py_any(py));
                }
            };
            let meter = bound(py, &slf.borrow().meter);
            match meter.map_or(Ok(None), |meter| meter.get().push(&chunk, false)) {
                Ok(Some((output, None, None))) if !output.is_truthy()? => {}
                Ok(Some((output, None, None))) => break Ok(output),
                pushed => break pushed.and_then(|step| (step, chunk).into_bound_py_any(py)),
            }
            stepped = Self::ask_source(slf, Instant::now());
        };
        Self::close(slf);
        result.map(Return)
    }
}

#[pymethods]
impl Relay {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[getter]
    fn silence(&self) -> Option<f64> {
        self.read.as_ref().map(|(_, since)| since.elapsed().as_secs_f64())
    }

    #[getter]
    fn is_attended(&self) -> bool {
        self.attended_since.is_some()
    }

    #[setter]
    fn set_is_attended(&mut self, is_attended: bool) {
        self.attended_since = is_attended.then(Instant::now);
    }

    #[getter]
    fn attended_seconds(&self) -> f64 {
        self.attended_since.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }

    /// Pushes a chunk for a source that the reader is waiting for, and lets the reader wait on.
    #[pyo3(signature = (chunk, /))]
    fn offer<'py>(slf: &Bound<'py, Self>, chunk: &Object<'py>) -> PyResult<Option<Object<'py>>> {
        let (py, now) = (slf.py(), Instant::now());
        let meter = {
            let relay = &mut *slf.borrow_mut();
            let is_open = relay.has_short_cut && !relay.is_interrupted && relay.eager.is_none();
            let (true, Some(meter), Some((_, since))) = (is_open, &relay.meter, &mut relay.read)
            else {
                return Ok(None);
            };
            *since = now;
            meter.bind(py).clone()
        };
        meter.get().start_turn(py)?;
        match meter.get().push(chunk, false)? {
            Some((output, None, None)) => {
                if output.is_truthy()? {
                    slf.borrow_mut().attended_since = Some(now);
                }
                Ok(Some(output))
            }
            step => step.map(|step| step.into_bound_py_any(py)).transpose(),
        }
    }

    fn __await__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(slf: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::send(slf, slf.py().None().into_bound(slf.py()))
    }

    #[pyo3(signature = (value, /))]
    fn send<'py>(slf: &Bound<'py, Self>, value: Object<'py>) -> PyResult<Object<'py>> {
        yield_or_return(Self::step(slf, Ok(value))?)
    }

    #[pyo3(signature = (*error))]
    fn throw<'py>(slf: &Bound<'py, Self>, error: Bound<'py, PyTuple>) -> PyResult<Object<'py>> {
        yield_or_return(Self::step(slf, Err(thrown(&error)))?)
    }

    pub(super) fn close(slf: &Bound<Self>) {
        let _dropped_unborrowed = {
            let relay = &mut *slf.borrow_mut();
            (relay.read.take(), relay.reader.take())
        };
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(self.read.as_ref().and_then(|(read, _)| read.as_ref()))?;
        visit.call(&self.eager)?;
        [&self.next_chunk, &self.blocking_read, &self.cut_short, &self.event_loop, &self.reader]
            .into_iter()
            .try_for_each(|object| visit.call(object))
    }

    fn __clear__(&mut self) {
        *self = Self::default();
    }
}
