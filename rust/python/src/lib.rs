//! `holdback._core`: the core, for Python. `python/holdback/_core.pyi` documents it.

#![deny(unsafe_code)]
#![warn(clippy::undocumented_unsafe_blocks)]

mod audit_line;
mod awaitables;
mod budget;
mod convert;
mod errors;
#[allow(unsafe_code)]
mod gil_cell;
mod guards;
mod meter;
#[allow(unsafe_code)]
mod one_argument;
mod options;
mod outline;
mod policy;
mod session;
mod spans;
mod sse;
mod transcript;
#[allow(unsafe_code)]
mod values;
mod vault;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _core {
    use holdback_core::Format;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        audit_line::audit_line,
        awaitables::{Drive, Eager, Relay, ShortCut},
        budget::{Account, Budget},
        guards::{TextGuard, WireGuard},
        meter::Meter,
        options::Options,
        outline::outline,
        policy::{CompiledPolicy, fold},
        session::{Pending, Session},
        spans::compose_spans,
        sse::{SSEDecoder, SSEEvent},
        values::{IndexWriter, ValueSet},
        vault::{TokenTerms, Vault},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        if holdback_core::FINDS_NOTHING && std::env::var_os("HOLDBACK_FINDS_NOTHING").is_none() {
            let message = "this build of holdback finds nothing; it is only for `make bench-check`";
            return Err(pyo3::exceptions::PyImportError::new_err(message));
        }
        crate::gil_cell::require_gil(module.py())?;
        crate::errors::report_panics_by_place();
        crate::one_argument::install::<TextGuard>(module.py())?;
        crate::one_argument::install::<WireGuard>(module.py())?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("HAS_ASSERTIONS", cfg!(debug_assertions))?;
        module.add("ROUTES", crate::outline::routes())?;
        module.add("FORMATS", Vec::from_iter(Format::all().map(|format| format.name)))
    }
}
