use holdback_core::{Limits, SseDecoder};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::convert::bytes_of;
use crate::errors::withheld;
use crate::gil_cell::GilCell;
use crate::options::ByteLimits;

/// One server-sent event. `id` and `retry` last until the stream sets them again.
#[pyclass(frozen, get_all, module = "holdback")]
pub struct SSEEvent {
    event: Py<PyString>,
    data: Py<PyString>,
    id: Py<PyString>,
    retry: Option<u64>,
}

/// The last string made for a field that seldom changes.
#[derive(Default)]
struct Recent(Option<(String, Py<PyString>)>);

impl Recent {
    #[inline]
    fn get(&mut self, py: Python, text: &str) -> Py<PyString> {
        // Comparing two empty strings is slow where memcmp makes a masked load of no address.
        self.0.take_if(|(recent, _)| {
            recent.len() != text.len() || !text.is_empty() && recent != text
        });
        self.0
            .get_or_insert_with(|| (text.to_owned(), PyString::new(py, text).unbind()))
            .1
            .clone_ref(py)
    }
}

/// Decodes server-sent events from chunks that are cut anywhere.
///
/// Invalid UTF-8 and input past a limit raise `Withheld`, and so does every later call.
#[pyclass(frozen, module = "holdback")]
pub struct SSEDecoder(GilCell<Decoding>);

struct Decoding {
    decoder: SseDecoder,
    name: Recent,
    id: Recent,
}

#[pymethods]
impl SSEDecoder {
    #[new]
    #[pyo3(signature = (*, limits = None))]
    fn new(limits: Option<ByteLimits>) -> Self {
        let decoder = SseDecoder::new(limits.map_or_else(Limits::default, Limits::from));
        Self(GilCell::new(Decoding { decoder, name: Recent::default(), id: Recent::default() }))
    }

    /// Returns the events that the chunk completes.
    #[pyo3(signature = (chunk, /))]
    fn push<'py>(&self, chunk: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let py = chunk.py();
        let Decoding { decoder, name, id } = &mut *self.0.get(py)?;
        let (events, mut appended) = (PyList::empty(py), Ok(()));
        let decoded = decoder.push(&bytes_of(chunk)?, |event| {
            let event = SSEEvent {
                event: name.get(py, event.event),
                data: PyString::new(py, event.data).unbind(),
                id: id.get(py, event.id),
                retry: event.retry,
            };
            if let Err(error) = events.append(event) {
                appended = Err(error);
            }
        });
        decoded.map_err(|reason| withheld(py, reason, false)).and(appended).map(|()| events)
    }

    /// Ends the stream. An event that lacks its blank line is discarded.
    fn finish(&self, py: Python) -> PyResult<()> {
        self.0.get(py)?.decoder.finish().map_err(|reason| withheld(py, reason, false))
    }
}
