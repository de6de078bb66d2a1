//! The fields of an audit record that the report reads. `json.loads` would build all the others too.

use std::borrow::Cow;
use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple};
use serde::Deserialize;

const MAX_NAME_CHARS: usize = 200;
const MAX_COUNT: f64 = 1e15;
const MAX_SECONDS: f64 = 1e9;

/// WTF-8, since a user's string may have half of a surrogate pair.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
struct Name<'a>(#[serde(borrow, with = "serde_bytes")] Cow<'a, [u8]>);

/// Some log pipelines write every number with a point.
type Counts<'a> = BTreeMap<Name<'a>, f64>;

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Record<'a> {
    kind: Name<'a>,
    shadow: Option<bool>,
    started_at: Name<'a>,
    attempt_id: Name<'a>,
    reason: Name<'a>,
    first_release_seconds: Option<f64>,
    findings: Option<Counts<'a>>,
    findings_by_channel: Option<BTreeMap<Name<'a>, Counts<'a>>>,
    route: Option<Name<'a>>,
    model: Option<Name<'a>>,
    recipient: Option<Name<'a>>,
    denied_by: Option<Name<'a>>,
}

impl Record<'_> {
    fn is_in_range(&self) -> bool {
        let by_channel = self.findings_by_channel.iter().flat_map(BTreeMap::values);
        let mut counts = by_channel.chain(&self.findings).flat_map(BTreeMap::values);
        counts.all(|count| (0.0..MAX_COUNT).contains(count) && count.fract() == 0.0)
            && self.first_release_seconds.is_none_or(|it| (0.0..MAX_SECONDS).contains(&it))
    }
}

impl<'py> IntoPyObject<'py> for &Name<'_> {
    type Target = PyString;
    type Output = Bound<'py, PyString>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let starts = || (0..).zip(&*self.0).filter(|(_, byte)| *byte & 0xC0 != 0x80);
        let is_long = self.0.len() > MAX_NAME_CHARS && starts().nth(MAX_NAME_CHARS).is_some();
        let name = match is_long.then(|| starts().nth(MAX_NAME_CHARS - 3)).flatten() {
            Some((end, _)) => [&self.0[..end], b"..."].concat().into(),
            None => Cow::Borrowed(&*self.0),
        };
        match str::from_utf8(&name) {
            Ok(name) => Ok(PyString::new(py, name)),
            Err(_) => {
                let bytes = PyBytes::new(py, &name);
                PyString::from_encoded_object(&bytes, Some(c"utf-8"), Some(c"surrogatepass"))
            }
        }
    }
}

fn above_nought<'a>(counts: &'a Counts) -> impl Iterator<Item = (&'a Name<'a>, u64)> {
    counts.iter().filter(|(_, count)| **count > 0.0).map(|(rule, count)| (rule, *count as u64))
}

/// Nothing if the line is not such a record.
#[pyfunction]
#[pyo3(signature = (line, /))]
pub fn audit_line<'py>(py: Python<'py>, line: &str) -> PyResult<Option<Bound<'py, PyTuple>>> {
    // A struct would also be read from a list of its fields.
    let parsed = line.starts_with('{').then(|| serde_json::from_str::<Record>(line).ok());
    let Some(record) = parsed.flatten().filter(Record::is_in_range) else { return Ok(None) };
    let mut findings = None;
    for (rule, count) in record.findings.iter().flat_map(above_nought) {
        findings.get_or_insert_with(|| PyDict::new(py)).set_item(rule, count)?;
    }
    let channels = record.findings_by_channel.iter().flatten().flat_map(|(channel, counts)| {
        above_nought(counts).map(move |(rule, count)| (channel, rule, count))
    });
    let row = (
        &record.kind,
        record.shadow == Some(true),
        &record.started_at,
        &record.attempt_id,
        &record.reason,
        record.first_release_seconds,
        findings,
        PyTuple::new(py, Vec::from_iter(channels))?,
        record.route.as_ref(),
        record.model.as_ref(),
        record.recipient.as_ref(),
        record.denied_by.as_ref(),
    );
    row.into_pyobject(py).map(Some)
}
