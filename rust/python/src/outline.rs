//! What routing needs to know: each format's routes, and what a request waits for.

use holdback_core::{Expected, Format, Outline, RequestLine, Route};
use pyo3::prelude::*;

use crate::convert::detach_if_large;
use crate::errors::withheld;

/// Whether the body is JSON, what its client expects, the id under which it expects an error, and
/// the model that it names.
#[pyfunction]
#[pyo3(signature = (body, format, method, path, asks_for_stream, /))]
pub fn outline(
    py: Python,
    body: &[u8],
    format: &str,
    method: &str,
    path: &str,
    asks_for_stream: bool,
) -> PyResult<(bool, &'static str, Option<String>, Option<String>)> {
    let format = Format::all().find(|known| known.name == format);
    let line = RequestLine { method, path, asks_for_stream };
    let outline = detach_if_large(py, body.len(), || Outline::of(format, line, body));
    let Outline { is_json, expected, model } =
        outline.map_err(|reason| withheld(py, reason, false))?;
    let (expects, id) = match expected {
        Expected::Stream => ("stream", None),
        Expected::Body => ("body", None),
        Expected::Either(id) => ("either", id),
        Expected::Nothing(id) => ("nothing", id),
    };
    Ok((is_json, expects, id.map(String::from), model))
}

/// Each route in order, with a format, `pass` or `refuse`, and any explanation.
pub fn routes() -> Vec<(&'static str, &'static str, &'static str)> {
    let own = Format::all().flat_map(|format| {
        format.routes.iter().map(|&(route, treatment)| match treatment {
            Route::Inspect => (route, format.name, ""),
            Route::Pass => (route, "pass", ""),
            Route::Refuse(why) => (route, "refuse", why),
        })
    });
    let passes = Format::all().flat_map(|format| format.passes).map(|&route| (route, "pass", ""));
    own.chain(passes).collect()
}
