"""Tries the holdback that this interpreter has installed, without any extra."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import holdback
from holdback import Gate, Policy, testing
from holdback.asgi import GateMiddleware

package = Path(holdback.__file__).resolve().parent
assert package.is_relative_to(Path(sys.prefix).resolve()), f"{package} is not installed"
for name in ("py.typed", "_core.pyi", "browser.js"):
    assert (package / name).is_file(), f"{name} is missing"

command = [Path(sysconfig.get_path("scripts"), "holdback"), "filter"]
printed = subprocess.check_output(command, input="Grüße an jane@example.com\n".encode())
assert printed.decode() == "Grüße an [REDACTED:pii.email]\n", printed

gate = Gate(Policy(packs=["secrets", "pii", "national_ids"]))
GateMiddleware(None, gate=gate, routes=["/v1/chat/completions"])
assert testing.cases()
