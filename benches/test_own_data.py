"""What a list of values, an index and protected documents cost to load and to stream past."""

import json
import os
import re
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter

import customers
import psutil
import pytest
import workloads
from holdback import Policy, Rule, TextGuard, _core
from holdback._cli import main
from holdback._cli._workload import deltas, held_after_each_delta, hold_back_summary
from measuring import SHRINK, in_new_process, missed_targets, note, paired, resident_bytes
from shared_data import answers

INDEXED, LISTED, DOCUMENT_BYTES = 10_000_000 // SHRINK, 1_000_000 // SHRINK, 100_000
WORKERS, TENFOLD_AT_MOST = 4, 12
KEY = "a key for benchmarks only"
HIDE = {"action": "redact", "replacement": "<own>"}
HIDDEN_ROW = customers.sentence(*["<own>"] * 3)
QUOTE = "\nZq: {} Qz.\n"  # no document goes on with these letters
HIDDEN_QUOTE = QUOTE.format("<own>")

# (what marks an answer as in the language, a passage of it without markup)
LANGUAGES = {
    "English": (re.compile(r"(?s)\A(?=.* the )[\x00-\x7f‐-‧]*\Z"), r"\b[a-z][a-z ,]{80,}[a-z]"),
    "Japanese": (re.compile("[ぁ-ん]{3}"), "[一-龥][ぁ-んァ-ン一-龥、]{30,}[ぁ-ん]"),
}
every_language = pytest.mark.parametrize("language", LANGUAGES)


def with_defaults(rule):
    return Policy([rule], packs=["secrets", "pii"])


def timed_answers(language=None):
    texts = in_language(workloads.halves()[1], language) if language else workloads.halves()[1]
    return texts[: max(len(texts) // SHRINK, 30)]


def relaying(policy, texts):
    streams = list(map(deltas, texts))

    def relay(stream):
        guard = TextGuard(policy)
        return "".join(map(guard.push, stream)) + guard.finish()

    return lambda: list(map(relay, streams))


def note_delta_cost(benchmark, label, policy, texts, planted, hidden, *, at_most=None):
    """Beside the default policy. Every tenth answer ends in `planted`."""
    default = Policy.default()
    texts, expected = (
        [text + ending * (number % 10 == 0) for number, text in enumerate(texts)]
        for ending in (planted, hidden)
    )
    alone, both = paired(benchmark, relaying(default, texts), relaying(policy, texts), rounds=9)
    assert alone.result == list(map(default.redact, texts))
    assert both.result == list(map(default.redact, expected)) != alone.result
    microseconds = both.seconds * 1e6 / sum(len(deltas(text)) for text in texts)
    note(benchmark, f"{label}: a delta, with the default policy", microseconds, "µs")
    note(benchmark, f"{label}: to the default policy's alone", both.ratio, "×", at_most=at_most)


def mean_held(policy, texts):
    held = hold_back_summary(held_after_each_delta(policy, texts))
    assert held["max"] > 0
    return held["mean"]


def note_tenfold(benchmark, label, small, large, unit):
    name = f"{label} ({small:,.1f} and {large:,.1f} {unit})"
    note(benchmark, name, large / small, "×", at_most=TENFOLD_AT_MOST)


# An index


def index_rule(path):
    return Rule("customer", index=path, index_key=KEY, **HIDE)


def build_index(source, target):
    """(seconds, MiB by which the process grew at its peak) of `holdback index`."""
    os.environ["HOLDBACK_INDEX_KEY"] = KEY
    columns = [word for column in customers.COLUMNS for word in ("--column", column)]
    before, started = resident_bytes(), perf_counter()
    main(["index", str(source), *columns, "-o", str(target)], standalone_mode=False)
    seconds = perf_counter() - started
    # `ru_maxrss` would start from the parent's size.
    peak_kib = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return seconds, (int(peak_kib) * 1024 - before) / 2**20


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    """The CSV file with so many values."""
    folder = tmp_path_factory.mktemp("customers")

    @cache
    def of(values):
        path = folder / f"{values}.csv"
        customers.write_csv(path, customers.rows_for(values))
        return path

    yield of
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def indexes(lists):
    """The index with so many values."""

    def of(values):
        path = lists(values).with_suffix(".idx")
        if not path.exists():
            in_new_process(build_index, lists(values), path)
        return path

    return of


def assert_has_rows(policy, rows):
    for number in (0, rows // 2, rows - 1):
        assert policy.redact(customers.mention(number)) == HIDDEN_ROW
    assert policy.redact(customers.mention(rows)) == customers.mention(rows)


def test_building_an_index(benchmark, lists):
    runs = {INDEXED // 10: [], INDEXED: []}

    def build_both():
        for values, results in runs.items():
            path, rows = lists(values).with_suffix(".idx"), customers.rows_for(values)
            path.unlink(missing_ok=True)
            results.append(in_new_process(build_index, lists(values), path))
            assert _core.ValueSet.open(str(path), KEY.encode()).count == 3 * rows
            assert_has_rows(Policy([index_rule(path)]), rows)
        return path.stat().st_size

    size = benchmark.pedantic(build_both, rounds=3)
    seconds, memory = zip(
        *(map(median, zip(*it, strict=True)) for it in runs.values()), strict=True
    )
    label = f"Index of {INDEXED:,} values"
    note(benchmark, f"{label}: building", seconds[1], "s", at_most=60)
    note(benchmark, f"{label}: size", size / INDEXED, "bytes a value", at_most=24)
    note_tenfold(benchmark, f"{label}, to a tenth: time to build", *seconds, "s")
    note_tenfold(benchmark, f"{label}, to a tenth: peak memory to build", *memory, "MiB")
    assert not missed_targets(benchmark)


def open_index(path, text):
    started = perf_counter()
    policy = Policy([index_rule(path)])
    return perf_counter() - started, policy.redact(text)


def test_opening_an_index(benchmark, indexes):
    """In a new process each time, from the page cache."""
    path, seconds = indexes(INDEXED), []

    def start():
        taken, output = in_new_process(open_index, path, customers.mention(7))
        assert output == HIDDEN_ROW
        seconds.append(taken)

    benchmark.pedantic(start, rounds=7)
    label = f"Index of {INDEXED:,} values: opening"
    note(benchmark, label, median(seconds) * 1e3, "ms", at_most=50)
    assert not missed_targets(benchmark)


def work_beside_others(path, texts, barrier):
    """(the index's resident bytes, this worker's share of them, its added anonymous bytes)."""
    process = psutil.Process()
    before = sum(mapping.anonymous for mapping in process.memory_maps())
    policy = Policy([index_rule(path)])
    hidden = all(policy.redact(text) == HIDDEN_ROW for text in texts)
    barrier.wait()
    mappings = process.memory_maps()
    barrier.wait()  # a worker that left would raise the others' shares
    assert hidden
    [index] = [mapping for mapping in mappings if mapping.path == str(path)]
    return index.rss, index.pss, sum(mapping.anonymous for mapping in mappings) - before


def test_workers_share_an_index(benchmark, indexes, tmp_path):
    # A copy, so that no other process takes a share of its pages.
    path = Path(shutil.copy(indexes(INDEXED), tmp_path)).resolve()
    texts = list(map(customers.mention, range(0, customers.rows_for(INDEXED), 50)))
    context, size = get_context("spawn"), path.stat().st_size

    def run_workers():
        with context.Manager() as manager, ProcessPoolExecutor(WORKERS, context) as pool:
            arguments = path, texts, manager.Barrier(WORKERS, timeout=300)
            workers = [pool.submit(work_beside_others, *arguments) for _ in range(WORKERS)]
            return [worker.result() for worker in workers]

    resident, shares, anonymous = zip(*benchmark.pedantic(run_workers), strict=True)
    path.unlink()
    assert min(resident) > 0.9 * size, "each worker must have read nearly every page"
    label = f"Index of {INDEXED:,} values in {WORKERS} workers"
    note(benchmark, f"{label}: their Pss together", sum(shares) / size, "× the file", at_most=1.05)
    note(benchmark, f"{label}: anonymous memory, each", max(anonymous) / 2**20, "MiB", at_most=8)
    assert not missed_targets(benchmark)


def test_a_delta_with_an_index(benchmark, indexes):
    policy, planted = with_defaults(index_rule(indexes(INDEXED))), customers.mention(7)
    label = f"Index of {INDEXED:,} values"
    note_delta_cost(benchmark, label, policy, timed_answers(), planted, HIDDEN_ROW, at_most=2)
    assert not missed_targets(benchmark)


def test_characters_held_for_an_index(benchmark, indexes):
    default, policy = Policy.default(), with_defaults(index_rule(indexes(INDEXED)))
    texts = [text for text in timed_answers() if not default.scan(text)]
    assert not any(map(policy.scan, texts))
    words, firsts = re.findall("[a-z]+", " ".join(texts).lower()), set(customers.names()[0])
    share = sum(word in firsts for word in words) / len(words)
    assert share > 0.03, "the answers must meet the first words of values"
    held = benchmark.pedantic(mean_held, (policy, texts))
    label = f"Index of {INDEXED:,} values"
    note(benchmark, f"{label}: words of the answers that start a value", share * 100, "%")
    note(benchmark, f"{label}: held with the default policy, mean", held, "characters", at_most=8)
    assert not missed_targets(benchmark)


# Documents


def in_language(texts, language):
    return list(filter(LANGUAGES[language][0].search, texts))


def documents_of(texts, size):
    """The first distinct texts, of `size` bytes together."""
    documents = []
    for text in dict.fromkeys(texts):
        documents.append(text.encode()[:size].decode(errors="ignore"))
        if (size := size - len(text.encode())) <= 0:
            return documents
    raise AssertionError("too little text")


@cache
def protected(language):
    """(documents from the half of the answers that is not timed, a quotation of one)."""
    documents = documents_of(in_language(workloads.halves()[0], language), DOCUMENT_BYTES)
    return documents, quotation(documents, language)


def quotation(documents, language):
    passage = re.findall(LANGUAGES[language][1], "\n".join(documents))[-1]
    return QUOTE.format(passage.upper())


def document_rule(documents):
    return Rule("document", documents=documents, **HIDE)


@every_language
@pytest.mark.parametrize("way", ["extend", "documents_from"])
def test_adding_documents_to_a_request(benchmark, way, language):
    """With the guard and its first delta, so that no work can be put off."""
    (documents, quoted), requests, seconds = protected(language), count(), []
    default = Policy.default()
    reading = with_defaults(Rule("document", documents_from=["system"], **HIDE))

    def serve():
        # No request has another's documents, nor strings of which Python has a UTF-8 copy.
        texts = [f"{text} {number}" for number in [next(requests)] for text in documents]
        messages = [
            {"role": "system", "content": "\n\n".join(texts)},
            {"role": "user", "content": "Sum these up."},
        ]
        body = json.dumps({"model": "m", "messages": messages}, ensure_ascii=False).encode()
        started = perf_counter()
        if way == "extend":
            guard = TextGuard(default.extend([document_rule(texts)]))
        else:
            guard = TextGuard(reading._answering(body))
        first = guard.push(quoted[:4])
        seconds.append(perf_counter() - started)
        assert first + guard.push(quoted[4:]) + guard.finish() == HIDDEN_QUOTE

    benchmark.pedantic(serve, rounds=max(200 // SHRINK, 3))
    label = f"100 KB of {language} documents: adding them by {way}"
    note(benchmark, label, median(seconds) * 1e3, "ms", at_most=3)
    assert not missed_targets(benchmark)


@cache
def unrelated(language):
    """(the default policy with the documents, the timed answers in which they are not found)."""
    policy = Policy.default().extend([document_rule(protected(language)[0])])
    texts = timed_answers(language)
    return policy, [it for it in texts if all(f.rule != "document" for f in policy.scan(it))]


@every_language
def test_characters_held_for_documents(benchmark, language):
    (policy, texts), everything = unrelated(language), len(timed_answers(language))
    assert policy.redact(protected(language)[1]) == HIDDEN_QUOTE
    held = benchmark.pedantic(mean_held, (policy, [it for it in texts if not policy.scan(it)]))
    label = f"100 KB of {language} documents"
    note(benchmark, f"{label}: held with the default policy, mean", held, "characters", at_most=10)
    matched = everything - len(texts)
    note(benchmark, f"{label}: other answers that match", matched, f"of {everything:,}")
    assert not missed_targets(benchmark)


@every_language
def test_a_delta_with_documents(benchmark, language):
    label, quoted = f"100 KB of {language} documents", protected(language)[1]
    note_delta_cost(benchmark, label, *unrelated(language), quoted, HIDDEN_QUOTE)


# Ten times as much


def some_values(size):
    """(a rule's keys, a text with the last of them, what becomes of it)."""
    rows = customers.rows_for(size)
    values = [value for number in range(rows) for value in customers.row(number)]
    return {"values": values}, customers.mention(rows - 1), HIDDEN_ROW


def some_documents(size):
    documents = documents_of(in_language(answers(), "English"), size)
    return {"documents": documents}, quotation(documents, "English"), HIDDEN_QUOTE


# (workload, its larger size, how many policies make a measurable amount of memory)
GROWING = {
    f"{LISTED:,} values": (some_values, LISTED, 3),
    "1 MB of documents": (some_documents, 10 * DOCUMENT_BYTES, 20),
}


def load(keys, text, expected):
    policy = Policy([Rule("own", **keys, **HIDE)])
    assert policy.redact(text) == expected
    return policy


def mebibytes_each(workload, copies):
    """Of further policies, once the first has taken whatever room the heap had."""
    policies = [load(*workload)]
    before = resident_bytes()
    policies += [load(*workload) for _ in range(copies)]
    return (resident_bytes() - before) / copies / 2**20


@pytest.mark.parametrize("name", GROWING)
def test_ten_times(benchmark, name):
    make, size, copies = GROWING[name]
    few, many = make(size // 10), make(size)
    small, large = paired(benchmark, lambda: bool(load(*few)), lambda: bool(load(*many)), rounds=7)
    label, times = (
        f"{name}, to a tenth",
        f"{small.seconds * 1e3:,.1f} and {large.seconds * 1e3:,.1f}",
    )
    note(
        benchmark, f"{label}: time to load ({times} ms)", large.ratio, "×", at_most=TENFOLD_AT_MOST
    )
    memory = (in_new_process(mebibytes_each, workload, copies) for workload in (few, many))
    note_tenfold(benchmark, f"{label}: resident memory", *memory, "MiB")
    assert not missed_targets(benchmark)
