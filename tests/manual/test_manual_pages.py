"""Links lead somewhere, and no kind of sample goes untried."""

import json
import os
import tomllib

import pytest
from click.testing import CliRunner
from holdback._cli import main
from manual_pages import PAGES, REFERENCE, ROOT, anchors, links, recipes, samples

TRIED_HERE = {"", "console", "csv", "json", "python", "sh", "toml"}
# These need a browser or LiteLLM, and run in tests/integrations.
TRIED_ELSEWHERE = {("docs/browser.md", "js"), ("docs/litellm.md", "yaml")}


def pages_with(language):
    return [page for page in REFERENCE if samples(page, language)]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page
    return (ROOT / target).exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    local = [link for link in links(page) if "://" not in link]
    assert [link for link in local if not leads_somewhere(page, link)] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {link.partition("#")[0] for link in links("README.md")} == set()


def test_every_kind_of_sample_has_a_test():
    kinds = {(page, sample.language) for page in PAGES for sample in samples(page)}
    assert {kind for kind in kinds if kind[1] not in TRIED_HERE} == TRIED_ELSEWHERE


def test_every_recipe_has_a_test():
    files = (ROOT / "tests/integrations").glob("test_*.py")
    tests = "".join(path.read_text(encoding="utf-8") for path in files)
    assert [key for key in recipes() if 'recipe("{}", "{}")'.format(*key) not in tests] == []


@pytest.mark.parametrize("page", pages_with("toml"))
def test_policies_pass_the_check_command(page, folder):
    for sample in samples(page, "toml"):
        if any(rule.get("engine") for rule in tomllib.loads(sample.code).get("rule", ())):
            pytest.importorskip("regex")
        (folder / "policy.toml").write_text(sample.code, encoding="utf-8")
        result = CliRunner().invoke(main, ["check", "policy.toml"])
        assert result.exit_code == 0, (sample.line, result.output)


@pytest.mark.parametrize("page", pages_with("json"))
def test_json_parses_and_labelled_texts_are_scored(page, folder):
    for sample in samples(page, "json"):
        if '"spans"' not in sample.code:
            assert json.loads(sample.code)
            continue
        (folder / "labelled.jsonl").write_text(sample.code, encoding="utf-8")
        result = CliRunner().invoke(main, ["eval", "labelled.jsonl"])
        assert (result.exit_code, "1.000" in result.output) == (0, True), result.output
