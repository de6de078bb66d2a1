"""False alarms of the default policy on the code, documentation and package logs of this machine.

Nobody has labelled these texts, so a finding counts as false unless it is a published sample
(`allow_samples`), the text just before it names its kind (`NAMED`), or it is an IP address in a
file about networks. Those are reported apart.
The bound is on all three sorts together, and each sort's figure is noted too.
E-mail addresses are not counted: nearly all are their authors' real ones.
"""

import gzip
import os
import random
import re
import sysconfig
from collections import Counter
from pathlib import Path

import holdback
import pytest
from holdback import Policy
from measuring import SHRINK, missed_targets, note
from planted import ADDRESS, Planted, Value, joined, sentence, spans

FALSE_A_MB = 2
ENDING = sentence(Value("pii.email", ADDRESS))
SAMPLE_BYTES = 20_000_000 // SHRINK
# So that no one file, such as a table of numbers, is much of a sample.
FILE_BYTES = {"source code": 64_000, "documentation": 64_000, "package logs": 1_000_000}
# The rarest sort comes first, and leaves what it cannot fill to the others.
SORTS = ("package logs", "documentation", "source code")

CODE = re.compile(r".*\.(?:pyi?|rs|[ch]|[ch]pp|p[lm]|[jt]s|go|java|rb|sh)")
DOCUMENTS = re.compile(r".*\.(?:md|rst|txt|pod|html)(?:\.gz)?|METADATA|(?i:readme|news|change).*")
LOGS = re.compile(r"(?:dpkg|alternatives|history|term|dnf|yum|pacman|install)\.log.*|status")

# What the 80 characters before a value call it: `"PublicIp": "`, `http://`, `Phone: `.
NAMED = {
    "pii.ip_address": re.compile(
        r"(?i:(?<![a-z])(?:ip|dns|host|cidr|inet)|addr|server|resolver|network|netmask|gateway)"
        r"|[a-z]I[Pp]|Cidr|://\S*$|Received:"
    ),
    "pii.phone": re.compile(r"(?i)phone|\btel\b|\bfax\b"),
    "pii.us_ssn": re.compile(r"(?i)\bssn\b"),
    "pii.iban": re.compile(r"(?i)\biban\b"),
    # Only the value of a setting or an option that is plainly a credential's: most tokens are not.
    "secrets.password": re.compile(
        r"""(?i)pass(?:word|phrase)s?(?:"?: ?"|=["']|(?<=-password) )$"""
    ),
    "secrets.assignment": re.compile(
        r"""(?i)(?:(?:api|auth|shared)[_-]?key|secret)(?:": "|[ >])$"""
    ),
}
# A file that says this so often is about networks, so what looks like an address in it is one.
ABOUT_ADDRESSES, MENTIONS = re.compile(r"(?i)ipv[46]|ip_?addr|socket"), 20


def library_folders():
    folders = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")}
    cargo = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    system = [Path("/usr/include"), *Path("/usr/share").glob("perl*")]
    return [*sorted(folders), cargo / "registry" / "src", *sorted(system)]


def files_of(sort):
    folders, names = {
        "source code": (library_folders(), CODE),
        "documentation": ([*library_folders(), Path("/usr/share/doc")], DOCUMENTS),
        "package logs": ([Path("/var/log"), Path("/var/lib/dpkg")], LOGS),
    }[sort]
    ours = Path(holdback.__file__).parent
    found = {
        Path(parent, name)
        for folder in folders
        for parent, _, files in os.walk(folder)
        for name in files
        if names.fullmatch(name)
    }
    return sorted(path for path in found if ours not in path.parents)


def read(path, limit):
    """The whole lines at a file's start, or nothing if it is unreadable or not text."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            data = file.read(limit)
    except (OSError, EOFError):
        return ""
    return "" if b"\0" in data else data[: data.rfind(b"\n") + 1].decode(errors="ignore")


def size(texts):
    return sum(len(text.encode()) for text in texts)


def sample(seed=0):
    samples, left = {}, SAMPLE_BYTES
    for done, sort in enumerate(SORTS):
        paths, texts, wanted = files_of(sort), {}, left // (len(SORTS) - done)
        random.Random(seed).shuffle(paths)
        for path in paths:
            text = read(path, min(FILE_BYTES[sort], SAMPLE_BYTES))
            if text not in texts:  # installed copies of one file count once
                texts[text] = size([text])
                wanted -= texts[text]
            if wanted <= 0:
                break
        samples[sort] = list(texts)
        left -= sum(texts.values())
    return samples


def count(texts):
    """The false findings by rule, and the others: published samples, or named just before."""
    policy = Policy.default()
    without_samples = Policy(packs=list(policy.detectors), allow_samples=True)
    false, true = Counter(), Counter()
    for text in texts:
        # A value at the end shows that the scan has read so far.
        ended = joined([Planted(text), ENDING])
        found = policy.scan(ended.text)
        assert any(start <= ended.findings[0][1] < end for _, start, end in spans(found))
        findings = [it for it in found if it.rule != "pii.email" and it.end <= len(text)]
        not_samples = {it.start for it in without_samples.scan(text)} if findings else set()
        is_on_addresses = findings and len(ABOUT_ADDRESSES.findall(text)) >= MENTIONS
        for finding in findings:
            before = text[max(0, finding.start - 80) : finding.start]
            is_named = finding.rule in NAMED and NAMED[finding.rule].search(before)
            is_named = is_named or (is_on_addresses and finding.rule == "pii.ip_address")
            is_true = is_named or finding.start not in not_samples
            (true if is_true else false)[finding.rule] += 1
    return false, true


def test_false_findings(benchmark):
    samples = {sort: texts for sort, texts in sample().items() if texts}
    megabytes = {sort: size(texts) / 1e6 for sort, texts in samples.items()}
    total = sum(megabytes.values())
    if total < SAMPLE_BYTES / 2e6:
        pytest.skip("too little code and documentation is installed")
    benchmark.group = "false alarms"
    counts = benchmark.pedantic(lambda: {sort: count(texts) for sort, texts in samples.items()})
    for sort, (false, true) in counts.items():
        name = f"in {megabytes[sort]:.1f} MB of {sort}"
        note(benchmark, f"False findings {name}", false.total() / megabytes[sort], "a MB")
        note(benchmark, f"Samples and named values {name}", true.total() / megabytes[sort], "a MB")
    by_rule = sum((false for false, _ in counts.values()), Counter())
    for rule, number in by_rule.most_common():
        note(benchmark, f"False `{rule}`", number / total, "a MB")
    name = f"False findings in all {total:.1f} MB"
    note(benchmark, name, by_rule.total() / total, "a MB", at_most=FALSE_A_MB)
    assert not missed_targets(benchmark)


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ("pii.ip_address", "93.184.216.34"),
        ("pii.phone", "+44 20 7946 0958"),
        ("pii.credit_card", "4539 1488 0343 6467"),
    ],
)
def test_planted_values_break_the_bound(rule, value):
    filler = "Nothing to find in this line.\n" * 10_000
    texts = [f"{filler}It was {value} then.\n"] * 4
    false, true = count(texts)
    assert (false, true) == ({rule: len(texts)}, {})
    assert false.total() / (size(texts) / 1e6) > FALSE_A_MB
    assert count([filler]) == ({}, {})
