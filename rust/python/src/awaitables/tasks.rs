//! asyncio's idea of the current task, through its hooks for other implementations of tasks.
//!
//! In Python 3.11, where `current_task` is slow, those hooks come down to one dictionary.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

use super::protocol::Object;

static CURRENT_TASK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
static ENTER_TASK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
static LEAVE_TASK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
static BY_LOOP: PyOnceLock<Option<Py<PyDict>>> = PyOnceLock::new();

fn by_loop(py: Python<'_>) -> PyResult<Option<&Bound<'_, PyDict>>> {
    let find = || match py.version_info() < (3, 12) {
        true => {
            PyResult::Ok(Some(py.import("asyncio.tasks")?.getattr("_current_tasks")?.extract()?))
        }
        false => Ok(None),
    };
    Ok(BY_LOOP.get_or_try_init(py, find)?.as_ref().map(|tasks| tasks.bind(py)))
}

pub fn current<'py>(event_loop: &Object<'py>) -> PyResult<Object<'py>> {
    let py = event_loop.py();
    match by_loop(py)? {
        Some(tasks) => tasks.as_any().get_item(event_loop),
        None => CURRENT_TASK.import(py, "asyncio", "current_task")?.call1((event_loop,)),
    }
}

pub fn switch(event_loop: &Object, from: &Object, to: &Object) -> PyResult<()> {
    let py = event_loop.py();
    if let Some(tasks) = by_loop(py)? {
        return tasks.set_item(event_loop, to);
    }
    LEAVE_TASK.import(py, "asyncio", "_leave_task")?.call1((event_loop, from))?;
    ENTER_TASK.import(py, "asyncio", "_enter_task")?.call1((event_loop, to)).map(drop)
}
