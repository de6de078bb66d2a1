//! A `RefCell` that threads share under the GIL. PyO3's own borrow flag is atomic, which costs a
//! tenth of a small push.

use std::cell::{RefCell, RefMut};

use pyo3::exceptions::{PyImportError, PyRuntimeError};
use pyo3::prelude::*;

pub struct GilCell<T>(RefCell<T>);

// SAFETY: the flag is only touched by a thread that holds the GIL, and `require_gil` has seen
// that there is one. `RefMut` is not `Send`, so it cannot be dropped inside `Python::detach`.
unsafe impl<T: Send> Sync for GilCell<T> {}

impl<T> GilCell<T> {
    pub fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// Fails while another thread, which has released the GIL, is at work on the value.
    #[inline]
    pub fn get<'a>(&'a self, _attached: Python<'a>) -> PyResult<RefMut<'a, T>> {
        let busy = |_| PyRuntimeError::new_err("another thread is using this object");
        self.0.try_borrow_mut().map_err(busy)
    }
}

/// A free-threaded Python turns the GIL on for this module, unless it was told to keep it off.
pub fn require_gil(py: Python) -> PyResult<()> {
    match py.import("sys")?.getattr_opt("_is_gil_enabled")? {
        Some(is_enabled) if !is_enabled.call0()?.is_truthy()? => Err(PyImportError::new_err(
            "holdback needs the GIL: start Python without PYTHON_GIL=0 or -X gil=0",
        )),
        _ => Ok(()),
    }
}
