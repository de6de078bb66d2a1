"""What a list of values, an index and protected documents cost to load and to stream past."""

import json
import os
import re
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import chain, count
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from time import perf_counter, process_time

import customers
import psutil
import pytest
import workloads
from holdback import Policy, Rule, TextGuard, _core
from holdback._cli import main
from holdback._cli._workload import deltas
from measuring import (
    SHRINK,
    Contender,
    Median,
    in_new_process,
    in_turns,
    missed_targets,
    note,
    paired,
    ratio,
    resident_bytes,
)
from planted import HIDDEN_ADDRESS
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
    """With the default policy's values planted among them."""
    answers = workloads.timed_answers()
    return [it for it in answers if not language or LANGUAGES[language][0].search(it.text)]


def note_delta_cost(benchmark, label, policy, answers, endings, *, at_most=None):
    """Beside the default policy. Every tenth answer has an ending.

    `endings` are that ending, what the default policy makes of it, and what `policy` does.
    """

    def ended(texts, ending):
        return [text + ending * (number % 10 == 0) for number, text in enumerate(texts)]

    streams = list(map(deltas, ended([answer.text for answer in answers], endings[0])))
    sides = [partial(workloads.relayed, it, streams) for it in (Policy.default(), policy)]
    alone, both = paired(benchmark, *sides, rounds=5)
    redacted = [answer.redacted for answer in answers]
    assert both.result == ended(redacted, endings[2])
    assert alone.result == ended(redacted, endings[1])
    microseconds = both.seconds * 1e6 / sum(map(len, streams))
    note(benchmark, f"{label}: a delta, with the default policy", microseconds, "µs")
    note(benchmark, f"{label}: to the default policy's alone", both.ratio, "×", at_most=at_most)


def mean_held(policy, answers, ending, hidden):
    """In those without findings."""
    texts = [answer.text for answer in answers if not answer.findings]
    each = (workloads.held_before(TextGuard(policy), text, ending, hidden) for text in texts)
    return fmean(chain.from_iterable(each))


def note_tenfold(benchmark, label, small, large, unit):
    """Of the rounds' figures."""
    name = f"{label} ({Median(small):,.1f} and {Median(large):,.1f} {unit})"
    note(benchmark, name, ratio(large, small), "×", at_most=TENFOLD_AT_MOST)


# An index


def index_rule(path):
    return Rule("customer", index=path, index_key=KEY, **HIDE)


def build_index(source, target):
    """(CPU seconds, MiB by which the process grew at its peak) of `holdback index`."""
    os.environ["HOLDBACK_INDEX_KEY"] = KEY
    columns = [word for column in customers.COLUMNS for word in ("--column", column)]
    before, started = resident_bytes(), process_time()
    main(["index", str(source), *columns, "-o", str(target)], standalone_mode=False)
    seconds = process_time() - started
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
        for values, results in list(runs.items())[:: -1 if len(runs[INDEXED]) % 2 else 1]:
            path, rows = lists(values).with_suffix(".idx"), customers.rows_for(values)
            path.unlink(missing_ok=True)
            results.append(in_new_process(build_index, lists(values), path))
            assert _core.ValueSet.open(str(path), KEY.encode()).count == 3 * rows
            assert_has_rows(Policy([index_rule(path)]), rows)
        return lists(INDEXED).with_suffix(".idx").stat().st_size

    size = benchmark.pedantic(build_both, rounds=2 if SHRINK == 1 else 1)
    seconds, memory = zip(*(zip(*it, strict=True) for it in runs.values()), strict=True)
    label = f"Index of {INDEXED:,} values"
    note(benchmark, f"{label}: building", Median(seconds[1]), "s", at_most=60)
    note(benchmark, f"{label}: size", size / INDEXED, "bytes a value", at_most=24)
    note_tenfold(benchmark, f"{label}, to a tenth: time to build", *seconds, "s")
    note_tenfold(benchmark, f"{label}, to a tenth: peak memory to build", *memory, "MiB")


def open_index(path, text):
    started = perf_counter()
    policy = Policy([index_rule(path)])
    return perf_counter() - started, policy.redact(text)


def test_opening_an_index(benchmark, indexes):
    """By the wall clock, in a new process each time and from the page cache."""
    path, seconds = indexes(INDEXED), []

    def start():
        taken, output = in_new_process(open_index, path, customers.mention(7))
        assert output == HIDDEN_ROW
        seconds.append(taken)

    benchmark.pedantic(start, rounds=7 if SHRINK == 1 else 1)
    label = f"Index of {INDEXED:,} values: opening"
    note(benchmark, label, Median(it * 1e3 for it in seconds), "ms", at_most=50)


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
    endings = planted, planted.replace(customers.row(7)[2], HIDDEN_ADDRESS), HIDDEN_ROW
    label = f"Index of {INDEXED:,} values"
    note_delta_cost(benchmark, label, policy, timed_answers(), endings, at_most=2)


def test_characters_held_for_an_index(benchmark, indexes):
    policy, texts = with_defaults(index_rule(indexes(INDEXED))), workloads.clean_answers()
    words, firsts = re.findall("[a-z]+", " ".join(texts).lower()), set(customers.names()[0])
    share = sum(word in firsts for word in words) / len(words)
    assert share > 0.03, "the answers must meet the first words of values"
    held = benchmark.pedantic(
        mean_held, (policy, timed_answers(), customers.mention(7), HIDDEN_ROW)
    )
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
    (documents, quoted), requests = protected(language), count()
    default = Policy.default()
    reading = with_defaults(Rule("document", documents_from=["system"], **HIDE))

    def prepare():
        # No request has another's documents, nor strings of which Python has a UTF-8 copy.
        texts = [f"{text} {number}" for number in [next(requests)] for text in documents]
        messages = [
            {"role": "system", "content": "\n\n".join(texts)},
            {"role": "user", "content": "Sum these up."},
        ]
        return texts, json.dumps({"model": "m", "messages": messages}, ensure_ascii=False).encode()

    def serve(texts, body):
        if way == "extend":
            guard = TextGuard(default.extend([document_rule(texts)]))
        else:
            guard = TextGuard(reading._answering(body))
        return guard, guard.push(quoted[:4])

    def check(result):
        guard, first = result
        assert first + guard.push(quoted[4:]) + guard.finish() == HIDDEN_QUOTE

    [seconds] = in_turns(benchmark, {way: Contender(serve, check, prepare)}, rounds=101).values()
    label = f"100 KB of {language} documents: adding them by {way}"
    note(benchmark, label, Median(it * 1e3 for it in seconds), "ms", at_most=3)


@cache
def unrelated(language):
    """(the default policy with the documents, the timed answers in which they are not found)."""
    policy = Policy.default().extend([document_rule(protected(language)[0])])
    answers = timed_answers(language)
    clean = [it for it in answers if all(f.rule != "document" for f in policy.scan(it.text))]
    assert len(clean) >= len(answers) / 2
    return policy, clean


@every_language
def test_characters_held_for_documents(benchmark, language):
    (policy, texts), everything = unrelated(language), len(timed_answers(language))
    held = benchmark.pedantic(mean_held, (policy, texts, protected(language)[1], HIDDEN_QUOTE))
    label = f"100 KB of {language} documents"
    note(benchmark, f"{label}: held with the default policy, mean", held, "characters", at_most=10)
    matched = everything - len(texts)
    note(benchmark, f"{label}: other answers that match", matched, f"of {everything:,}")
    assert not missed_targets(benchmark)


@every_language
def test_a_delta_with_documents(benchmark, language):
    label, quoted = f"100 KB of {language} documents", protected(language)[1]
    note_delta_cost(benchmark, label, *unrelated(language), (quoted, quoted, HIDDEN_QUOTE))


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
    small, large = paired(benchmark, lambda: bool(load(*few)), lambda: bool(load(*many)), rounds=5)
    label, times = (
        f"{name}, to a tenth",
        f"{small.seconds * 1e3:,.1f} and {large.seconds * 1e3:,.1f}",
    )
    note(
        benchmark, f"{label}: time to load ({times} ms)", large.ratio, "×", at_most=TENFOLD_AT_MOST
    )
    memory = ([in_new_process(mebibytes_each, workload, copies)] for workload in (few, many))
    note_tenfold(benchmark, f"{label}: resident memory", *memory, "MiB")
