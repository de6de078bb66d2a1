use std::borrow::Cow;
use std::sync::Arc;

use holdback_core::{
    ChannelKind, Decodings, DocumentsSpec, ExceptionsSpec, ExternalEngine, ExternalMatch,
    FilterSpec, Finding, Kernel, Mask, Policy, Reading, Reason, RuleSpec, Source, Style,
};
use pyo3::exceptions::{PyKeyboardInterrupt, PyTimeoutError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::convert::{detach_if_large, with_pairs_joined};
use crate::errors::{PolicyError, withheld};
use crate::values::ValueSet;
use crate::vault::{Vault, origins_named, pseudonym_spec};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Spec {
    id: String,
    action: String,
    replacement: String,
    channels: Vec<String>,
    pattern: Option<String>,
    terms: Option<Vec<String>>,
    together: Option<Vec<usize>>,
    external: bool,
    #[pyo3(default)]
    values: Option<ValueSet>,
    #[pyo3(default)]
    documents: Option<(Vec<String>, Vec<String>, usize)>,
    allow: Vec<String>,
    allow_match: Vec<String>,
    allowed_hosts: Option<Vec<String>>,
    min_entropy: Option<f64>,
    validate: Option<String>,
    validate_unless: Vec<String>,
    headers: Vec<String>,
    is_tested: bool,
    allow_values: Vec<String>,
    allow_from: Vec<String>,
    tools: Vec<String>,
    except_tools: Vec<String>,
    mask: Option<(usize, usize, char)>,
    pseudonym: Option<(Vec<String>, Vec<String>)>,
}

impl Spec {
    fn into_rule(self) -> PyResult<RuleSpec> {
        let mistake = |what| PolicyError::new_err(format!("rule '{}': {what}", self.id));
        let Self {
            allow,
            allow_match,
            allowed_hosts,
            min_entropy,
            validate,
            validate_unless,
            headers,
            is_tested,
            ..
        } = self;
        let Self { allow_values, tools, except_tools, .. } = self;
        let allow_from = origins_named(&self.allow_from).map_err(mistake)?;
        let pseudonym = self.pseudonym.map(|(to, from)| pseudonym_spec(to, &from).map_err(mistake));
        let mask =
            self.mask.map(|(keep_first, keep_last, char)| Mask { keep_first, keep_last, char });
        let documents = self.documents.map(|(texts, from, min_chars)| {
            origins_named(&from).map(|from| DocumentsSpec { texts, from, min_chars })
        });
        let source = (self.external.then_some(Source::External))
            .or(self.pattern.map(Source::Pattern))
            .or(self.terms.map(Source::Terms))
            .or(self.values.map(|set| Source::Values(set.0)))
            .or(documents.transpose().map_err(mistake)?.map(Source::Documents))
            .or(self.together.map(Source::Together));
        Ok(RuleSpec {
            source: source.ok_or_else(|| mistake("give it a pattern, terms or together"))?,
            action: (self.action.parse())
                .map_err(|_| mistake("action must be block, redact or flag"))?,
            channels: self
                .channels
                .iter()
                .map(|name| channel_named(name))
                .collect::<PyResult<_>>()?,
            filter: FilterSpec {
                allow,
                allow_match,
                allowed_hosts,
                min_entropy,
                validate,
                validate_unless,
                headers,
                is_tested,
            },
            exceptions: ExceptionsSpec { allow_values, allow_from, tools, except_tools },
            style: Style { pseudonym: pseudonym.transpose()?, mask },
            replacement: self.replacement,
            id: self.id,
        })
    }
}

fn channel_named(name: &str) -> PyResult<ChannelKind> {
    name.parse()
        .map_err(|_| PyValueError::new_err("channel must be text, reasoning, tool or other"))
}

/// Fails unless the policy can judge text as it is.
pub fn require_request(policy: &Policy) -> PyResult<()> {
    let Some(id) = policy.awaits_request() else { return Ok(()) };
    Err(PyValueError::new_err(format!(
        "rule '{id}': documents_from reads the request, which only the HTTP integrations have; \
        here, give the text as documents, in policy.extend()"
    )))
}

fn external_engine(find: Py<PyAny>) -> ExternalEngine {
    Box::new(move |rule, text| {
        Python::attach(|py| {
            let spans =
                find.call1(py, (rule, text)).and_then(|spans| spans.extract::<Vec<[usize; 4]>>(py));
            match spans {
                Ok(spans) => Ok(spans
                    .iter()
                    .map(|&[a, b, c, d]| ExternalMatch { whole: a..b, value: c..d })
                    .collect()),
                Err(error) if error.is_instance_of::<PyTimeoutError>(py) => Err(Reason::Timeout),
                Err(error) => {
                    // The response fails either way, but Ctrl-C must still reach the program.
                    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
                        _ = py
                            .import("_thread")
                            .and_then(|thread| thread.call_method0("interrupt_main"));
                    }
                    Err(Reason::ScannerFailed)
                }
            }
        })
    })
}

/// The text with U+FFFD for a stray surrogate. A pair becomes its character and an invisible one,
/// so that offsets stay as they are.
fn without_surrogates<'a>(text: &'a Bound<PyString>) -> PyResult<Cow<'a, str>> {
    if let Ok(text) = text.to_str() {
        return Ok(text.into());
    }
    let encoded = text.call_method1("encode", ("utf-32-le", "surrogatepass"))?;
    let code_points =
        encoded.extract::<&[u8]>()?.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    let (mut code_points, mut plain) = (code_points.peekable(), String::new());
    while let Some(code) = code_points.next() {
        let is_pair =
            |low: &u32| (0xD800..0xDC00).contains(&code) && (0xDC00..0xE000).contains(low);
        match code_points.next_if(is_pair) {
            Some(low) => plain.extend(
                char::decode_utf16([code as u16, low as u16]).flatten().chain(['\u{200B}']),
            ),
            None => plain.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)),
        }
    }
    Ok(plain.into())
}

/// (rule, start, end) in characters, for findings that are in order of their starts.
fn in_characters(text: &str, findings: &[Finding]) -> Vec<(usize, usize, usize)> {
    let count = |range| bytecount::num_chars(&text.as_bytes()[range]);
    let (mut bytes, mut characters) = (0, 0);
    let convert = |found: &Finding| {
        characters += count(std::mem::replace(&mut bytes, found.start)..found.start);
        (found.rule, characters, characters + count(found.start..found.end))
    };
    findings.iter().map(convert).collect()
}

#[pyfunction]
#[pyo3(signature = (text, /))]
pub fn fold(text: &Bound<PyString>) -> PyResult<String> {
    Ok(holdback_core::fold(&without_surrogates(text)?).into_owned())
}

#[pyclass(frozen, module = "holdback._core")]
pub struct CompiledPolicy(pub Arc<Policy>);

impl CompiledPolicy {
    fn scan_with(
        &self,
        text: &Bound<PyString>,
        scan: impl FnOnce(&str) -> Result<Vec<Finding>, Reason> + Send,
    ) -> PyResult<Vec<(usize, usize, usize)>> {
        require_request(&self.0)?;
        let (py, text) = (text.py(), without_surrogates(text)?);
        let found = detach_if_large(py, text.len(), || {
            scan(&text).map(|findings| in_characters(&text, &findings))
        });
        found.map_err(|reason| withheld(py, reason, false))
    }
}

#[pymethods]
impl CompiledPolicy {
    #[new]
    #[pyo3(signature = (rules, *, decode = Vec::new(), built_in = 0, cache_bytes = None, external = None, kernel = None, allow_samples = false))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        py: Python,
        rules: Vec<Spec>,
        decode: Vec<String>,
        built_in: usize,
        cache_bytes: Option<usize>,
        external: Option<Py<PyAny>>,
        kernel: Option<&str>,
        allow_samples: bool,
    ) -> PyResult<Self> {
        let rules = rules.into_iter().map(Spec::into_rule).collect::<PyResult<Vec<_>>>()?;
        let cache_bytes = cache_bytes.unwrap_or(Policy::DEFAULT_CACHE_BYTES);
        let names = decode.iter().map(|name| name.parse()).collect::<Result<Vec<_>, _>>();
        let decodings =
            Decodings::of(&names.map_err(|_| PolicyError::new_err("no such decoding"))?);
        let reading = Reading { decodings, built_in_rules: built_in };
        let policy = py.detach(|| {
            Policy::with_reading(&rules, reading, cache_bytes, external.map(external_engine))
        });
        let mut policy = policy.map_err(PolicyError::new_err)?;
        if let Some(name) = kernel {
            let kernel = Kernel::available().into_iter().find(|kernel| kernel.name == name);
            policy.set_kernel(kernel.ok_or_else(|| PyValueError::new_err("no such kernel here"))?);
        }
        Ok(Self(Arc::new(if allow_samples { policy.allowing_samples() } else { policy })))
    }

    #[pyo3(signature = (rules, allow_values, external, /))]
    fn extend(
        &self,
        py: Python,
        rules: Vec<Spec>,
        allow_values: Vec<String>,
        external: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let rules = rules.into_iter().map(Spec::into_rule).collect::<PyResult<Vec<_>>>()?;
        let extend = || self.0.extended(&rules, external.map(external_engine), &allow_values);
        let policy = if rules.is_empty() { extend() } else { py.detach(extend) };
        Ok(Self(Arc::new(policy.map_err(PolicyError::new_err)?)))
    }

    fn prepare(&self, py: Python) {
        py.detach(|| self.0.prepare());
    }

    #[getter]
    fn reads_requests(&self) -> bool {
        self.0.reads_requests()
    }

    #[getter]
    fn needs_request(&self) -> bool {
        self.0.awaits_request().is_some()
    }

    fn require_request(&self) -> PyResult<()> {
        require_request(&self.0)
    }

    fn without_request(&self) -> Self {
        Self(Arc::new(self.0.without_request()))
    }

    #[pyo3(signature = (body, sent = None, /))]
    fn answering(&self, py: Python, body: &[u8], sent: Option<&[u8]>) -> PyResult<Self> {
        let policy = detach_if_large(py, body.len(), || self.0.answering(body, sent));
        Ok(Self(Arc::new(policy.map_err(|reason| withheld(py, reason, false))?)))
    }

    #[staticmethod]
    fn kernels() -> Vec<&'static str> {
        Kernel::available().iter().map(|kernel| kernel.name).collect()
    }

    #[pyo3(signature = (text, channel, /))]
    fn scan(&self, text: &Bound<PyString>, channel: &str) -> PyResult<Vec<(usize, usize, usize)>> {
        let kind = channel_named(channel)?;
        self.scan_with(text, |text| self.0.scan(text, kind))
    }

    #[pyo3(signature = (text, channel, rules, /))]
    fn scan_only(
        &self,
        text: &Bound<PyString>,
        channel: &str,
        rules: Vec<usize>,
    ) -> PyResult<Vec<(usize, usize, usize)>> {
        let kind = channel_named(channel)?;
        self.scan_with(text, |text| self.0.scan_only(text, kind, &rules))
    }

    #[pyo3(signature = (text, channel, vault = None, restore = None, /))]
    fn redact<'py>(
        &self,
        text: &Bound<'py, PyString>,
        channel: &str,
        vault: Option<&Vault>,
        restore: Option<&Vault>,
    ) -> PyResult<Bound<'py, PyString>> {
        require_request(&self.0)?;
        let (py, kind) = (text.py(), channel_named(channel)?);
        let Ok(original) = text.to_str() else {
            let joined = with_pairs_joined(text)?;
            joined.to_str().map_err(|_| withheld(py, Reason::InvalidEvent, false))?;
            return self.redact(&joined, channel, vault, restore);
        };
        let redact = || match (vault, restore) {
            (Some(vault), _) => self.0.redact_into(original, kind, vault.shared()),
            (None, Some(vault)) => self.0.restore(original, kind, vault.shared()),
            (None, None) => self.0.redact(original, kind),
        };
        match detach_if_large(py, original.len(), redact) {
            Ok(Some(redacted)) => Ok(PyString::new(py, &redacted)),
            Ok(None) => Ok(text.clone()),
            Err(reason) => Err(withheld(py, reason, false)),
        }
    }

    #[pyo3(signature = (rule, /))]
    fn nominator_pattern(&self, rule: usize) -> Option<String> {
        self.0.nominator_pattern(rule)
    }

    #[pyo3(signature = (rule, /))]
    fn hold_back(&self, rule: usize) -> Option<usize> {
        self.0.hold_back(rule)
    }

    fn cache_usage(&self) -> (usize, u64) {
        let usage = self.0.cache_usage();
        (usage.largest_bytes, usage.rollovers)
    }

    fn prefiltered_blocks(&self) -> u64 {
        self.0.cache_usage().prefiltered_blocks
    }
}
