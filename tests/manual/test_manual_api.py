"""The package's shape, read from its source, so that no extra is needed."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

from manual_pages import ROOT

SOURCE = ROOT / "python"
FILES = sorted(SOURCE.glob("holdback/**/*.py"))


def module_of(path: Path) -> str:
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


def exported(path: Path) -> set[str]:
    found = re.search(r"(?ms)^__all__ = (\[.*?\])", path.read_text(encoding="utf-8"))
    assert found, f"{path.name} is public and has no __all__"
    return set(ast.literal_eval(found[1]))


def parts_imported(path: Path) -> set[str]:
    """The modules and packages directly under `holdback`, lazy imports included."""
    package = ".".join(path.parent.relative_to(SOURCE).parts)
    return {
        f"{resolve_name('.' * node.level + (node.module or ''), package)}.{name.name}".split(".")[1]
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.level
        for name in node.names
    }


def test_the_manual_lists_exactly_the_public_names() -> None:
    listed = defaultdict(set)
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    for modules, names in re.findall(r"(?m)^\| (`.*?) \| (.*?) \|", page):
        for module in re.findall(r"[\w.]+", modules):
            listed[module].update(re.findall(r"\w+", names))
    public = [path for path in FILES if "._" not in module_of(path)]
    assert {module_of(path): exported(path) for path in public} == listed


def test_dependencies_point_one_way() -> None:
    needs = defaultdict(set)
    for path in FILES:
        part = path.relative_to(SOURCE).parts[1].removesuffix(".py")
        needs[part] |= parts_imported(path) - {part}
    order = list(TopologicalSorter(needs).static_order())  # raises on a cycle
    layers = ["_core", "_policy", "_guards", "_gate", "_http", "proxy", "_cli"]
    assert sorted(layers, key=order.index) == layers
