import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).resolve().parents[2] / "examples" / "demo.py"


def test_the_demo_shows_a_redaction_a_wait_and_a_block():
    output = subprocess.check_output([sys.executable, DEMO, "--delay=0"], text=True, timeout=60)
    assert (
        "The client has: I found ticket [REDACTED:case-id]. It is a CASE-by-case review of "
        "[internal], which uses the key [REDACTED:api-key]. The project plan is public.\n"
    ) in output
    assert ["34", "CASE-1234"] in [line.split() for line in output.splitlines()]
    assert output.split()[-1] == "blocked"
