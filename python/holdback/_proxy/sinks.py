"""Checks that the files for audit records and evidence are used for nothing else."""

import glob
import os
from collections.abc import Iterable, Iterator

from .._policy import Policy
from .settings import Settings

_INPUTS = (
    "policy",
    "input_policy",
    "ca_file",
    "tls.cert_file",
    "tls.key_file",
    "tls.client_ca_file",
)


def check_evidence_is_apart(everyone: list[Settings]) -> None:
    audits = {os.path.realpath(own["audit"]) for own in everyone if own["audit"]}
    for own in everyone:
        if own["evidence"] and os.path.realpath(own["evidence"]) in audits:
            raise own.mistake("evidence is unredacted; keep it out of the audit file", "evidence")


def check_sinks_are_no_inputs(everyone: list[Settings], policies: Iterable[Policy]) -> None:
    """The first of `everyone` is the process, whose place is the configuration file."""
    inputs = [everyone[0].place, *(own[key] for own in everyone for key in _INPUTS)]
    inputs += [path for policy in policies for path in _files_of(policy)]
    files = {path for path in inputs if path and os.path.isfile(path)}
    for own in everyone:
        for key in ("audit", "evidence"):
            sink = own[key]
            if sink and os.path.isfile(sink) and any(os.path.samefile(sink, it) for it in files):
                raise own.mistake(f"{sink} is also read as a setting; name another file", key)


def _files_of(policy: Policy) -> Iterator[str]:
    for rule in policy.rules:
        yield from (os.fspath(it) for it in (rule.terms_file, rule.values_file, rule.index) if it)
        for pattern in (os.fspath(it) for it in rule.documents_files or ()):
            yield from (pattern, *glob.glob(pattern, recursive=True))
