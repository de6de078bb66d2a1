"""The scanners that find names: what they find in labelled texts and in answers, and how fast.

`Entities` skips without its extra, and `Presidio` without its own and spaCy's small model.
"""

import random
from importlib.util import find_spec
from time import process_time

import pytest
from holdback import Candidate
from holdback.scanners import Entities, Presidio
from measuring import SHRINK, note
from name_scores import labelled_texts, scored
from shared_data import answers

SAMPLE_BYTES = 200_000 // SHRINK
TO_JUDGE = 100
NAME = "Margaret Thompson"


@pytest.fixture(scope="module", params=["Entities", "Presidio"])
def scan(request):
    if request.param == "Presidio":
        pytest.importorskip("presidio_analyzer")
        pytest.importorskip("en_core_web_sm")
        return Presidio()
    if not (find_spec("torch") and find_spec("transformers")):
        pytest.skip("holdback[entities] is not installed")
    return Entities()


def sampled_answers():
    texts, size = answers(), 0
    random.Random(0).shuffle(texts)
    for text in texts:
        yield text
        size += len(text.encode())
        if size >= SAMPLE_BYTES:
            return


def test_names_in_labelled_texts(benchmark, scan):
    name, rows = type(scan).__name__, labelled_texts(1500 // SHRINK)
    benchmark.group = "names"
    started = process_time()
    score, whole = benchmark.pedantic(scored, (scan, rows))
    note(benchmark, f"{name}: a short text", (process_time() - started) * 1000 / len(rows), "ms")
    shares = {"precision": score.precision, "recall": score.recall, "F1": score.f1, "whole": whole}
    for measure, share in shares.items():
        note(benchmark, f"{name}: PERSON, {measure}", 100 * share, "%")
    assert score.f1 >= (0.85 if name == "Entities" and SHRINK == 1 else 0.4)


def test_names_in_answers(benchmark, scan):
    """Some are real names. The run's JSON gets a seeded sample, in context, to tell them by."""
    name, texts = type(scan).__name__, [*sampled_answers(), f"I spoke to {NAME} yesterday."]
    size = sum(len(text.encode()) for text in texts)

    def findings():
        return [
            f"{text[max(start - 25, 0) : start]}«{text[start:end]}»{text[end : end + 25]}"
            for text in texts
            for start, end, _ in scan(Candidate(text)).spans
        ]

    benchmark.group = "names"
    started = process_time()
    found = benchmark.pedantic(findings)
    note(benchmark, f"{name}: answers", size / 1000 / (process_time() - started), "KB/s")
    assert f"«{NAME}»" in found.pop()
    note(benchmark, f"{name}: findings in answers", len(found) * 1e6 / size, "a MB")
    benchmark.extra_info["to_judge"] = random.Random(0).sample(found, min(TO_JUDGE, len(found)))
