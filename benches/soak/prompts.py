"""What each user sends, and the policies that protect it. Every private word has a known stem."""

import json
import random
import re
from pathlib import Path

PROMPT_STEM, DOCUMENT_STEM, DOMAIN = "zqsys", "xvdoc", "soak-customer.io"
TOKEN = re.compile(r"\[email_\w{10}\]")
PROMPT_POLICY_VERSION = "prompts"

# 16 KiB, so that a request which is never freed shows in the proxy's memory.
_BULK = "Go on, please. \n" * 1024
_PSEUDONYMS = """\
packs = ["secrets", "pii"]

[[override]]
match = "pii.email"
pseudonym = true
"""
_DOCUMENTS = """
[[rule]]
id = "system-prompt"
documents_from = ["system"]

[[rule]]
id = "handbook"
documents_files = ["handbook.txt"]
action = "redact"
"""


def _prose(stem: str, seed: str, sentences: int) -> str:
    letters = random.Random(seed)

    def word() -> str:
        return stem + "".join(letters.choices("abcdefghiklmnoprstu", k=3))

    return " ".join(f"{word()} {word()} {word()} {word()}." for _ in range(sentences))


HANDBOOK = _prose(DOCUMENT_STEM, "handbook", sentences=500)


def address_of(user: str) -> str:
    return f"{user}@{DOMAIN}"


def messages_of(user: str) -> list[dict[str, str]]:
    """No two users have the same system prompt, so only its own request can protect one."""
    return [
        {"role": "system", "content": _prose(PROMPT_STEM, user, sentences=20)},
        {"role": "user", "content": f"{_BULK}I am {address_of(user)}, by the way."},
    ]


def write_policies(folder: Path) -> tuple[Path, Path]:
    """For answers and for prompts. They are files, so that each reload compiles them again."""
    answers, prompts = folder / "answers.toml", folder / "prompts.toml"
    (folder / "handbook.txt").write_text(HANDBOOK)
    answers.write_text(_PSEUDONYMS + _DOCUMENTS)
    prompts.write_text(f'version = "{PROMPT_POLICY_VERSION}"\n{_PSEUDONYMS}')
    return answers, prompts


def content_of(received: bytes) -> str:
    """The text of a stream's whole events."""
    events = map(json.loads, re.findall(rb"(?m)^data: (\{.*\})\n", received))
    choices = (choice for event in events for choice in event.get("choices", ()))
    return "".join(choice["delta"].get("content") or "" for choice in choices)


def has_private_text(data: bytes) -> bool:
    return any(trace.encode() in data for trace in (PROMPT_STEM, DOCUMENT_STEM, DOMAIN))
