"""The release's own tests of its manual and examples, taken from git, pass on today's package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import holdback
import pytest

RELEASE = "921a9decd71811ae92026a108a48ef77e4de1c1e"
TESTS = {
    "the manual and the examples": [
        "tests/manual/test_manual_commands.py",
        "tests/manual/test_manual_python.py",
        "tests/gate/test_gate_manual.py::test_the_samples_run",
        "tests/cli/test_demo_script.py",
        "tests/integrations/test_integration_examples.py",
    ],
    "the web page": ["tests/integrations/test_page_in_chromium.py", "-k", "grows or manual"],
    "LiteLLM": ["tests/integrations/test_litellm_proxy.py", "-k", "test_the_manuals_subclass"],
}
# `verify` may gain cases, and with them rows and a new total. The rows that it had must remain.
SAME_OUTPUT = "assert shown in (None, run.stdout), run.stdout"
SAME_BUT_FOR_NEW_CASES = (
    "assert shown in (None, run.stdout) or 'verify' in words"
    " and set(shown.splitlines()[:-1]) <= set(run.stdout.splitlines()), run.stdout"
)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Its tree, without its package."""
    command = ["git", "archive", RELEASE, ":!python", ":!rust/core", ":!rust/python"]
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("the release's commit is not in this checkout's history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    # That test moves an upstream to loopback with a second --upstream, which is now an error.
    test = folder / "tests/manual/test_manual_commands.py"
    second = '["--upstream", f"http://127.0.0.1:{upstream_port}/v1"]'
    in_its_place = f'at = words.index("--upstream"); command[at : at + 2] = {second}'
    test.write_text(test.read_text().replace(f"command += {second}", in_its_place))
    commands = folder / "tests/manual/test_manual_commands.py"
    commands.write_text(commands.read_text().replace(SAME_OUTPUT, SAME_BUT_FOR_NEW_CASES))
    return folder


@pytest.mark.parametrize("part", TESTS)
def test_it_runs(release, part):
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", *TESTS[part]]
    environment = os.environ | {"PYTHONPATH": str(Path(holdback.__file__).parents[1])}
    run = subprocess.run(command, cwd=release, env=environment, capture_output=True, text=True)
    skips = re.findall(r"(?m)^SKIPPED .*?: (.*)", run.stdout)
    nothing_ran = skips and run.returncode in (4, 5)
    assert run.returncode == 0 or nothing_ran, run.stdout + run.stderr
    if skips:
        pytest.skip("; ".join(skips))
