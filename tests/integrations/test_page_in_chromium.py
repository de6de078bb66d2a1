"""The example page and the JavaScript client, in a real browser."""

import json
from types import SimpleNamespace

import pytest
from holdback import Done, SSEDecoder
from http_kit import example_page, serving
from manual_pages import run_python, samples

# Every state of the answer's element, and the bytes of every response as the page received them.
RECORDER = """
window.shown = []; window.bodies = [];
addEventListener("DOMContentLoaded", () => {
  const element = document.getElementById("text");
  new MutationObserver(() => shown.push(element.textContent)).observe(element, {childList: true});
});
const realFetch = fetch;
window.fetch = async (...request) => {
  const response = await realFetch(...request);
  bodies.push(response.clone().text().catch(() => ""));
  return response;
};
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with example_page(tmp_path_factory.mktemp("page") / "log") as server:
        yield server.url


@pytest.fixture
def page(browser, site):
    with browser.new_context() as context:
        page = context.new_page()
        page.add_init_script(RECORDER)
        page.goto(site)
        yield page


def ask(page, answer, unit):
    """(the ending, each state of the text, the text in the network response)."""
    page.evaluate("shown.length = bodies.length = 0")
    page.select_option("[name=answer]", answer)
    page.select_option("[name=unit]", unit)
    page.click("button")
    page.wait_for_function("bodies.length && document.querySelector('#status[data-ending]')")
    events = SSEDecoder().push(page.evaluate("bodies[0]").encode())
    sent = "".join(json.loads(event.data).get("text", "") for event in events)
    return page.text_content("#status"), [*page.evaluate("shown"), page.text_content("#text")], sent


def test_the_answer_grows_on_the_page(page):
    ending, shown, sent = ask(page, "redacted", "prefix")
    assert (ending, shown[-1]) == ("released", sent)
    assert len(set(shown)) > 3
    assert all(sent.startswith(state) for state in shown)


@pytest.mark.parametrize("unit", ["prefix", "sentence", "record", "answer"])
def test_no_secret_is_in_the_network_response(page, unit):
    ending, shown, sent = ask(page, "redacted", unit)
    assert (ending, shown[-1].count("[REDACTED")) == ("released", 2)
    assert not any(part in sent for part in ("jane", "doe", "acme", "41", "11"))
    ending, _, sent = ask(page, "blocked", unit)
    assert ending.startswith("blocked")
    assert not any(part in sent for part in ("CA", "48", "16"))


@pytest.mark.parametrize(("answer", "unit"), [("retracted", "prefix"), ("blocked", "immediate")])
def test_a_retraction_clears_the_page(page, answer, unit):
    ending, shown, _ = ask(page, answer, unit)
    assert (ending, shown[-1]) == ("blocked, retracted", "")
    assert max(map(len, shown)) > 20


@pytest.mark.parametrize("unit", ["prefix", "answer"])
def test_markup_stays_text(page, unit):
    _, shown, _ = ask(page, "markup", unit)
    assert "<script>document.title = 'ran'</script>" in shown[-1]
    assert (page.title(), page.locator("#text *, #events li *").count()) == ("holdback", 0)


@pytest.mark.parametrize(
    ("answer", "ending", "length"),
    [("clean", "released", 100), ("retracted", "incomplete, retracted", 0)],
)
def test_a_broken_connection_is_mended_through_replay(page, answer, ending, length):
    def lose_the_second_half(route):
        response = route.fetch()
        route.fulfill(response=response, body=response.body()[: len(response.body()) // 2])

    page.route("**/answer?*", lose_the_second_half)
    status, shown, sent = ask(page, answer, "prefix")
    assert 0 < len(sent) < 100
    assert (status, len(shown[-1])) == (ending, length)


def test_the_manuals_script_shows_the_answer_of_the_manuals_app(browser):
    from fastapi.responses import HTMLResponse

    async def deltas():
        yield "Write to jane@example.com"
        yield Done("stop")

    user = SimpleNamespace(id="u1")
    app = run_python("docs/browser.md", current_user=lambda: user, deltas=deltas)["app"]
    script = samples("docs/browser.md", "js")[0].code + "window.ending = reason;"
    app.get("/")(
        lambda: HTMLResponse(f'<p id="answer"></p><script type="module">{script}</script>')
    )
    with serving(app) as url, browser.new_page() as page:
        page.goto(url)
        assert page.wait_for_function("window.ending").json_value() == "released"
        assert page.text_content("#answer") == "Write to [REDACTED:pii.email]"
