"""The README and the pages under docs/, parsed."""

import ast
import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

ROOT = Path(__file__).resolve().parents[1]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
RECIPES = "docs/recipes.md"
TUTORIAL = "docs/tutorial.md"
# A sample of the tutorial needs the files that earlier ones wrote, so it has a test of its own.
REFERENCE = [page for page in PAGES if page != TUTORIAL]


class Sample(NamedTuple):
    language: str
    code: str
    line: int


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def samples(page, *languages):
    """None of the recipes, which run in tests/integrations, each beside its own server."""
    if page == RECIPES:
        return []
    fences = (token for token in _tokens(page) if token.type == "fence")
    found = [Sample(token.info.strip(), token.content, token.map[0] + 1) for token in fences]
    return [sample for sample in found if not languages or sample.language in languages]


def session(code):
    """A console sample's commands, each with its output."""
    return re.findall(r"(?ms)^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", code)


def examples(page):
    """Each table of inputs and outputs, with the last policy before it in its section, if any."""
    toml = None
    for node in SyntaxTreeNode(_tokens(page)).children:
        if node.type == "heading":
            toml = None
        elif node.type == "fence" and node.info == "toml":
            toml = node.content
        elif node.type == "table":
            header, *rows = ([_text(cell) for cell in row] for part in node for row in part)
            if {"Input", "Output"} <= set(header):
                cells = [dict(zip(header, row, strict=True)) for row in rows]
                yield toml, {row["Input"]: row["Output"] for row in cells}


def _text(cell):
    return "".join(node.content for node in cell.walk() if node.type in ("text", "code_inline"))


def recipes():
    """Each sample's code, by its heading and its language."""
    found = {}
    for token, following in pairwise(_tokens(RECIPES)):
        if token.type == "heading_open":
            title = following.content
        if following.type == "fence":
            assert (title, following.info) not in found
            found[title, following.info] = following.content
    return found


def recipe(title, language):
    return recipes()[title, language]


def links(page):
    spans = (span for token in _tokens(page) for span in token.children or ())
    return [target for span in spans if (target := span.attrGet("href") or span.attrGet("src"))]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = _tokens(page)
    titles = (
        tokens[n + 1].content for n, token in enumerate(tokens) if token.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def run_python(page, **given):
    """Runs a page's samples as one module. `uncalled` in it holds the functions yet to run."""
    names = {"__name__": "sample", "uncalled": set(), **given}
    for sample in samples(page, "python"):
        tree = ast.parse("\n" * sample.line + sample.code)
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                label = f"{node.name} at line {node.lineno}"
                names["uncalled"].add(label)
                node.body[:0] = ast.parse(f"uncalled.discard({label!r})").body
        exec(compile(tree, ROOT / page, "exec"), names)
    return names
