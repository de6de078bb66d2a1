//! Stepping a coroutine in a synchronous caller's thread, for a strand (`_http/blocking.py`).

use pyo3::exceptions::{PyRuntimeError, PyStopAsyncIteration};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::protocol::{Object, Resumption, iterator_of, resume, yield_or_return};
use super::short_cut::ShortCut;

#[pyclass(module = "holdback._core")]
pub struct Drive {
    /// None once it has returned or raised.
    work: Option<Py<PyIterator>>,
    /// Takes the first step, in place of `work.send`.
    begin: Option<Py<PyAny>>,
    strand: Py<PyAny>,
    /// These are the strand's, looked up once.
    acquire: Py<PyAny>,
    release: Py<PyAny>,
    ready: Py<PyAny>,
    background: Py<PyAny>,
}

/// The strand's lock, held. Dropping it releases that, also in a panic.
struct Turn<'a, 'py>(&'a Object<'py>);

impl Drop for Turn<'_, '_> {
    fn drop(&mut self) {
        let released = self.0.call0();
        debug_assert!(released.is_ok(), "only the thread that has the turn ends it");
    }
}

impl Drive {
    /// One turn, and then the callbacks that arrived during it.
    fn step<'py>(
        &mut self,
        work: &Bound<'py, PyIterator>,
        with: Resumption<'py>,
    ) -> PyResult<Object<'py>> {
        let py = work.py();
        if self.background.bind(py).getattr(intern!(py, "is_inherited"))?.is_truthy()? {
            let message = "this response was opened before a fork, and is the parent's to read";
            return Err(PyRuntimeError::new_err(message));
        }
        self.acquire.call0(py)?;
        let turn = Turn(self.release.bind(py));
        let wanted = match (self.begin.take(), work.cast_exact::<ShortCut>()) {
            (Some(begin), _) => begin.bind(py).call0(),
            (None, Ok(short_cut)) => ShortCut::resume(short_cut, with),
            (None, Err(_)) => resume(work, with).and_then(yield_or_return),
        };
        drop(turn);
        if self.ready.is_truthy(py)? {
            self.strand.call_method0(py, intern!(py, "run_ready"))?;
        }
        wanted
    }
}

#[pymethods]
impl Drive {
    #[new]
    #[pyo3(signature = (strand, work, begin, /))]
    fn new(strand: Object, work: Object, begin: Py<PyAny>) -> PyResult<Self> {
        let (py, turn) = (strand.py(), strand.getattr(intern!(strand.py(), "turn"))?);
        Ok(Self {
            work: Some(iterator_of(work)?.unbind()),
            begin: Some(begin),
            acquire: turn.getattr(intern!(py, "acquire"))?.unbind(),
            release: turn.getattr(intern!(py, "release"))?.unbind(),
            ready: strand.getattr(intern!(py, "ready"))?.unbind(),
            background: strand.getattr(intern!(py, "background"))?.unbind(),
            strand: strand.unbind(),
        })
    }

    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    /// The borrow lasts through the blocking calls, and so refuses a second reader.
    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let Some(work) = self.work.take().map(|work| work.into_bound(py)) else { return Ok(None) };
        let mut with = Ok(py.None().into_bound(py));
        loop {
            // An error in a call or a wait, KeyboardInterrupt too, is for the work to end on.
            with = match self.step(&work, with) {
                Ok(chunk) if chunk.is_exact_instance_of::<PyBytes>() => {
                    self.work = Some(work.unbind());
                    return Ok(Some(chunk));
                }
                Ok(call) if call.is_callable() => call.call0(),
                Ok(future) => self.strand.bind(py).call_method1(intern!(py, "wait"), (future,)),
                Err(end) if end.is_instance_of::<PyStopAsyncIteration>(py) => return Ok(None),
                Err(error) => return Err(error),
            };
        }
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.work)?;
        visit.call(&self.begin)?;
        [&self.strand, &self.acquire, &self.release, &self.ready, &self.background]
            .into_iter()
            .try_for_each(|object| visit.call(object))
    }
}
