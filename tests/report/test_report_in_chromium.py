import random
from itertools import combinations

import pytest
from audit_records import line, record, traffic
from report_kit import report

NAMES = ["<script>", '"><img src=x>', "</title></svg><b id=x>&amp;", "<!--", "W" * 200]
BOXES = """svg => [...svg.querySelectorAll("text")].map(it => it.getBoundingClientRect().toJSON())
    .filter(box => box.width)"""


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of some records. It must ask for nothing else, and log no complaint."""
    path, requests, complaints = tmp_path / "report.html", [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))

        def show(entries, width=1280):
            assert report("-", "--html", path, input="".join(map(line, entries))).exit_code == 0
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(path.as_uri())
            assert (set(requests), complaints) == ({path.as_uri()}, [])
            return page

        yield show


def test_users_strings_stay_text(show):
    rng, fields = random.Random(0), ("recipient", "model", "route", "reason", "attempt_id")
    entries = [
        record(rng, findings={name: 1}, findings_by_channel={name: {name: 1}})
        | dict.fromkeys((*fields, "denied_by"), name)
        for name in NAMES
    ]
    page = show([*entries, record(rng, recipient="\ud800\0")], width=360)
    recipients = page.locator("table", has_text="Recipient").locator("tbody th").all_inner_texts()
    assert sorted(recipients) == sorted([*NAMES, r"\ud800\x00"])
    for place in ("code", ".legend bdi"):
        assert set(NAMES) <= set(page.locator(place).all_text_contents())
    assert page.locator("script, img, #x").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_no_script_would_run(show):
    page = show(traffic(0, 5, 60))
    page.evaluate("""document.body.append(
        Object.assign(document.createElement("script"), {text: "window.ran = true"}))""")
    assert page.evaluate("window.ran") is None


def test_bars_are_as_tall_as_the_axis_says(show):
    rng = random.Random(0)
    blocked = [record(rng, 0, reason="blocked") for _ in range(3)]
    page = show([*blocked, *(record(rng, 5, reason="timeout") for _ in range(8))])
    figure = page.locator("figure").first
    labels = figure.locator("text.y").all_text_contents()
    assert labels == ["0", "2", "4", "6", "8"]
    axis, *_, top = figure.locator("line[y1][x2='100%']").evaluate_all(
        "lines => lines.map(it => it.getBoundingClientRect().y)"
    )
    boxes = [bar.bounding_box() for bar in figure.locator("rect").all()]
    assert [it["height"] / (axis - top) * 8 for it in boxes] == pytest.approx([3, 8], abs=0.05)
    assert [it["y"] + it["height"] for it in boxes] == pytest.approx([axis, axis], abs=1)
    tips = figure.locator("title").all_text_contents()
    assert tips[1] == "timeout: 8, from 2026-03-02 00:00:05 UTC"
    assert figure.locator("li").all_inner_texts() == ["timeout", "blocked"]


@pytest.mark.parametrize("span", [0, 100, 86_400, 3e8])
def test_charts_can_be_read_on_a_phone_in_light_and_dark(show, span):
    entries = (it | {"kind": "wire", "shadow": False} for it in traffic(1, 300, span))
    page = show(entries, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    titles = page.locator("figcaption b").all_inner_texts()
    assert titles == ["Outcomes", "Findings by rule", "Time to first text"]
    for figure in page.locator("figure").all():
        assert "UTC" in figure.inner_text()
        boxes = figure.evaluate(BOXES)
        assert len(boxes) >= 6
        assert all(it["height"] >= 11 and it["left"] >= 0 and it["right"] <= 360 for it in boxes)
        for one, other in combinations(boxes, 2):
            is_beside = one["right"] <= other["left"] or other["right"] <= one["left"]
            assert is_beside or abs(one["top"] - other["top"]) >= 11
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
