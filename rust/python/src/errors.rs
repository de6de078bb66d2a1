//! The exceptions, which are plain Python classes.

use holdback_core::Reason;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

pyo3::import_exception!(holdback._errors, PolicyError);
pyo3::import_exception!(holdback._errors, Withheld);

pub fn withheld(py: Python, reason: Reason, retract: bool) -> PyErr {
    let keywords = [("retract", retract)].into_py_dict(py);
    let error = keywords
        .and_then(|keywords| py.get_type::<Withheld>().call((reason.code(),), Some(&keywords)));
    error.map_or_else(|failure| failure, PyErr::from_value)
}
