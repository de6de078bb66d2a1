"""What a process pays before its first response."""

import random
import string
import subprocess
import sys

from holdback import Policy, Rule
from measuring import SHRINK, Contender, Median, in_turns, note
from workloads import random_text

START = """
import time
start = time.perf_counter()
import holdback
policy = holdback.Policy.default()
print(time.perf_counter() - start, policy.redact("a@example.com"))
"""


def test_import_and_default_policy(benchmark, monkeypatch, tmp_path):
    """By the wall clock inside a new interpreter, so that Python's own start is left out."""
    # An installed wheel has its bytecode, which a checkout may not.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path))
    seconds = []

    def start():
        output = subprocess.check_output([sys.executable, "-c", START], text=True).split()
        assert output[1] == "[REDACTED:pii.email]"
        seconds.append(float(output[0]))

    benchmark.pedantic(start, rounds=15 if SHRINK == 1 else 1)
    milliseconds = Median(it * 1000 for it in seconds)
    note(benchmark, "import holdback and Policy.default()", milliseconds, "ms", at_most=150)


def test_loading_terms(benchmark, tmp_path):
    rng, path = random.Random(0), tmp_path / "terms.txt"
    words = [random_text(rng, rng.randint(4, 10), string.ascii_lowercase) for _ in range(200_000)]
    terms = [f"{first} {last}".title() for first, last in zip(words[::2], words[1::2], strict=True)]
    path.write_text("\n".join(terms), encoding="utf-8")

    def load():
        return Policy([Rule("name", terms_file=path, action="redact", replacement="#")])

    def check(policy):
        assert policy.redact(f"{terms[0]} and {terms[-1].lower()}") == "# and #"

    [seconds] = in_turns(benchmark, {"load": Contender(load, check)}, rounds=3).values()
    note(benchmark, "Loading 100,000 terms", Median(seconds), "s", at_most=2)
