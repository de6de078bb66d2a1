//! A task's wait for a future, which can end early and leave that future pending.
//!
//! To the task it looks like a future. A real one in between would cost a turn of the loop.

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit, intern};

use super::protocol::{Object, bound};

#[pyclass(module = "holdback._core")]
pub struct Nap {
    event_loop: Py<PyAny>,
    #[pyo3(get, set, name = "_asyncio_future_blocking")]
    is_blocking: bool,
    is_over: bool,
    /// What a task gave to be woken by, and its context.
    wake: Option<Py<PyAny>>,
    context: Option<Py<PyAny>>,
    /// Where this attempt is the source of another, that one's nap waits here in the task's place.
    outer: Option<Py<Nap>>,
}

impl Nap {
    pub(super) fn on<'py>(
        future: &Object<'py>,
        event_loop: Py<PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let py = future.py();
        let (is_over, wake, context, outer) = Default::default();
        let nap =
            Bound::new(py, Self { event_loop, is_blocking: true, is_over, wake, context, outer })?;
        future.setattr(intern!(py, "_asyncio_future_blocking"), false)?; // as a task does
        future.call_method1(intern!(py, "add_done_callback"), (&nap,))?;
        Ok(nap)
    }
}

#[pymethods]
impl Nap {
    fn get_loop(&self) -> &Py<PyAny> {
        &self.event_loop
    }

    /// That of the task which yielded it.
    #[getter]
    fn context<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        match &self.outer {
            Some(outer) => outer.borrow(py).context(py),
            None => bound(py, &self.context),
        }
    }

    #[pyo3(signature = (wake, /, *, context = None))]
    fn add_done_callback(
        slf: &Bound<Self>,
        wake: Object,
        context: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let mut nap = slf.borrow_mut();
        match wake.cast_into::<Self>() {
            Ok(outer) => nap.outer = Some(outer.unbind()),
            Err(other) => (nap.wake, nap.context) = (Some(other.into_inner().unbind()), context),
        }
        let is_over = nap.is_over;
        drop(nap);
        if is_over { Self::cancel(slf, None).map(drop) } else { Ok(()) }
    }

    /// Wakes the task, once.
    #[pyo3(signature = (_future, /))]
    fn __call__(slf: &Bound<Self>, _future: &Object) -> PyResult<()> {
        let (py, mut nap) = (slf.py(), slf.borrow_mut());
        nap.is_over = true;
        let (wake, context, outer) =
            (nap.wake.take(), bound(py, &nap.context), bound(py, &nap.outer));
        drop(nap);
        if let Some((wake, context)) = wake.zip(context) {
            context.call_method1(intern!(py, "run"), (wake, slf))?;
        }
        outer.map_or(Ok(()), |outer| Self::__call__(&outer, slf))
    }

    /// Ends it early. False tells the task to raise its cancellation itself when it wakes.
    #[pyo3(signature = (msg = None))]
    fn cancel(slf: &Bound<Self>, msg: Option<Object>) -> PyResult<bool> {
        let event_loop = slf.borrow().event_loop.bind(slf.py()).clone();
        event_loop.call_method1("call_soon", (slf, msg)).map(|_| false)
    }

    fn result(&self) {}

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.event_loop)?;
        visit.call(&self.wake)?;
        visit.call(&self.outer)?;
        visit.call(&self.context)
    }
}
