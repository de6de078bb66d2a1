//! Stepping an awaitable in one task under the name of another, as asyncio starts an eager task.
//! `_gate/keep_alive.py` says why.

use pyo3::prelude::*;
use pyo3::types::PyIterator;
use pyo3::{PyTraverseError, PyVisit};

use super::nap::Nap;
use super::protocol::{Next, Object, Return, Stepped, bound, iterator_of, yield_or_return};
use super::tasks;

#[pyclass(module = "holdback._core")]
pub struct Eager {
    event_loop: Py<PyAny>,
    /// The helper, which the work takes for the current task.
    pub(super) task: Py<PyAny>,
    #[pyo3(get)]
    nap: Option<Py<Nap>>,
    #[pyo3(get, set)]
    is_taken_over: Py<PyAny>,
    /// What the reader gets once the helper has the work.
    taken_over: Py<PyAny>,
    /// The task that really steps the work.
    pub(super) reader: Option<Py<PyAny>>,
    /// The suspended work and the future that it waits for, for the helper to go on with.
    work: Option<Py<PyIterator>>,
    awaited: Option<Py<PyAny>>,
}

impl Eager {
    /// Takes one `step` of `work`, unless the task is to take it over.
    pub(super) fn step<'py>(
        slf: &Bound<'py, Self>,
        work: &Bound<'py, PyIterator>,
        step: impl FnOnce() -> PyResult<Stepped<'py>>,
    ) -> PyResult<Stepped<'py>> {
        let py = slf.py();
        let eager = slf.borrow();
        if eager.is_taken_over.call0(py)?.is_truthy(py)? {
            return Ok(Return(eager.taken_over.bind(py).clone()));
        }
        let (reader, task) = (eager.reader.as_ref().into_pyobject(py)?, eager.task.bind(py));
        tasks::switch(eager.event_loop.bind(py), &reader, task)?;
        let stepped = step();
        tasks::switch(eager.event_loop.bind(py), task, &reader)?;
        drop(eager);
        let Ok(Next(awaited)) = stepped else {
            let _dropped_unborrowed = Self::suspend(slf, None, None);
            return stepped;
        };
        let _dropped_unborrowed = Self::suspend(slf, Some(work), Some(&awaited));
        if awaited.is_none() { Ok(Next(awaited)) } else { Self::doze(slf, &awaited).map(Next) }
    }

    /// Returns what it replaces, since dropping that can run Python while this is borrowed.
    fn suspend(
        slf: &Bound<Self>,
        work: Option<&Bound<PyIterator>>,
        awaited: Option<&Object>,
    ) -> (Option<Py<PyIterator>>, Option<Py<PyAny>>) {
        let eager = &mut *slf.borrow_mut();
        (
            std::mem::replace(&mut eager.work, work.cloned().map(Bound::unbind)),
            std::mem::replace(&mut eager.awaited, awaited.cloned().map(Bound::unbind)),
        )
    }
}

#[pymethods]
impl Eager {
    #[new]
    fn new(
        event_loop: Py<PyAny>,
        task: Py<PyAny>,
        is_taken_over: Py<PyAny>,
        taken_over: Py<PyAny>,
    ) -> Self {
        let (nap, reader, work, awaited) = (None, None, None, None);
        Self { event_loop, task, nap, is_taken_over, taken_over, reader, work, awaited }
    }

    #[pyo3(signature = (work, reader, /))]
    fn begin<'py>(
        slf: Bound<'py, Self>,
        work: Object,
        reader: Py<PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        Self::suspend(&slf, Some(&iterator_of(work)?), None);
        let _last = slf.borrow_mut().reader.replace(reader);
        Ok(slf)
    }

    fn take_work(slf: &Bound<Self>) -> (Option<Py<PyIterator>>, Option<Py<PyAny>>) {
        Self::suspend(slf, None, None)
    }

    #[pyo3(signature = (future, /))]
    fn doze<'py>(slf: &Bound<'py, Self>, future: &Object<'py>) -> PyResult<Object<'py>> {
        let event_loop = slf.borrow().event_loop.clone_ref(slf.py());
        let nap = Nap::on(future, event_loop)?;
        let _last = slf.borrow_mut().nap.replace(nap.clone().unbind());
        Ok(nap.into_any())
    }

    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(slf: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        let py = slf.py();
        let work = bound(py, &slf.borrow().work);
        yield_or_return(match work {
            Some(work) => Self::step(slf, &work, || work.send(py.None().bind(py)))?,
            None => Return(slf.borrow().taken_over.bind(py).clone()),
        })
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.nap)?;
        visit.call(&self.work)?;
        visit.call(&self.reader)?;
        visit.call(&self.awaited)?;
        [&self.event_loop, &self.task, &self.is_taken_over]
            .into_iter()
            .try_for_each(|object| visit.call(object))
    }
}
