"""The table of what a listed value matches is true."""

import re

from holdback import Policy, Rule
from manual_pages import ROOT


def test_values_are_found_where_the_table_says():
    page = (ROOT / "docs/own-data.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| `(.*?)` \| (.*?) \| (.*?) \|$", page)
    assert rows
    for value, found, missed in rows:
        policy = Policy([Rule("listed", values=[value])])
        assert [text for text in re.findall("`(.*?)`", found) if not policy.scan(text)] == []
        assert [text for text in re.findall("`(.*?)`", missed) if policy.scan(text)] == []
