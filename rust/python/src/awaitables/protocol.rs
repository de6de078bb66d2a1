//! Python's protocol for coroutines.

use pyo3::exceptions::PyStopIteration;
use pyo3::intern;
use pyo3::prelude::*;
pub use pyo3::types::iterator::PySendResult::{self as Stepped, Next, Return};
use pyo3::types::{PyIterator, PyTuple};

pub type Object<'py> = Bound<'py, PyAny>;
/// What a coroutine is resumed with: a value to send, or an error to throw.
pub type Resumption<'py> = PyResult<Object<'py>>;

pub fn iterator_of(awaitable: Object) -> PyResult<Bound<PyIterator>> {
    let py = awaitable.py();
    awaitable.cast_into().or_else(|other| {
        Ok(other.into_inner().call_method0(intern!(py, "__await__"))?.cast_into()?)
    })
}

#[inline]
pub fn resume<'py>(work: &Bound<'py, PyIterator>, with: Resumption<'py>) -> PyResult<Stepped<'py>> {
    let error = match with {
        Ok(value) => return work.send(&value),
        Err(error) => error,
    };
    let Ok(throw) = work.getattr("throw") else { return Err(error) };
    match throw.call1((error,)) {
        Err(stop) if stop.is_instance_of::<PyStopIteration>(work.py()) => {
            stop.value(work.py()).getattr("value").map(Return)
        }
        thrown => thrown.map(Next),
    }
}

/// A step as `send` gives it.
#[inline]
pub fn yield_or_return(stepped: Stepped) -> PyResult<Object> {
    match stepped {
        Next(awaited) => Ok(awaited),
        Return(result) => {
            Err(PyErr::from_value(result.py().get_type::<PyStopIteration>().call1((result,))?))
        }
    }
}

#[inline]
pub fn bound<'py, T>(py: Python<'py>, object: &Option<Py<T>>) -> Option<Bound<'py, T>> {
    object.as_ref().map(|object| object.bind(py).clone())
}

/// The error that `throw` was given, alone or after its type.
pub fn thrown(arguments: &Bound<PyTuple>) -> PyErr {
    let error = arguments.iter().take(2).rfind(|argument| !argument.is_none());
    PyErr::from_value(error.unwrap_or_else(|| arguments.clone().into_any()))
}
