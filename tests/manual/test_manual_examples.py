"""Each row of a table with the columns Input and Output is what `Policy.redact` does."""

import pytest
from holdback import Policy, Withheld
from manual_pages import PAGES, examples

EXAMPLES = {page: found for page in PAGES if (found := list(examples(page)))}


def outcome(policy, text):
    try:
        result = policy.redact(text)
    except Withheld as withheld:
        return withheld.reason.capitalize()
    return "Unchanged" if result == text else result


def test_the_tables_are_found():
    assert {"docs/policies.md", "docs/decoding.md", "docs/detectors.md"} <= EXAMPLES.keys()


@pytest.mark.parametrize("page", EXAMPLES)
def test_inputs_give_their_outputs(page, folder):
    for toml, rows in EXAMPLES[page]:
        policy = Policy.default()
        if toml:
            (folder / "policy.toml").write_text(toml, encoding="utf-8")
            policy = Policy.load("policy.toml")
        assert {text: outcome(policy, text) for text in rows} == rows
