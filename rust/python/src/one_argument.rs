//! A method with Python's cheapest calling convention, `METH_O`, which PyO3 does not offer. Its
//! own parses keywords on every call, which costs a small delta a tenth of its time.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::pyclass::boolean_struct::True;
use pyo3::{PyClass, ffi};

pub trait OneArgument: PyClass<Frozen = True> + Sync {
    const METHOD: &CStr;
    /// In the form that `inspect.signature` reads from a docstring.
    const SIGNATURE: &CStr;

    fn call<'py>(&self, argument: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>;
}

/// Adds the method to its class.
pub fn install<T: OneArgument>(py: Python) -> PyResult<()> {
    let (class, ml_meth) = (py.get_type::<T>(), ffi::PyMethodDefPointer { PyCFunction: call::<T> });
    let (ml_name, ml_doc) = (T::METHOD.as_ptr(), T::SIGNATURE.as_ptr());
    let definition =
        Box::leak(Box::new(ffi::PyMethodDef { ml_name, ml_meth, ml_flags: ffi::METH_O, ml_doc }));
    // SAFETY: the definition and its strings live for ever, and the result is a new reference.
    let method = unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyDescr_NewMethod(class.as_type_ptr(), definition))
    };
    class.setattr(T::METHOD.to_string_lossy(), method?)
}

unsafe extern "C" fn call<T: OneArgument>(
    receiver: *mut ffi::PyObject,
    argument: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    // SAFETY: Python calls a method with the GIL, and with references that outlive the call. The
    // descriptor has checked that the receiver is a `T`.
    let (receiver, argument) = unsafe {
        let py = Python::assume_attached();
        (Borrowed::from_ptr(py, receiver).cast_unchecked::<T>(), Borrowed::from_ptr(py, argument))
    };
    let result = catch_unwind(AssertUnwindSafe(|| receiver.get().call(&argument)));
    match result.unwrap_or_else(|_| Err(PyRuntimeError::new_err("internal error"))) {
        Ok(value) => value.into_ptr(),
        Err(error) => {
            // PyO3 has put off freeing what was dropped while it did not know of the GIL.
            Python::attach(|py| error.restore(py));
            std::ptr::null_mut()
        }
    }
}
