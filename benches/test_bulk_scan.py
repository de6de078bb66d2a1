"""Policy.scan on whole texts, beside Hyperscan's block mode and ahocorasick-rs."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import hyperscan
import pytest
import workloads
from ahocorasick_rs import BytesAhoCorasick, Implementation
from holdback import Policy, Rule
from holdback._core import fold
from measuring import compete, in_laps
from peer_matchers import Hyperscan, match_ends
from shared_data import shared_path

SEPARATOR = "\n\n"
TOKEN = "ghp_" + workloads.random_text(random.Random(0), 36)

pytestmark = in_laps
cold_and_warm = pytest.mark.parametrize("contender", ["holdback", "holdback, cold"])


@cache
def bulk(planted=()):
    """The timed half as one text, with values to find spread through it."""
    parts = list(workloads.halves()[1])
    for number, value in enumerate(planted, 1):
        parts.insert(number * 13, value)
    return SEPARATOR.join(parts)


def time_scan(benchmark, row, contender, make_policy, text):
    """Every round has a new policy, so its cache never holds states from the timed half.

    Neither side converts `str` to UTF-8 here; in the rows for each answer, both do.
    """
    Policy([]).scan(text)  # Python keeps the UTF-8 with the string

    def prepare():
        policy = make_policy()
        if contender == "holdback":
            policy.scan(SEPARATOR.join(workloads.halves()[0]))
        return policy, text

    return compete(benchmark, row, contender, Policy.scan, prepare=prepare, byte=len(text.encode()))


def time_hyperscan(benchmark, row, peer, blocks):
    def scan_all():
        for data in blocks:
            peer.scan(data)

    peer.scan(SEPARATOR.join(workloads.halves()[0]).encode())
    peer.take()
    compete(benchmark, row, "hyperscan block mode", scan_all, byte=sum(map(len, blocks)))
    return peer.take()


@cold_and_warm
def test_mixed(benchmark, contender):
    found = time_scan(benchmark, "scan-mixed", contender, workloads.mixed_policy, bulk())
    expected, offset = [], 0
    for text in workloads.halves()[1]:
        for rule, start, end, action in workloads.expected_findings(text):
            expected.append((rule, offset + start, offset + end, action))
        offset += len(text) + len(SEPARATOR)
    assert sorted(found) == sorted(expected) != []


def test_mixed_hyperscan(benchmark):
    patterns, blocks = workloads.mixed_patterns(), [bulk().encode()]
    ends = time_hyperscan(benchmark, "scan-mixed", Hyperscan(patterns), blocks)
    assert ends >= match_ends(patterns, blocks) != set()


def test_each_answer(benchmark):
    warm_up, timed = workloads.halves()

    def scan_all(policy, texts):
        return [policy.scan(text) for text in texts]

    def prepare():
        policy = workloads.mixed_policy()
        scan_all(policy, warm_up)
        return policy, list(map(workloads.unseen, timed))

    size = sum(len(text.encode()) for text in timed)
    found = compete(benchmark, "scan-answers", "holdback", scan_all, prepare=prepare, byte=size)
    assert list(map(sorted, found)) == [sorted(workloads.expected_findings(t)) for t in timed]


def test_each_answer_hyperscan(benchmark):
    patterns, (warm_up, timed) = workloads.mixed_patterns(), workloads.halves()
    peer, blocks = Hyperscan(patterns), [text.encode() for text in timed]

    def scan_all(texts):
        for text in texts:
            peer.scan(text.encode())

    def prepare():
        scan_all(warm_up)
        peer.take()
        return (list(map(workloads.unseen, timed)),)

    size = sum(map(len, blocks))
    compete(benchmark, "scan-answers", "hyperscan block mode", scan_all, prepare=prepare, byte=size)
    assert peer.take() >= match_ends(patterns, blocks) != set()


@cold_and_warm
def test_gitleaks(benchmark, contender):
    def make_policy():
        return Policy.from_gitleaks(shared_path("data", "gitleaks.toml"))

    text = bulk((TOKEN,))
    found = time_scan(benchmark, "scan-gitleaks", contender, make_policy, text)
    values = [text[finding.start : finding.end] for finding in found]
    assert TOKEN in values
    policy, answers = make_policy(), workloads.halves()[1]
    assert len(policy.rules) == 217
    assert set(values) == {TOKEN} | {t[f.start : f.end] for t in answers for f in policy.scan(t)}


def test_gitleaks_hyperscan(benchmark):
    patterns, data = workloads.gitleaks_patterns(), bulk((TOKEN,)).encode()
    assert len(patterns) == 217
    ends = time_hyperscan(benchmark, "scan-gitleaks", Hyperscan(patterns), [data])
    assert data.index(TOKEN.encode()) + len(TOKEN) in {end for _, end in ends}


def planted(terms):
    return tuple(term.upper() for term in terms[::100])


# Row: (its terms, whether the timed text has a hundred of them planted in it).
TERM_ROWS = {
    "scan-terms": (workloads.two_word_terms, False),
    "scan-terms-found": (workloads.two_word_terms, True),
    "scan-word-pairs": (workloads.word_pairs, False),
}
term_rows = pytest.mark.parametrize("row", TERM_ROWS)


def terms_and_text(row):
    make_terms, has_planted = TERM_ROWS[row]
    return make_terms(), bulk(planted(make_terms()) if has_planted else ())


@cache
def terms_in_hyperscan(terms):
    """As plain literals, which spares it the word boundaries."""
    return Hyperscan(terms, flags=hyperscan.HS_FLAG_CASELESS, literal=True)


@term_rows
@cold_and_warm
def test_terms(benchmark, row, contender):
    def make_policy():
        return Policy([Rule("customer", terms=terms, action="redact")])

    terms, text = terms_and_text(row)
    found = time_scan(benchmark, row, contender, make_policy, text)
    policy, with_planted = make_policy(), bulk(planted(terms))
    values = {with_planted[f.start : f.end] for f in policy.scan(with_planted)}
    assert values == {*planted(terms), *(text[f.start : f.end] for f in found)}
    assert {fold(value).upper() for value in values} <= set(map(str.upper, terms))


@term_rows
def test_terms_hyperscan(benchmark, row):
    terms, text = terms_and_text(row)
    peer = terms_in_hyperscan(terms)
    time_hyperscan(benchmark, row, peer, [text.encode()])
    peer.scan(bulk(planted(terms)).encode())
    assert {terms[rule].upper() for rule, _ in peer.take()} >= set(planted(terms))


@term_rows
def test_terms_ahocorasick(benchmark, row):
    """It has no caseless mode, so the time includes `bytes.lower`."""
    terms, text = terms_and_text(row)
    peer = BytesAhoCorasick([t.lower().encode() for t in terms], implementation=Implementation.DFA)

    def scan(data):
        return peer.find_matches_as_indexes(data.lower())

    data = text.encode()
    compete(benchmark, row, "ahocorasick-rs", scan, prepare=lambda: (data,), byte=len(data))
    found = peer.find_matches_as_indexes(bulk(planted(terms)).encode().lower(), overlapping=True)
    assert {terms[rule].upper() for rule, _, _ in found} >= set(planted(terms))


@pytest.mark.parametrize(("threads", "contender"), [(2, "holdback"), (1, "one thread")])
def test_two_threads(benchmark, threads, contender):
    policy, texts = workloads.mixed_policy(), [bulk()] * 40
    expected = policy.scan(bulk())
    with ThreadPoolExecutor(threads) as pool:

        def scan_all():
            return list(pool.map(policy.scan, texts))

        size = len(bulk().encode()) * len(texts)
        found = compete(benchmark, "threads", contender, scan_all, byte=size)
    assert found == [expected] * len(texts)
