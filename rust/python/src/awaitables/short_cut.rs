//! One call for output. It does the loop's usual first wait itself, and returns the usual result of
//! that at once. Anything else, an error too, goes to the loop as the result of its first wait.

use std::time::Instant;

use pyo3::exceptions::PyGeneratorExit;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::eager::Eager;
use super::protocol::{
    Next, Object, Resumption, Return, Stepped, bound, iterator_of, resume, thrown, yield_or_return,
};
use super::relay::Relay;

#[pyclass(module = "holdback._core")]
pub struct ShortCut {
    relay: Py<Relay>,
    /// The attempt's loop.
    plain_path: Py<PyAny>,
    /// Makes an `Event` of the relay's output.
    wrap: Option<Py<PyAny>>,
    /// For a strand: each result is yielded, so that one object serves the whole response.
    repeats: bool,
    is_reading: bool,
    in_plain_path: Option<Py<PyIterator>>,
}

impl ShortCut {
    pub(super) fn resume<'py>(
        slf: &Bound<'py, Self>,
        with: Resumption<'py>,
    ) -> PyResult<Object<'py>> {
        match Self::step(slf, with)? {
            Return(piece) if slf.borrow().repeats => {
                let _dropped_unborrowed = slf.borrow_mut().in_plain_path.take();
                Ok(piece)
            }
            stepped => yield_or_return(stepped),
        }
    }

    fn step<'py>(slf: &Bound<'py, Self>, with: Resumption<'py>) -> PyResult<Stepped<'py>> {
        let py = slf.py();
        let (relay, in_plain_path, is_reading) = {
            let call = slf.borrow();
            (call.relay.bind(py).clone(), bound(py, &call.in_plain_path), call.is_reading)
        };
        if let Some(plain_path) = in_plain_path {
            return resume(&plain_path, with);
        }
        let is_open = |relay: PyRef<Relay>| relay.has_short_cut && relay.attended_since.is_none();
        if !is_reading && (with.is_err() || !is_open(relay.borrow())) {
            return with.and_then(|nothing| Self::take_plain_path(slf, nothing));
        }
        slf.borrow_mut().is_reading = true;
        match Self::read(&relay, is_reading, with) {
            Ok(Next(awaited)) => Ok(Next(awaited)),
            Ok(Return(got))
                if got.is_exact_instance_of::<PyString>()
                    || got.is_exact_instance_of::<PyBytes>() =>
            {
                (relay.borrow_mut().attended_since, slf.borrow_mut().is_reading) = (None, false);
                let wrap = bound(py, &slf.borrow().wrap);
                wrap.map_or(Ok(got.clone()), |wrap| wrap.call1((got,))).map(Return)
            }
            Ok(Return(got)) => Self::take_plain_path(slf, got),
            Err(error) => {
                Self::take_plain_path(slf, error.into_value(py).into_bound(py).into_any())
            }
        }
    }

    fn read<'py>(
        relay: &Bound<'py, Relay>,
        has_begun: bool,
        with: Resumption<'py>,
    ) -> PyResult<Stepped<'py>> {
        let py = relay.py();
        let eager = bound(py, &relay.borrow().eager);
        if has_begun {
            let Some(eager) = eager else { return Relay::step(relay, with) };
            // An error is then the reader's own, and the read is the helper's to finish.
            let value = with?;
            return Eager::step(&eager, relay.cast()?, || Relay::step(relay, Ok(value)));
        }
        let (reader, now) = (Relay::task(relay)?, Instant::now());
        relay.borrow_mut().attended_since = Some(now);
        let Some(eager) = eager else { return Relay::begin(relay, reader, now) };
        let _last = std::mem::replace(&mut eager.borrow_mut().reader, reader.map(Bound::unbind));
        let helper = eager.borrow().task.bind(py).clone();
        Eager::step(&eager, relay.cast()?, || Relay::begin(relay, Some(helper), now))
    }

    fn take_plain_path<'py>(slf: &Bound<'py, Self>, got: Object<'py>) -> PyResult<Stepped<'py>> {
        let py = slf.py();
        slf.borrow_mut().is_reading = false;
        let plain_path = slf.borrow().plain_path.bind(py).clone();
        let coroutine = iterator_of(plain_path.call1((got,))?)?;
        slf.borrow_mut().in_plain_path = Some(coroutine.clone().unbind());
        coroutine.send(py.None().bind(py))
    }
}

#[pymethods]
impl ShortCut {
    #[new]
    #[pyo3(signature = (relay, plain_path, wrap = None, /, *, repeats = false))]
    fn new(
        relay: Py<Relay>,
        plain_path: Py<PyAny>,
        wrap: Option<Py<PyAny>>,
        repeats: bool,
    ) -> Self {
        Self { relay, plain_path, wrap, repeats, is_reading: false, in_plain_path: None }
    }

    fn __await__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(slf: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::send(slf, slf.py().None().into_bound(slf.py()))
    }

    #[pyo3(signature = (value, /))]
    fn send<'py>(slf: &Bound<'py, Self>, value: Object<'py>) -> PyResult<Object<'py>> {
        Self::resume(slf, Ok(value))
    }

    #[pyo3(signature = (*error))]
    fn throw<'py>(slf: &Bound<'py, Self>, error: Bound<'py, PyTuple>) -> PyResult<Object<'py>> {
        Self::resume(slf, Err(thrown(&error)))
    }

    fn close(slf: &Bound<Self>) -> PyResult<()> {
        match Self::step(slf, Err(PyGeneratorExit::new_err(()))) {
            Err(error) if !error.is_instance_of::<PyGeneratorExit>(slf.py()) => Err(error),
            _ => Ok(()),
        }
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.relay)?;
        visit.call(&self.plain_path)?;
        visit.call(&self.wrap)?;
        visit.call(&self.in_plain_path)
    }
}
