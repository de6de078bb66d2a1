"""A page's Python samples run as one module, and every function in them is called.

`GIVEN` has the names that a page leaves to its reader. `USES` does what the reader would do next.
"""

import asyncio
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from holdback import Done, Gate, Policy, Withheld
from holdback.routing import Request
from manual_pages import REFERENCE, run_python, samples

ANSWER = "The order was placed by [REDACTED:pii.email]"
PROMPT = {"model": "fake", "messages": [{"role": "user", "content": "Who placed the order?"}]}
GATE, USER = Gate(Policy.default()), SimpleNamespace(id="u1", team="legal")
IN_LITELLM = "docs/litellm.md"  # it runs in tests/integrations


async def deltas():
    yield "The order was placed by jane@example.com"
    yield Done("stop")


async def find_user(authorization):
    return USER if authorization else None


GIVEN = {
    "docs/browser.md": {"current_user": lambda: USER, "deltas": deltas},
    "docs/integrations.md": {"users": SimpleNamespace(find=find_user), "gates": {"legal": GATE}},
    "docs/proxy.md": {"gate": GATE, "choose": lambda request: None},
}


async def provider_bytes(model):
    async for event in model.events():
        yield event.encode()


async def ask_openai(client, prompt=PROMPT):
    async with client:
        chunks = await client.chat.completions.create(**prompt, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in chunks])


async def relayed(relay, *arguments):
    """What `relay` returns, once what it has sent is seen to be redacted."""
    sent = asyncio.Queue()
    result = await relay(*arguments, sent.put)
    assert b"[REDACTED:pii.email]" in b"".join(sent.get_nowait() for _ in range(sent.qsize()))
    return result


def client_of(app):
    import httpx

    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")


async def use_readme(page, model):
    assert (await ask_openai(page.client)).startswith(ANSWER)
    assert await relayed(page.relay, provider_bytes(model)) == "released"


async def use_browser(page, model):
    async with client_of(page.app) as client:
        answer = await client.post("/answer")
        replay = await client.get("/replay/" + answer.headers["holdback-attempt-id"])
        assert "[REDACTED:pii.email]" in answer.text
        assert ANSWER in replay.text
        assert "export" in (await client.get("/holdback.js")).text


async def use_formats(page, model):
    sent = []
    assert page.relay([chunk async for chunk in provider_bytes(model)], sent.append) == "released"
    assert b"[REDACTED:pii.email]" in b"".join(sent)


async def use_gate(page, model):
    import httpx

    async with httpx.AsyncClient() as client:
        url = model.url + "/chat/completions"
        await relayed(page.relay, client, url, PROMPT | {"stream": True})
    with pytest.raises(Withheld, match="unauthorized"):
        await page.strict.check("Hi.", recipient="u2", destination="portal")
    assert await page.strict.check("Hi.", recipient="u1", destination="portal") == "Hi."


async def use_integrations(page, model):
    from fastapi.responses import StreamingResponse

    assert (await ask_openai(page.client)).startswith(ANSWER)
    page.app.post("/ask/{topic}")(
        lambda topic: StreamingResponse(model.events(), media_type="text/event-stream")
    )
    async with client_of(page.app) as client:
        assert "[REDACTED:pii.email]" in (await client.post("/ask/orders", json={})).text
    choice = await page.choose(Request(method="POST", path="/", headers={"authorization": "u1"}))
    assert (choice.gate, choice.recipient) == (GATE, "u1")
    with pytest.raises(Withheld, match="unauthorized"):
        await page.choose(Request(method="POST", path="/"))


async def use_own_data(page, model):
    from openai import APIError

    assert (await page.client.chat.completions.create(**PROMPT)).choices[0].message.content
    messages = [{"role": "system", "content": model.ANSWER}, *PROMPT["messages"]]
    with pytest.raises(APIError) as raised:
        await ask_openai(page.client, PROMPT | {"messages": messages})
    assert "blocked" in str(raised.value.body)


async def use_pseudonyms(page, model):
    def vault(user, conversation):
        headers = {"x-user": user, "x-conversation": conversation}
        return page.choose(Request(method="POST", path="/", headers=headers)).vault

    token = page.policy.redact("jane@acme.io", vault=vault("u1", "c1"))
    assert page.policy.redact(token, restore=vault("u1", "c1")) == "jane@acme.io"
    assert page.policy.redact(token, restore=vault("u2", "c1")) == token


async def use_scanners(page, model):
    assert await page.gate.check("Hello.") == "Hello."
    with pytest.raises(Withheld, match="blocked"):
        await page.gate.check("You should sue.")
    if not (find_spec("presidio_analyzer") and find_spec("en_core_web_sm")):
        pytest.skip("needs presidio-analyzer and the spaCy model en_core_web_sm")
    # It is built and not called, since its endpoints are not ours.
    assert page.guarded(Policy.default(), "unused").unit == "sentence"


USES = {
    "README.md": use_readme,
    "docs/browser.md": use_browser,
    "docs/formats.md": use_formats,
    "docs/gate.md": use_gate,
    "docs/integrations.md": use_integrations,
    "docs/own-data.md": use_own_data,
    "docs/pseudonyms.md": use_pseudonyms,
    "docs/scanners.md": use_scanners,
}


def code_of(page):
    return "\n\n".join(sample.code for sample in samples(page, "python"))


WITH_TESTS = [page for page in REFERENCE if "def test_" in code_of(page)]
OTHERS = [page for page in REFERENCE if code_of(page) and page not in (*WITH_TESTS, IN_LITELLM)]


@pytest.mark.parametrize("page", OTHERS)
def test_samples_run(page, model, folder, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    names = run_python(page, **GIVEN.get(page, {}))
    if page in USES:
        asyncio.run(USES[page](SimpleNamespace(**names), model))
    assert not names["uncalled"], "call these in USES"


@pytest.mark.parametrize("page", WITH_TESTS)
def test_samples_that_are_tests_pass(page, folder):
    (folder / "test_samples.py").write_text(code_of(page), encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
