"""`pytest --complete`, which CI uses so that a missing program cannot pass for a green run."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from holdback import _core


@pytest.mark.parametrize(
    ("code", "is_expected"),
    [
        ("def test_b(): pytest.skip('redis-server is not installed')", False),
        ("@pytest.mark.skipif(True, reason='absent')\ndef test_b(): pass", False),
        ("pytest.importorskip('no_such_module')", False),
        ("def test_b(): pytest.skip('this processor has no prefilter')", True),
    ],
)
def test_only_expected_skips_pass(tmp_path, code, is_expected):
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text("def test_a(): pass\n")
    (tmp_path / "test_b.py").write_text(f"import pytest\n{code}\n")

    def passes(*options):
        command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

    assert passes()
    assert passes("--complete") == (is_expected and _core.HAS_ASSERTIONS)
