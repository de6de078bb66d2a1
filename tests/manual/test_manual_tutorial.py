"""A reader with the base install follows the tutorial, and sees what it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import holdback
import pytest
from manual_pages import TUTORIAL, samples, session

OMITTED = "...\n"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """An empty folder, and a Python that can import only holdback and its one dependency."""
    for name in ("bin", "lib", "work"):
        (tmp_path / name).mkdir()
    for package in (holdback, click):
        (tmp_path / "lib" / package.__name__).symlink_to(Path(package.__file__).parent)
    programs = {"python": "", "holdback": "-c 'from holdback._cli import main; main()'"}
    for name, arguments in programs.items():
        program = tmp_path / "bin" / name
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S {arguments} "$@"\n')
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"))
    monkeypatch.chdir(tmp_path / "work")
    return lambda command: subprocess.run(command, shell=True, capture_output=True, text=True)


def save(code):
    named = re.match(r"# ([\w.]+)(, continued)?\n", code)
    assert named, "a block that is not a session starts with its file's name"
    assert Path(named[1]).exists() == bool(named[2])
    with open(named[1], "a", encoding="utf-8") as file:
        file.write(code)


def test_every_step_prints_what_the_page_shows(shell):
    assert "ModuleNotFoundError" in shell("python -c 'import pytest'").stderr
    assert samples(TUTORIAL, "console")
    for language, code, _ in samples(TUTORIAL):
        if language != "console":
            save(code)
            continue
        for command, shown in session(code):
            run = shell(command)
            assert (run.returncode, run.stderr) == (0, ""), command
            pattern = r"(?:.*\n)*".join(map(re.escape, shown.split(OMITTED)))
            assert re.fullmatch(pattern, run.stdout), f"$ {command}\n{run.stdout}"
