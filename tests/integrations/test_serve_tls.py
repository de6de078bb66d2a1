"""TLS on both sides of `holdback serve`."""

import socket
import ssl
import threading
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from config_kit import (
    TLS,
    certify,
    records,
    reload,
    serve_config,
    trusting,
    upstream_table,
)
from cryptography.hazmat.primitives import serialization
from holdback._cli import main
from holdback._cli._workload import streamed_content
from http_kit import (
    BLOCKED,
    REDACTED,
    Upstream,
    anthropic_stream,
    chat_stream,
    serving,
    traces_of,
    wait_until,
)
from socket_kit import LAST_CHUNK, SECONDS, STREAM_HEAD, Ends, chunked, is_closed
from ways_in import CHAT, httpx2

MESSAGES = [{"role": "user", "content": "Hello"}]
BASES = {"openai": ("/openai/v1", "openai-chat"), "anthropic": ("/anthropic", "anthropic")}
ONCE_ONLY = STREAM_HEAD.replace(b"OK", b"OK\r\nconnection: close")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def connect(proxy, context):
    return closing(HTTPSConnection(urlsplit(proxy.url).netloc, timeout=SECONDS, context=context))


def is_served(proxy, context):
    with suppress(OSError), connect(proxy, context) as client:
        client.request("GET", "/healthz")
        return client.getresponse().status == 200
    return False


def test_one_proxy_fronts_openai_and_anthropic_over_tls_and_passes_verify(tmp_path):
    openai, anthropic = pytest.importorskip("openai"), pytest.importorskip("anthropic")
    context = trusting(certify(tmp_path))
    ports = {"openai": free_port(), "anthropic": free_port()}
    text = 'audit = "audit.jsonl"\n' + TLS
    for (name, port), action in zip(ports.items(), ("redact", "block"), strict=True):
        certify(tmp_path, f"{name}-")
        (tmp_path / f"{name}.toml").write_text(
            f'version = "{name}"\npacks = ["secrets"]\n'
            f'[[rule]]\nid = "ticket"\npattern = "QZXV-[A-Z]{{6}}"\naction = "{action}"\n'
        )
        keys = f'policy = "{name}.toml"', f'ca_file = "{name}-ca.pem"', f'destination = "{name}"'
        text += upstream_table(f"/{name}", f"https://127.0.0.1:{port}", *keys)

    def model(name, events):
        (app := Upstream()).plays(*events)
        files = {f"ssl_{it}file": tmp_path / f"{name}-{it}.pem" for it in ("cert", "key")}
        stack.enter_context(serving(app, ports[name], lifespan="off", **files))
        return app

    def client(sdk, class_name, path):
        http = sdk.DefaultHttpxClient(verify=context)
        options = {"api_key": "hunter2", "max_retries": 0, "http_client": http}
        return stack.enter_context(getattr(sdk, class_name)(base_url=proxy.url + path, **options))

    deltas = "Well, ", "see ", REDACTED[:6], REDACTED[6:], " now."
    with serve_config(tmp_path, text) as proxy:
        with ExitStack() as stack:
            gpt = model("openai", chat_stream(*deltas))
            claude = model("anthropic", anthropic_stream(*deltas))
            chat = client(openai, "OpenAI", "/openai/v1").chat.completions
            chunks = chat.create(model="m", messages=MESSAGES, stream=True)
            answer = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
            assert answer == "Well, see [REDACTED:ticket] now."

            messages, pieces = client(anthropic, "Anthropic", "/anthropic").messages, []
            with (
                pytest.raises(anthropic.APIError, match="could not be released"),
                messages.stream(model="m", max_tokens=9, messages=MESSAGES) as stream,
            ):
                pieces.extend(stream.text_stream)
            assert "".join(pieces).startswith("Well, ")
            assert traces_of(REDACTED, "".join(pieces).encode()) == []
        assert [it.target for it in gpt.seen + claude.seen] == [CHAT, "/v1/messages"]
        assert all("hunter2" in str(it.headers) for it in gpt.seen + claude.seen)
        wait_until(lambda: len(records(tmp_path / "audit.jsonl")) == 2)
        assert [
            (it["destination"], it["policy_version"], it["format"], it["reason"])
            for it in records(tmp_path / "audit.jsonl")
        ] == [
            ("openai", "openai", "openai-chat", "released"),
            ("anthropic", "anthropic", "anthropic", "blocked"),
        ]

        def verify(name, certified):
            path, format = BASES[name]
            arguments = ["verify", proxy.url + path, "--format", format]
            arguments += ["--ca-file", tmp_path / "ca.pem"]
            arguments += ["--upstream-port", ports[name]]
            for it in ("cert", "key"):
                arguments += [f"--upstream-{it}", tmp_path / f"{certified}-{it}.pem"]
            return CliRunner().invoke(main, list(map(str, arguments)))

        for name in ports:
            result = verify(name, name)
            assert (result.exit_code, "PASS" in result.output) == (0, True), result.output
        assert verify("openai", "anthropic").exit_code == 1  # each trusts only its own authority
    written = records(tmp_path / "audit.jsonl")
    assert {(it["destination"], it["format"]) for it in written if it["format"]} == {
        (name, format) for name, (_, format) in BASES.items()
    }
    assert "Traceback" not in proxy.log


def test_client_certificates_an_encrypted_key_and_their_reload(tmp_path, upstream):
    def certify_anew():
        authority, callers = certify(tmp_path), certify(tmp_path, "client-")
        key = serialization.load_pem_private_key((tmp_path / "key.pem").read_bytes(), None)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        encryption = serialization.BestAvailableEncryption(b"hunter2")
        (tmp_path / "key.pem").write_bytes(key.private_bytes(*form, encryption))
        return authority, callers

    def caller(authority, issuer):
        issuer.issue_cert("jane").configure_cert(context := trusting(authority))
        return context

    first, first_callers = certify_anew()
    table = upstream_table("/", upstream.url)
    text = f'{TLS}client_ca_file = "client-ca.pem"\n{table}'
    events, go_on = chat_stream("One. ", "Two."), threading.Event()
    upstream.plays(*events[:2], go_on, *events[2:])
    with (
        serve_config(tmp_path, text, env={"HOLDBACK_TLS_PASSPHRASE": "hunter2\n"}) as proxy,
        connect(proxy, caller(first, first_callers)) as client,
    ):
        assert not is_served(proxy, trusting(first))
        assert not is_served(proxy, caller(first, first))
        with pytest.raises(httpx2.TransportError):
            httpx2.get(proxy.url.replace("https", "http") + "/healthz")
        client.request("POST", CHAT, '{"stream": true}')
        opened = client.getresponse()

        second, second_callers = certify_anew()
        reload(proxy)
        assert is_served(proxy, caller(second, second_callers))
        assert not is_served(proxy, caller(second, first_callers))
        assert not is_served(proxy, caller(first, second_callers))
        go_on.set()
        assert opened.read() == b"".join(events)

        certify(tmp_path, "other-")
        (tmp_path / "other-cert.pem").replace(tmp_path / "cert.pem")  # half of a renewal
        assert "is not the key of the certificate" in reload(proxy, fails=True)
        assert "tls needs a restart" in reload(proxy, table)
        assert is_served(proxy, caller(second, second_callers))
    assert not [it for it in ("hunter2", "Traceback") if it in proxy.log]


@pytest.fixture
def secured(tmp_path):
    """The proxy, and a function that opens a stream through it to a bare socket."""
    context = trusting(certify(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        listener.settimeout(SECONDS)
        table = upstream_table("/", f"http://127.0.0.1:{listener.getsockname()[1]}")
        text = f'policy = "one.toml"\naudit = "audit.jsonl"\ngrace = 600\n{TLS}{table}'
        proxy = stack.enter_context(serve_config(tmp_path, text))

        def open_stream():
            client = stack.enter_context(connect(proxy, context))
            client.request("POST", CHAT, '{"stream": true}')
            (upstream := Ends(listener, stack).accept()).sendall(ONCE_ONLY)
            response, event = client.getresponse(), chat_stream("Hello. ")[1]
            for _ in range(20):  # each while the reader waits, as the short cut needs
                upstream.sendall(chunked(event))
                assert response.read(len(event)) == event
            return client, response, upstream

        yield proxy, open_stream


def test_the_short_cut_keeps_order_holds_back_and_yields_to_a_slow_client(tmp_path, secured):
    proxy, open_stream = secured
    _, response, upstream = open_stream()
    deltas = "See ", REDACTED[:6], REDACTED[6:], " or ", BLOCKED[:6], BLOCKED[6:]
    with suppress(ConnectionError):  # it is closed at the block
        for event in chat_stream(*deltas):
            upstream.sendall(chunked(event))
            time.sleep(0.005)
    body = response.read()
    assert streamed_content(body).startswith("See [ticket] ")
    assert (b'"error"' in body, traces_of(REDACTED + BLOCKED, body)) == (True, [])

    _, response, upstream = open_stream()
    upstream.setblocking(False)
    sent, unsent, stalled_since = [], b"", time.monotonic()
    while time.monotonic() - stalled_since < 1:
        assert len(sent) < 2**14, "the proxy took 64 MiB that its client has not read"
        if not unsent:
            sent.append(chat_stream(f"{len(sent)} " + "word " * 800)[1])
            unsent = chunked(sent[-1])
        try:
            unsent, stalled_since = unsent[upstream.send(unsent) :], time.monotonic()
        except BlockingIOError:
            time.sleep(0.02)
    upstream.settimeout(SECONDS)
    ending = chat_stream()[1:]
    threading.Thread(target=upstream.sendall, args=[unsent + chunked(*ending) + LAST_CHUNK]).start()
    assert response.read() == b"".join(sent + ending)

    client, response, upstream = open_stream()
    response.close()
    client.close()
    assert is_closed(upstream)
    wait_until(lambda: len(records(tmp_path / "audit.jsonl")) == 3)
    reasons = [it["reason"] for it in records(tmp_path / "audit.jsonl")]
    assert (reasons, "Traceback" in proxy.log) == (["blocked", "released", "cancelled"], False)


def test_shutdown_waits_for_streams_but_not_for_idle_connections(secured):
    proxy, open_stream = secured
    (_, first, first_upstream), (_, second, second_upstream) = open_stream(), open_stream()
    ending = chat_stream("word " * 10**5)[1:]
    first_upstream.sendall(chunked(*ending) + LAST_CHUNK)
    assert first.read() == b"".join(ending)
    with socket.create_connection(("127.0.0.1", urlsplit(proxy.url).port)):  # and says nothing
        proxy.process.terminate()
        wait_until(lambda: not is_served(proxy, ssl._create_unverified_context()))
        second_upstream.sendall(chunked(*ending) + LAST_CHUNK)
        time.sleep(0.5)  # so the connection is closing before its client has read
        assert second.read() == b"".join(ending)
        assert proxy.process.wait(SECONDS) == 0
    assert "Traceback" not in proxy.log
