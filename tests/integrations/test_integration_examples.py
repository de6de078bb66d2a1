import subprocess
import sys

import pytest
from holdback import Policy
from http_kit import EXAMPLES

ANSWER = "The order was placed by jane.doe@acme.io and paid with card 4111 1111 1111 1111."


@pytest.mark.parametrize("name", ["transport", "middleware", "proxy"])
def test_an_example_prints_the_redacted_answer(name):
    for package in ("openai", "fastapi", "aiohttp"):
        pytest.importorskip(package)
    run = subprocess.run([sys.executable, EXAMPLES / f"{name}.py"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.strip() == Policy.default().redact(ANSWER) != ANSWER
