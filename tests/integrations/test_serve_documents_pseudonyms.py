"""`documents_from` beside pseudonyms, in a `holdback serve` with one policy for both ways."""

import pytest
from document_kit import POLICY_FILE, messages
from pseudonym_kit import OTHER, OWN, says, serve_with_pseudonyms, streamed_or_not, token, user
from pseudonym_kit import POLICY_FILE as PSEUDONYMS
from sdk_calls import APIS
from ways_in import client_of

pytest.importorskip("opentelemetry.exporter.prometheus")

API = APIS["openai-chat"]
# Neither side of the address is long enough for a finding.
TEMPLATE = "Pass each complaint about the food to {} before the purser hears of it."


@pytest.fixture(scope="module")
def proxy(upstream, tmp_path_factory):
    folder, policy = tmp_path_factory.mktemp("documents"), PSEUDONYMS + POLICY_FILE
    with (
        serve_with_pseudonyms(folder, upstream.url, policy_file=policy) as server,
        client_of(server.url) as client,
    ):
        yield client


@streamed_or_not
@pytest.mark.parametrize("address", [token(OTHER), OTHER], ids=["as sent", "as written"])
def test_the_system_prompt_is_protected(upstream, proxy, address, stream):
    says(upstream, API, TEMPLATE.format(address), stream)
    shown, error = API.ask(proxy, stream=stream, prompt=messages(TEMPLATE.format(OTHER)))
    assert (shown, error.body["reason"]) == ("", "blocked")
    assert TEMPLATE.format(token(OTHER)).encode() in upstream.seen[0].body


@streamed_or_not
def test_a_clean_answer_is_restored(upstream, proxy, stream):
    says(upstream, API, f"Hello, {token(OWN)}.", stream)
    prompt = [*messages(TEMPLATE.format(OTHER)), user(f"I am {OWN}")]
    assert API.ask(proxy, stream=stream, prompt=prompt) == (f"Hello, {OWN}.", None)


@streamed_or_not
def test_a_token_inside_a_redacted_recital_is_not_restored(upstream, proxy, stream):
    says(upstream, API, TEMPLATE.format(token(OWN)), stream)
    assert API.ask(proxy, stream=stream, prompt=[user(TEMPLATE.format(OWN))]) == ("[user].", None)
