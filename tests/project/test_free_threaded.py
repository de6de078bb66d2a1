"""A source build on free-threaded Python. `HOLDBACK_FREE_THREADED` names its interpreter."""

import os
import subprocess
from pathlib import Path

import pytest

PYTHON = os.environ.get("HOLDBACK_FREE_THREADED")
pytestmark = pytest.mark.skipif(not PYTHON, reason="HOLDBACK_FREE_THREADED is not set")


def run(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"env": environment | variables, "cwd": Path(__file__).parents[2]}
    return subprocess.run([PYTHON, *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize(("flags", "variables"), [(["-Xgil=0"], {}), ([], {"PYTHON_GIL": "0"})])
def test_the_import_is_refused_with_the_gil_off(flags, variables):
    refused = run(*flags, "-c", "import holdback", **variables)
    assert refused.stderr.splitlines()[-1].startswith("ImportError: holdback needs the GIL")


def test_otherwise_the_import_turns_the_gil_on():
    state = "print(sys._is_gil_enabled())"
    ran = run("-c", f"import sys; {state}; import holdback; {state}")
    assert ran.stdout.split() == ["False", "True"], ran.stderr


def test_the_gate_works_there():
    """Keep-alives use asyncio's hooks for tasks, which are not those of Python 3.11."""
    names = ("attempts", "cancellation", "deadlines", "keep_alives", "random", "states")
    ran = run("-m", "pytest", "-q", *(f"tests/gate/test_gate_{name}.py" for name in names))
    assert ran.returncode == 0, ran.stdout
