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
    wake: Option<Py<PyAny>>,
    #[pyo3(get)]
    context: Option<Py<PyAny>>,
}

impl Nap {
    pub(super) fn on<'py>(
        future: &Object<'py>,
        event_loop: Py<PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let py = future.py();
        let nap =
            Bound::new(py, Self { event_loop, is_blocking: true, wake: None, context: None })?;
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

    #[pyo3(signature = (wake, /, *, context))]
    fn add_done_callback(&mut self, wake: Py<PyAny>, context: Py<PyAny>) {
        (self.wake, self.context) = (Some(wake), Some(context));
    }

    /// Wakes the task, once.
    #[pyo3(signature = (_future, /))]
    fn __call__(slf: &Bound<Self>, _future: &Object) -> PyResult<()> {
        let py = slf.py();
        let wake = slf.borrow_mut().wake.take();
        let context = bound(py, &slf.borrow().context);
        match wake.zip(context) {
            Some((wake, context)) => {
                context.call_method1(intern!(py, "run"), (wake, slf)).map(drop)
            }
            None => Ok(()),
        }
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
        visit.call(&self.context)
    }
}
