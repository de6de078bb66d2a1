"""Tries the holdback that this interpreter has installed, without any extra.

An argument is the version of glibc that the process must be running on.
"""

import asyncio
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import holdback
from holdback import Done, Gate, Policy, testing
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


async def deltas():
    yield "Write to jane@exa"
    yield "mple.com" + " and so on" * 10_000  # large enough to be inspected in a thread
    yield Done("stop")


async def gated():
    async with gate.text(deltas()) as attempt:
        return "".join([text async for text in attempt])


assert asyncio.run(gated()).startswith("Write to [REDACTED:pii.email] and so on")

if sys.argv[1:]:
    glibc = os.confstr("CS_GNU_LIBC_VERSION")
    assert glibc == f"glibc {sys.argv[1]}", glibc
    mapped = {Path(word) for word in Path("/proc/self/maps").read_text().split() if ".so" in word}
    foreign = [path for path in mapped if not path.is_relative_to(Path(sys.prefix).resolve())]
    assert not foreign, f"these are the machine's own libraries: {foreign}"
    print(f"it runs on {glibc}")
