//! The exceptions, which are plain Python classes, and panics.

use std::io::Write;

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

/// A panic's message may quote text, so only its place is printed. A build with assertions then
/// stops, as a test could take the session's failure for the one that it expects.
pub fn report_panics_by_place() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        _ = writeln!(std::io::stderr(), "holdback: internal error at {place}");
        if cfg!(debug_assertions) {
            std::process::abort();
        }
    }));
}
