"""Of channel `other`, a document rule reads what belongs to the answer, and no echo."""

import json

import pytest
from holdback import Policy, Rule, WireGuard
from recitals import DOCUMENTS, shows
from wire_streams import body

TEXT = DOCUMENTS["english"]
ANSWERS = [
    ("openai-chat", "choices.0.message", {"reasoning_text": TEXT}),
    ("openai-chat", "choices.0.message", {"parsed": {"quote": TEXT}}),
    ("openai-chat", "choices.0.message", {"annotations": [{"url_citation": {"content": TEXT}}]}),
    ("anthropic", "content.1", {"citations": [{"type": "char_location", "cited_text": TEXT}]}),
    ("gemini", "candidates.0", {"groundingMetadata": {"retrievedContext": {"text": TEXT}}}),
]
ECHOES = [
    ("openai-responses", "", {"instructions": TEXT}),
    ("openai-responses", "", {"prompt": {"variables": {"brief": TEXT}}}),
    ("openai-chat", "", {"prompt": [{"text": TEXT}]}),
]


def guarded(format, path, members, action):
    response = holder = json.loads(body(format, "Hm.", "No.", {}))
    for key in filter(None, path.split(".")):
        holder = holder[int(key) if key.isdigit() else key]
    holder.update(members)
    guard = WireGuard(Policy([Rule("own", documents=[TEXT], action=action)]), format, body=True)
    sent = guard.push(json.dumps(response).encode()) + guard.finish()
    return shows(TEXT, sent.decode()), guard.reason


@pytest.mark.parametrize(("format", "path", "members"), ANSWERS)
def test_a_member_of_the_answer_is_read(format, path, members):
    assert guarded(format, path, members, "block") == (False, "blocked")
    assert guarded(format, path, members, "redact") == (False, "released")


@pytest.mark.parametrize(("format", "path", "members"), ECHOES)
def test_an_echo_passes(format, path, members):
    assert guarded(format, path, members, "block") == (True, "released")


def test_an_unknown_field_that_streams_is_read_joined():
    guard = WireGuard(Policy([Rule("own", documents=[TEXT])]), "openai-chat")
    events = ({"choices": [{"index": 0, "delta": {"musing": char}}]} for char in TEXT)
    sent = b"".join(guard.push(f"data: {json.dumps(event)}\n\n".encode()) for event in events)
    assert guard.reason == "blocked"
    assert b"musing" not in sent
