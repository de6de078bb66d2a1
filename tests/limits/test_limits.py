"""Input past each stated limit is refused, in a process with 1 GiB of address space."""

import json
import os
import subprocess
import sys
from functools import cache

import oversteps
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's RLIMIT_AS")

CASES = [
    pytest.param(module, name, case.expected, id=name)
    for module in oversteps.MODULES
    for name, case in oversteps.cases_of(module).items()
]


@cache
def run_capped(module):
    # glibc reserves 64 MiB of addresses for each thread's arena, which is not memory in use.
    environment = os.environ | {"MALLOC_ARENA_MAX": "2"}
    command = [sys.executable, oversteps.__file__, module]
    child = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)
    rows = map(json.loads, child.stdout.splitlines())
    return {name: refusal for name, _, refusal in rows}, child.stderr


@pytest.mark.parametrize(("module", "name", "expected"), CASES)
def test_input_past_a_limit_is_refused(module, name, expected):
    refusals, errors = run_capped(module)
    assert name in refusals, errors
    if refusals[name].startswith("needs "):
        pytest.skip(refusals[name])
    assert expected in refusals[name]
