"""Pseudonyms and `allow_from`, through the transports, the middleware and the proxy."""

import json

import pytest
from holdback import Gate, Policy, Scanner, Vault, Verdict
from holdback.routing import Choice
from http_kit import JSON
from pseudonym_kit import (
    KEY,
    LABEL,
    OTHER_PHONE,
    OWN,
    PHONE,
    PHONE_LABEL,
    POLICY,
    Conversations,
    says,
    serve_with_pseudonyms,
    token,
    user,
)
from sdk_calls import APIS
from ways_in import ONE_OF_EACH, WAYS, client_of, front

API, GATE, PLAIN = APIS["openai-chat"], Gate(POLICY), Gate(Policy(packs=["pii"]))
each_kind_of_way = pytest.mark.parametrize("way", ONE_OF_EACH)


def by_header(request):
    return Choice(recipient=request.headers.get("x-user"))


@pytest.fixture(scope="module", params=[*WAYS, "holdback serve"])
def gated(request, upstream, tmp_path_factory):
    if request.param in WAYS:
        options = {"input_gate": GATE, "choose": by_header, "pseudonym_key": KEY}
        with front(request.param, upstream, GATE, **options) as client:
            yield client
    else:
        folder = tmp_path_factory.mktemp("serve")
        with (
            serve_with_pseudonyms(folder, upstream.url, "--recipient-header", "x-user") as proxy,
            client_of(proxy.url) as client,
        ):
            yield client


class TestConversations(Conversations):
    pass


def sent_text(upstream):
    return json.loads(upstream.seen[-1].body)["messages"][0]["content"]


@each_kind_of_way
def test_the_answers_policy_needs_no_pseudonyms_of_its_own(upstream, way):
    says(upstream, API, f"{token(OWN)}, {OWN}")
    with front(way, upstream, PLAIN, input_gate=GATE, pseudonym_key=KEY.encode()) as client:
        assert API.ask(client, prompt=[user(OWN)]) == (f"{OWN}, {LABEL}", None)


@each_kind_of_way
@pytest.mark.parametrize("key", [None, KEY[::-1]], ids=["no key", "another key"])
def test_a_callers_vault_restores_in_later_requests(upstream, way, key):
    vault = Vault(KEY, scope="chat")
    options = {"input_gate": GATE, "choose": lambda _: Choice(vault=vault), "pseudonym_key": key}
    says(upstream, API, token(OWN, "chat"))
    with front(way, upstream, GATE, **options) as client:
        assert API.ask(client, prompt=[user(OWN)]) == (OWN, None)
        assert sent_text(upstream) == token(OWN, "chat")
        assert API.ask(client) == (OWN, None)


@each_kind_of_way
def test_a_callers_vault_needs_no_input_gate(upstream, way):
    vault = Vault(KEY)
    says(upstream, API, POLICY.redact(OWN, vault=vault))
    with front(way, upstream, GATE, choose=lambda _: Choice(vault=vault)) as client:
        assert API.ask(client) == (OWN, None)


@each_kind_of_way
@pytest.mark.parametrize("key", [None, KEY], ids=["no key", "a key"])
def test_a_chosen_input_gate_makes_tokens_only_with_a_key(upstream, way, key):
    says(upstream, API, token(OWN))
    options = {"choose": lambda _: Choice(input_gate=GATE), "pseudonym_key": key}
    with front(way, upstream, PLAIN, **options) as client:
        shown, _ = API.ask(client, prompt=[user(OWN)])
    assert (sent_text(upstream), shown) == ((token(OWN), OWN) if key else (LABEL, token(OWN)))


@each_kind_of_way
@pytest.mark.parametrize("chosen", [False, True], ids=["own gate", "chosen gate"])
@pytest.mark.parametrize("padding", [0, 2**17], ids=["small", "large"])
def test_allow_from_needs_no_input_gate(upstream, way, chosen, padding):
    prompt = [user("a " * padding + PHONE)]
    says(upstream, API, f"{PHONE}, {OTHER_PHONE}")
    choose = (lambda _: Choice(gate=GATE)) if chosen else None
    with front(way, upstream, PLAIN if chosen else GATE, choose=choose) as client:
        assert API.ask(client, prompt=prompt) == (f"{PHONE}, {PHONE_LABEL}", None)
    assert sent_text(upstream) == prompt[0]["content"]


@each_kind_of_way
def test_a_request_that_cannot_be_read_allows_nothing(upstream, way):
    says(upstream, API, PHONE, stream=False)
    with front(way, upstream, GATE) as client:
        body = json.dumps({"messages": [user(PHONE)]})[:-1]
        assert PHONE_LABEL in client.post(content=body, headers=JSON).text


@each_kind_of_way
def test_records_and_scanners_see_no_value(upstream, way):
    seen = []

    def scan(candidate):
        seen.append(candidate.text)
        return Verdict.allow()

    gate = Gate(POLICY, unit="answer", scanners=[Scanner(scan)], audit=seen.append)
    says(upstream, API, token(OWN))
    with front(way, upstream, gate, input_gate=gate, pseudonym_key=KEY) as client:
        assert API.ask(client, prompt=[user(OWN)]) == (OWN, None)
    assert (repr(seen).count(token(OWN)), OWN in repr(seen)) == (2, False)


@each_kind_of_way
def test_a_providers_error_is_not_restored(upstream, way):
    error = {"error": {"message": f"Bad {token(OWN)}"}}
    upstream.plays(json.dumps(error).encode(), status=400, headers=JSON)
    with front(way, upstream, GATE, input_gate=GATE, pseudonym_key=KEY) as client:
        assert client.post(json={"messages": [user(OWN)]}).json() == error


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_gate": GATE, "pseudonym_key": "hunter2"}, "16 bytes"),
        ({"choose": by_header, "pseudonym_key": ""}, "16 bytes"),
        ({"input_gate": GATE}, "needs pseudonym_key"),
        ({"pseudonym_key": KEY}, "needs input_gate"),
    ],
)
def test_a_mistake_shows_at_start_up(upstream, way, options, message):
    with pytest.raises(ValueError, match=message) as caught, front(way, upstream, GATE, **options):
        pass
    assert not [key for key in ("hunter2", KEY) if key in str(caught.value)]


def test_a_choice_takes_a_vault_and_not_its_key():
    with pytest.raises(TypeError, match="takes a Vault"):
        Choice(vault=KEY)
