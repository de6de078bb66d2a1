use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use memmap2::MmapOptions;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyBytes;

use crate::convert::detach_if_large;
use crate::errors::PolicyError;

#[pyclass(frozen, from_py_object, module = "holdback._core")]
#[derive(Clone)]
pub struct ValueSet(pub Arc<holdback_core::ValueSet>);

#[pymethods]
impl ValueSet {
    #[staticmethod]
    #[pyo3(signature = (values, /))]
    fn listed(py: Python, values: Vec<PyBackedStr>) -> PyResult<Self> {
        let size = values.iter().map(|value| value.len()).sum();
        let set = detach_if_large(py, size, || holdback_core::ValueSet::listed(&values));
        Ok(Self(Arc::new(set.map_err(PolicyError::new_err)?)))
    }

    #[staticmethod]
    #[pyo3(signature = (path, key, /))]
    fn open(py: Python, path: PathBuf, key: &[u8]) -> PyResult<Self> {
        let set = py.detach(|| {
            let file = File::open(path)?;
            // SAFETY: the file must not be written while it is mapped. `holdback index` renames a
            // new one over it, the manual asks the same of others, and the core checks at each step
            // that the header is still the one that it read. No byte of it is used as a pointer.
            let map = unsafe { MmapOptions::new().populate().map(&file) }?;
            std::io::Result::Ok(holdback_core::ValueSet::open(Box::new(map), key))
        })?;
        Ok(Self(Arc::new(set.map_err(PolicyError::new_err)?)))
    }

    #[getter]
    fn count(&self) -> u64 {
        self.0.count
    }

    #[getter]
    fn too_short(&self) -> u64 {
        self.0.left_out.too_short
    }

    #[getter]
    fn too_long(&self) -> u64 {
        self.0.left_out.too_long
    }

    #[getter]
    fn digest(&self) -> String {
        self.0.digest()
    }
}

#[pyclass(module = "holdback._core")]
pub struct IndexWriter(holdback_core::IndexWriter);

#[pymethods]
impl IndexWriter {
    #[new]
    #[pyo3(signature = (key, salt, /))]
    fn new(key: &[u8], salt: [u8; 16]) -> PyResult<Self> {
        holdback_core::IndexWriter::new(key, salt).map(Self).map_err(PyValueError::new_err)
    }

    #[pyo3(signature = (values, /))]
    fn add(&mut self, values: Vec<PyBackedStr>) -> PyResult<()> {
        values.iter().try_for_each(|value| self.0.add(value)).map_err(PyValueError::new_err)
    }

    #[getter]
    fn too_short(&self) -> u64 {
        self.0.left_out().too_short
    }

    #[getter]
    fn too_long(&self) -> u64 {
        self.0.left_out().too_long
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> (Bound<'py, PyBytes>, u64) {
        let (file, count) = py.detach(|| self.0.finish());
        (PyBytes::new(py, &file), count)
    }
}
