"""Shows that the benchmarks can fail. `make bench-check` runs it.

python benches/check.py FOLDER [PYTEST OPTIONS]

FOLDER has a copy of the package, built with the feature `finds-nothing`. Shrunk, every benchmark
must pass on the real build, and fail an assertion on that one. Only those that `NO_RULES` lists
are excused.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

# The core matches nothing in these, so that build cannot change their output.
NO_RULES = {
    "test_sse_decoding",  # framing alone, checked against httpx-sse
    "test_names",  # other packages' models, checked against labelled and planted names
    "test_report",  # it reads audit records, and is checked against their counts
}


def outcomes(options, **environment):
    """By benchmark, (passed, failure, error or skipped; the first line of its message)."""
    with TemporaryDirectory() as folder:
        results, benches = Path(folder, "results.xml"), Path(__file__).parent
        command = [sys.executable, "-m", "pytest", benches, "-q", "--assert=plain", "-rN"]
        command += ["--tb=no", "--benchmark-quiet", f"--junit-xml={results}", *options]
        environment = {"HOLDBACK_BENCH_SHRINK": "100", **os.environ, **environment}
        subprocess.run(command, env=environment, check=False)
        found = {}
        for case in ElementTree.parse(results).iter("testcase"):
            name = f"{case.get('classname').removeprefix('benches.')}::{case.get('name')}"
            ends = [end for end in case if end.tag in ("failure", "error", "skipped")]
            kind, message = (ends[0].tag, ends[0].get("message")) if ends else ("passed", "")
            found[name] = kind, message.partition("\n")[0]
        return found


def judged(name, real, blind):
    """What became of a benchmark, and whether that is as it should be."""
    if name.partition("::")[0] in NO_RULES and real[0] in ("passed", "skipped"):
        return "has no rules", True
    if real[0] != "passed":
        return f"does not pass on the real build ({': '.join(real)})", False
    if blind[0] == "failure" and blind[1].startswith("AssertionError"):
        return "fails its check", True
    return f"does not fail its check when nothing is found ({': '.join(blind)})", False


def main(folder, *options):
    path = os.pathsep.join(filter(None, [os.path.abspath(folder), os.environ.get("PYTHONPATH")]))
    real = outcomes(options)
    blind = outcomes(options, PYTHONPATH=path, HOLDBACK_FINDS_NOTHING="1")
    verdicts = {name: judged(name, real[name], blind.get(name, ("not run", ""))) for name in real}
    wrong = [f"{name} {verdict}" for name, (verdict, is_right) in verdicts.items() if not is_right]
    failing = list(verdicts.values()).count(("fails its check", True))
    print(*wrong, sep="\n")
    print(
        f"Of {len(real)} benchmarks, {failing} pass on the real build and fail their check when "
        f"nothing is found, {len(real) - failing - len(wrong)} have no rules, "
        f"and {len(wrong)} are unproven."
    )
    return 1 if wrong or not failing else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
