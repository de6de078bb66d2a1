"""Public recordings and corpora, which live beside the repository and not in it."""

import json
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_path(*parts: str) -> Path:
    """A path under ../shared. Where it is absent the test, or the module being loaded, skips."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"../shared/{'/'.join(parts)} is absent", allow_module_level=True)
    return path


def answers() -> list[str]:
    """Real model answers: prose, code and maths in six languages."""
    with shared_path("data", "answers.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line)["text"] for line in file]
