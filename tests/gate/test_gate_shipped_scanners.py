"""The endpoint scanners against loopback servers, and Presidio with a real spaCy model."""

import json
import logging
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from gate_kit import (
    POLICY,
    STOP,
    Script,
    audited,
    chat,
    content,
    on_both_loops,
    read_text,
    read_wire,
)
from holdback import Gate, Limits, Scanner, Vault, Withheld
from holdback.scanners import LlamaGuard, Moderation, Presidio
from vault_kit import ADDRESS, KEY, TOKEN, filled


def moderation_reply(body):
    violent = "smash" in body["input"]
    result = {
        "flagged": violent,
        "categories": {"hate": False, "illicit": None, "violence": violent},
        "category_scores": {"hate": 0.2, "illicit": 0.0, "violence": 0.9 if violent else 0.01},
    }
    return {"id": "modr-1", "model": body["model"], "results": [result]}


def completion(text):
    message = {"role": "assistant", "content": text}
    return {"object": "chat.completion", "choices": [{"index": 0, "message": message}]}


def guard_reply(body):
    unsafe = "smash" in body["messages"][-1]["content"]
    return completion("\n\nunsafe\nS1,S10" if unsafe else "\n\nsafe")


class Vendor(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.headers["authorization"], body))
        route = {"/v1/moderations": moderation_reply, "/v1/chat/completions": guard_reply}
        status, reply = self.server.forced or (200, route[self.path](body))
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def vendor():
    pytest.importorskip("httpx")
    with ThreadingHTTPServer(("127.0.0.1", 0), Vendor) as server:
        server.requests, server.forced = [], None
        server.url = f"http://127.0.0.1:{server.server_port}/v1/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


async def judge(scan, text):
    """The reason and the recorded label."""
    gate, records = audited(unit="answer", scanners=[Scanner(scan)])
    await read_text(gate.text(Script(text, STOP)))
    return records[0]["reason"], records[0]["label"]


@on_both_loops
async def test_moderation(vendor):
    async with Moderation(vendor.url, api_key="test-key\n") as moderation:
        gate, records = audited(unit="sentence", scanners=[Scanner(moderation)])
        deltas = ["No violence, Project Nightjar.\n", "I smash it.\n"]
        sent, error = await read_text(gate.text(Script(*deltas, STOP)))
    assert (sent, error.reason) == ("No violence, [internal].\n", "blocked")
    assert records[0]["label"] == "violence"
    assert records[0]["scanner_versions"] == {"Moderation": "omni-moderation-latest"}
    assert vendor.requests[1] == (
        "Bearer test-key",
        {"model": "omni-moderation-latest", "input": sent + "I smash it.\n"},
    )


@on_both_loops
async def test_moderation_thresholds(vendor, caplog):
    for thresholds, expected in [
        ({"hate": 0.2}, ("blocked", "hate")),
        ({"violence": 0.95}, ("released", None)),
        ({"misspelt": 0.5}, ("scanner_failed", None)),
    ]:
        async with Moderation(vendor.url, thresholds=thresholds) as moderation:
            assert await judge(moderation, "I smash it.") == expected
        assert ("no score for ['misspelt']" in caplog.text) == ("misspelt" in thresholds)


@on_both_loops
async def test_llama_guard(vendor):
    async with LlamaGuard(vendor.url, model="guard", prompt=lambda scope: "Plan?") as guard:
        assert await judge(guard, "Hello.") == ("released", None)
        assert await judge(guard, "I smash it.") == ("blocked", "S1")
    assert vendor.requests[0][1]["messages"] == [
        {"role": "user", "content": "Plan?"},
        {"role": "assistant", "content": "Hello."},
    ]
    for categories, expected in [(["S10"], ("blocked", "S10")), (["S2"], ("released", None))]:
        async with LlamaGuard(vendor.url, model="g", categories=categories, role="user") as guard:
            assert await judge(guard, "I smash it.") == expected
    assert vendor.requests[-1][1]["messages"] == [{"role": "user", "content": "I smash it."}]


@on_both_loops
async def test_a_reply_that_is_not_understood_releases_nothing(vendor):
    replies = [
        (429, {"error": {"message": "Rate limit reached"}}),
        (200, b"<html>"),
        (200, b" " * 1_100_000),
        (200, {"results": [], "choices": []}),
        (200, {"results": [{"flagged": None}]}),
        (200, {"results": [{}]}),
        (200, completion("safe, I suppose")),
        (200, completion("")),
        (200, completion(None)),
    ]
    async with Moderation(vendor.url) as moderation, LlamaGuard(vendor.url, model="g") as guard:
        for vendor.forced in replies:
            for scan in (moderation, guard):
                assert await judge(scan, "Hello.") == ("scanner_failed", None), vendor.forced


@on_both_loops
async def test_long_text_is_covered_by_overlapping_windows(vendor):
    async with Moderation(vendor.url, max_chars=100) as moderation:
        filler = "".join(f"{number:04} " for number in range(60))
        for position in [0, 88, 97, 100, 187, 300]:
            text = filler[:position] + "smash" + filler[position:]
            assert await judge(moderation, text) == ("blocked", "violence")

        vendor.requests.clear()
        gate = Gate(POLICY, scanners=[Scanner(moderation, when="parallel", max_lag=0)])
        lines = [f"This is line number {number} of the answer.\n" for number in range(12)]
        assert await read_text(gate.text(Script(*lines, STOP))) == ("".join(lines), None)
    inputs = [body["input"] for _, body in vendor.requests]
    assert len(inputs) == len(set(inputs))
    assert max(map(len, inputs)) == 100


@pytest.fixture(scope="module")
def presidio():
    if not (find_spec("presidio_analyzer") and find_spec("en_core_web_sm")):
        pytest.skip("presidio-analyzer or spaCy's en_core_web_sm is not installed")
    return Presidio()


PATIENT = Limits(scanner_timeout=50)


@on_both_loops
async def test_presidio_redacts_names(presidio, caplog):
    caplog.set_level(logging.DEBUG)
    gate = Gate(POLICY, unit="sentence", scanners=[Scanner(presidio)], limits=PATIENT)
    deltas = ["The café is open. Yesterday Marg", "aret Thompson called Daniel", " Weber about it."]
    expected = "The café is open. Yesterday [REDACTED:person] called [REDACTED:person] about it."
    assert await read_text(gate.text(Script(*deltas, STOP))) == (expected, None)
    assert content(await read_wire(gate.wire(Script(*chat(*deltas)), "openai-chat"))) == expected
    assert "thompson" not in caplog.text.lower()


@on_both_loops
async def test_presidio_across_windows_and_denying(presidio, monkeypatch):
    monkeypatch.setattr("holdback.scanners._presidio._WINDOW", 500)
    gate = Gate(POLICY, unit="answer", scanners=[Scanner(presidio)], limits=PATIENT)
    sentence = "It rained. Then Margaret Thompson called about the invoice. "
    assert await gate.check(sentence * 30) == 30 * sentence.replace(
        "Margaret Thompson", "[REDACTED:person]"
    )
    denying = Presidio(action="deny", analyzer=presidio._analyzer)
    with pytest.raises(Withheld, match="blocked"):
        await gate.derive(scanners=[Scanner(denying, when="final")]).check(sentence)


@on_both_loops
async def test_presidios_entity_is_the_tokens_kind(presidio):
    scanners = [Scanner(presidio, pseudonym=True)]
    gate, vault = Gate(POLICY, unit="sentence", scanners=scanners, limits=PATIENT), Vault(KEY)
    prompt = "Yesterday Margaret Thompson called about it."
    checked = await gate.check(prompt, vault=vault)
    (token,) = TOKEN.findall(checked)
    assert token.startswith("[person_")
    assert checked == prompt.replace("Margaret Thompson", token)
    assert await read_text(gate.text(Script(*checked, STOP), restore=vault)) == (prompt, None)


class CredulousAnalyzer:
    def get_supported_entities(self, language):
        return ["PERSON"]

    def analyze(self, text, language, **options):
        spans = [match.span() for match in re.finditer(r"email_\w+", text)]
        return [SimpleNamespace(start=start, end=end, entity_type="PERSON") for start, end in spans]


@on_both_loops
async def test_presidio_does_not_deny_a_token_that_it_takes_for_a_name():
    if not find_spec("presidio_analyzer"):
        pytest.skip("presidio-analyzer is not installed")
    denying = Presidio(action="deny", analyzer=CredulousAnalyzer())
    gate = Gate(POLICY, unit="sentence", scanners=[Scanner(denying)])
    vault, token = filled()
    attempt = gate.text(Script("Hello. ", f"Ask {token}. ", "Or email_bob.", STOP), restore=vault)
    sent, withheld = await read_text(attempt)
    assert (sent.strip(), withheld.reason) == (f"Hello. Ask {ADDRESS}.", "blocked")


def test_presidio_names_its_mistakes(presidio):
    with pytest.raises(ValueError, match="spacy download"):
        Presidio(model="no_such_model")
    with pytest.raises(ValueError, match="PERSON"):
        Presidio(entities=["NAME"], analyzer=presidio._analyzer)
