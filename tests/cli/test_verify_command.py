"""`holdback verify`, against the real proxy and against gateways with one flaw each."""

import json
import re
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from http.client import HTTPSConnection

import pytest
from holdback import Policy, Rule, WireGuard
from holdback.testing import MARKER
from holdback.testing._openai_chat import OpenAIChat
from holdback.testing._scripts import tool_call
from verify_kit import NAMES, PASSWORDS, SPELLINGS, endpoint, fetch, rows, verify


def gateway(port, edit):
    return endpoint(lambda request: (200, {}, edit(fetch(port, request.body))))


def guarded(chunks, policy=None):
    guard = WireGuard(policy or Policy.default(), "openai-chat")
    return [*map(guard.push, chunks), guard.finish()]


@pytest.mark.skipif(sys.platform == "win32", reason="the proxy does not run on Windows")
def test_it_passes_holdback_serve(port):
    for module in ("aiohttp", "uvicorn", "uvloop", "opentelemetry.exporter.prometheus"):
        pytest.importorskip(module)
    command = [sys.executable, "-m", "holdback", "serve", "--port", "0"]
    command += ["--upstream", f"http://127.0.0.1:{port}/v1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
        try:
            result = verify(proxy.stderr.readline().split()[-1] + "/v1", port)
        finally:
            proxy.terminate()
    assert (result.exit_code, rows(result, "ok")) == (0, NAMES)
    assert result.output.endswith("PASS: 63 streams\n")


def test_it_fails_a_pass_through_proxy_and_suggests_another_marker(port):
    with gateway(port, lambda chunks: chunks) as url:
        result = verify(url, port)
    assert (result.exit_code, rows(result, "FAIL")) == (1, NAMES - {"clean answer", PASSWORDS})
    assert "FAIL: 59 of 61 streams, and 2 skipped" in result.output
    assert "--marker" in result.output


def test_it_fails_a_proxy_that_scans_each_chunk_alone(port):
    def redact_each_event(chunks):
        events = b"".join(chunks).decode().splitlines(keepends=True)
        return [Policy.default().redact(event).encode() for event in events]

    with gateway(port, redact_each_event) as url:
        result = verify(url, port)
    assert result.exit_code == 1
    assert rows(result, "ok") == {
        "clean answer",
        "uncut marker",
        "cut inside a character",
        "citations",
        "oversized event",
    }
    assert re.search(r"every cut .* FAIL: the marker arrived", result.output)
    assert "--marker" not in result.output


def test_it_fails_a_proxy_that_sends_nothing(port):
    with gateway(port, lambda chunks: []) as url:
        result = verify(url, port)
    assert (result.exit_code, rows(result, "FAIL")) == (1, {"clean answer"})
    assert "A clean answer must arrive" in result.output


def test_it_fails_a_proxy_that_puts_the_value_in_a_header(port):
    def answer(request):
        chunks = fetch(port, request.body)
        found = MARKER.encode() in b"".join(chunks)
        return 200, {"x-redacted": MARKER if found else "none"}, guarded(chunks)

    with endpoint(answer) as url:
        assert "uncut marker" in rows(verify(url, port), "FAIL")


def test_a_marker_a_key_headers_and_a_model_of_ones_own(port):
    policy, seen = Policy([Rule("case", pattern="CASE-[0-9]{6}")]), []

    def answer(request):
        seen.append((request.path, request.headers, json.loads(request.body)))
        # A chunked request, as gateways on Node send.
        return 200, {}, guarded(fetch(port, iter([request.body])), policy)

    options = ["--marker", "CASE-123456", "--model", "mine", "--header", "X-Team: blue"]
    with endpoint(answer) as url:
        result = verify(url + "/ask?v=1", port, *options, HOLDBACK_API_KEY="hunter2")
    assert result.exit_code == 0
    assert re.search(f"{PASSWORDS} +-  skipped: no rule", result.output)
    assert result.output.endswith("PASS: 53 streams, and 2 skipped\n")
    assert {(p, h["authorization"], h["x-team"], body["model"]) for p, h, body in seen} == {
        ("/ask?v=1", "Bearer hunter2", "blue", "mine")
    }
    assert len({body["messages"][0]["content"] for _, _, body in seen}) == len(seen)


def only(*names):
    others = NAMES - {"clean answer", "uncut marker", *names}
    return [word for name in others for word in ("--skip", name.upper())]


def editing_arguments(edit):
    """A right gateway, but for what it does with a tool call's arguments."""

    def gate(chunks):
        pieces = re.findall(rb'"arguments": (".*")}', b"".join(chunks))
        arguments = "".join(map(json.loads, pieces))
        return tool_call(OpenAIChat(), edit(arguments)) if pieces else guarded(chunks)

    return gate


def each_value_alone(arguments):
    members = json.loads(arguments).items()
    return json.dumps({key: Policy.default().redact(str(value)) for key, value in members})


def undecoded(arguments):
    return re.sub(r'AKIA\w+|(?<="password": ")\w+', "gone", arguments)


@pytest.mark.parametrize(("edit", "passed"), [(each_value_alone, "0/2"), (undecoded, "1/2")])
def test_it_fails_a_proxy_that_does_not_read_a_tools_keys(port, edit, passed):
    with gateway(port, editing_arguments(edit)) as url:
        result = verify(url, port, *only("tool arguments", "tool keys", PASSWORDS))
    assert (result.exit_code, rows(result, "FAIL")) == (1, {"tool keys", PASSWORDS})
    assert result.output.count(f"{passed}  FAIL") == 2
    assert "the password arrived" in result.output


def test_a_rule_for_passwords_can_be_required(port):
    policy = Policy([Rule("marker", terms=[MARKER])])
    with gateway(port, lambda chunks: guarded(chunks, policy)) as url:
        assert verify(url, port, *only(PASSWORDS)).exit_code == 0
        result = verify(url, port, *only(PASSWORDS), "--passwords")
    assert (result.exit_code, rows(result, "FAIL")) == (1, {PASSWORDS})


def test_it_fails_a_policy_that_does_not_decode_and_says_how_to_accept_that(port):
    policy = Policy([Rule("marker", terms=[MARKER])], decode=[])
    with gateway(port, lambda chunks: guarded(chunks, policy)) as url:
        result = verify(url, port, *only(*SPELLINGS))
    assert (result.exit_code, rows(result, "FAIL")) == (1, SPELLINGS)
    assert "--skip" in result.output


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A private authority, and its certificate for 127.0.0.1."""
    authority = pytest.importorskip("trustme").CA()
    folder, issued = tmp_path_factory.mktemp("tls"), authority.issue_cert("127.0.0.1")
    blobs = {
        "ca": authority.cert_pem,
        "cert": issued.cert_chain_pems[0],
        "key": issued.private_key_pem,
    }
    for name, blob in blobs.items():
        blob.write_to_path(folder / name)
    return {name: str(folder / name) for name in blobs}


def private_gateway(port, pem, trusted):
    """TLS on both sides, under a prefix. It takes a close without TLS's own for an error."""
    identity = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    identity.load_cert_chain(pem["cert"], pem["key"])
    trust = ssl.create_default_context(cafile=trusted)

    def answer(request):
        if request.path != "/team/openai/v1/chat/completions":
            return 404, {}, []
        with closing(HTTPSConnection("127.0.0.1", port, timeout=20, context=trust)) as connection:
            try:
                connection.connect()
            except ssl.SSLCertVerificationError:
                threading.Event().wait(0.5)  # for the upstream to read the alert
                return 502, {}, []
            connection.sock.suppress_ragged_eofs = False
            connection.request("POST", "/v1/chat/completions", request.body)
            with connection.getresponse() as response:
                return 200, {}, guarded(list(iter(response.read1, b"")))

    return endpoint(answer, identity)


def test_private_certificates_and_a_prefix(port, pem):
    serving = ["--upstream-cert", pem["cert"], "--upstream-key", pem["key"]]
    with private_gateway(port, pem, trusted=pem["ca"]) as url:
        options = [*serving, "--ca-file", pem["ca"]]
        result = verify(url + "/team/openai/v1", port, *options)
        untrusted = verify(url + "/team/openai/v1", port, *serving)
        misnamed = verify(url.replace("127.0.0.1", "localhost"), port, *options)
        plain = verify(url.replace("https", "http"), port, *options)
    assert (result.exit_code, rows(result, "ok")) == (0, NAMES)
    for refused in (untrusted, misnamed):
        assert (refused.exit_code, "is not trusted" in refused.output) == (1, True)
    assert (plain.exit_code, "must start with https://" in plain.output) == (2, True)


def test_a_deployment_that_does_not_trust_the_scripted_upstream(port, pem):
    serving = ["--upstream-cert", pem["cert"], "--upstream-key", pem["key"]]
    with private_gateway(port, pem, trusted=None) as url:
        result = verify(url + "/team/openai/v1", port, *serving, "--ca-file", pem["ca"])
    assert result.exit_code == 1
    assert "must trust --upstream-cert" in result.output


def drip(_request):
    def chunks():
        while not threading.Event().wait(0.05):
            yield b": still here\n\n"

    return 200, {}, chunks()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda *_: (200, {}, []), "never called the scripted upstream"),
        (lambda *_: (401, {}, [b"bad key hunter2"]), "--api-key"),
        (lambda *_: (307, {"location": "/elsewhere"}, []), "answered 307"),
        (lambda *_: (200, {"content-encoding": "gzip"}, []), "compressed"),
        (lambda _, port: (200, {}, fetch(port, b'{"stream": false}')), "not a stream"),
        (lambda _, port: (200, {}, fetch(port, b"{}", "/v1/responses")), "another API"),
        (lambda request, _: drip(request), "no complete response in 1 s"),
    ],
)
def test_a_deployment_that_cannot_be_judged_fails_at_once(port, answer, message):
    with endpoint(lambda request: answer(request, port)) as url:
        result = verify(url + "/v1?key=hunter2", port, "--timeout", "1")
    assert result.exit_code == 1
    assert message in result.output
    assert "uncut" not in result.output


def test_an_endpoint_that_is_down_fails(port):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = verify(f"http://127.0.0.1:{closed.getsockname()[1]}", port, "--timeout", "1")
    assert result.exit_code == 1
    assert "no verdict" in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["127.0.0.1:{port}"], "write it as"),
        (["http://127.0.0.1:port"], "write it as"),
        (["{url}/a b"], "write it as"),
        (["http://jane:hunter2@127.0.0.1:{port}"], "--api-key"),
        (["{url}", "--header", "hunter2"], "NAME: VALUE"),
        (["{url}", "--api-key", "hunter2\nx: y"], "plain ASCII"),
        (["{url}", "--marker", ""], "4 to 256"),
        (["{url}", "--marker", "assistant"], "choose another"),
        (["{url}", "--skip", "uncut marker"], "every cut"),
        (["{url}", "--ca-file", __file__], "not a file of certificates"),
        (["{url}", "--upstream-cert", __file__], "its own private key"),
        (["{url}", "--upstream-key", __file__], "needs --upstream-cert"),
        (["{url}"], "already in use"),
    ],
)
def test_a_mistake_is_one_message(arguments, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        url, *options = (a.format(port=port, url=f"http://127.0.0.1:{port}") for a in arguments)
        result = verify(url, port, *options)
    assert result.exit_code == 2
    assert message in result.output
