"""The samples in the gate's pages run, and importing the package does not load the gate."""

import asyncio
import re
from pathlib import Path

import pytest
from gate_kit import run_python

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("page", "printed"),
    [("gate", "Write to [REDACTED:pii.email] today."), ("scanners", ""), ("audit", "")],
)
def test_the_samples_run(page, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = (DOCS / f"{page}.md").read_text(encoding="utf-8")
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    assert capsys.readouterr().out == printed
    assert asyncio.run(names["gate"].check("Hi.", recipient="u1", destination="portal")) == "Hi."


def test_the_machinery_loads_with_the_first_gate():
    heavy = {"asyncio", "holdback.audit", "holdback.stores", "holdback._gate.live"}
    code = f"""
import sys, holdback
print(len({heavy} & sys.modules.keys()))
holdback.Gate(holdback.Policy([]))
print(len({heavy} & sys.modules.keys()))
"""
    assert asyncio.run(run_python(code)).split() == ["0", "4"]
