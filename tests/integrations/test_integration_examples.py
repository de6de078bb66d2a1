import re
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


def test_the_support_chat_gives_each_reader_and_tool_only_its_own():
    for module in ("httpx2", "openai", "starlette"):
        pytest.importorskip(module)
    output = subprocess.check_output([sys.executable, EXAMPLES / "support_chat.py"], text=True)
    [token] = set(re.findall(r"\[email_\w{10}\]", output))
    on_file = "'s, with card **** **** **** 1111. For changes, write to support@shop.example."
    assert [line.strip() for line in output.splitlines() if line.startswith(" ")] == [
        f"agent: The account is owner@north.example{on_file}",
        f"agent: The account is [REDACTED:pii.email]{on_file}",
        'tool:  send_email {"to": "accounts@north.example"}',
        f'tool:  web_search {{"query": "{token}"}}',
        "agent: The invoice is on its way to accounts@north.example.",
        f"user: Send my invoice to {token}",
        f'assistant: {{"to": "{token}"}} {{"query": "{token}"}}',
        f"tool: Sent to {token}",
        "tool: No results",
        f"agent: That is {token}.",
    ]
