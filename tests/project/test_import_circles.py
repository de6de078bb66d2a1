"""No file of the core, the binding or the package imports itself by way of others."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def modules_in(folder, suffix, heads):
    """Each file by its module's path, as a tuple. A file named in `heads` stands for its folder."""
    paths = {file: file.relative_to(folder).with_suffix("") for file in folder.rglob(f"*{suffix}")}
    return {
        path.parent.parts if path.name in heads else path.parts: file.read_text(encoding="utf-8")
        for file, path in paths.items()
    }


def graph_of(modules, paths_named):
    def owner(path):
        return path if path in modules else owner(path[:-1])

    return {name: set(map(owner, paths_named(name))) - {name} for name in modules}


def python_graph(package):
    """Imports inside functions and under `TYPE_CHECKING` count too."""
    modules = modules_in(package, ".py", ["__init__"]) | {("_core",): ""}

    def paths_named(name):
        folder = name if package.joinpath(*name).is_dir() else name[:-1]
        for node in ast.walk(ast.parse(modules[name])):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = folder[: len(folder) + 1 - node.level]
                base += tuple(node.module.split(".")) if node.module else ()
                yield from ((*base, alias.name) for alias in node.names)

    return graph_of(modules, paths_named)


def rust_graph(source):
    """Every path counts, in a `use` or not. A `mod` line alone imports nothing."""
    modules = modules_in(source, ".rs", ["lib", "mod"])

    def spread(braces):  # a::{b, c} becomes a::b a::c
        return " ".join(braces[1] + path for path in re.findall(r"[\w:]+", braces[2]))

    def paths_named(name):
        code = re.sub(r"//.*", "", modules[name].partition("#[cfg(test)]\nmod ")[0])
        while (flat := re.sub(r"([\w:]+::)\{([^{}]*)\}", spread, code)) != code:
            code = flat
        for path in re.findall(r"\w+(?:::\w+)+", code):
            parts = path.split("::")
            if parts[0] == "crate":
                yield tuple(parts[1:])
            elif ups := parts.count("super"):
                yield (*name[:-ups], *parts[ups:])
            else:
                yield (*name, *parts)

    return graph_of(modules, paths_named)


def circle_in(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return ["/".join(name) for name in error.args[1]]
    return None


@pytest.mark.parametrize(
    ("read", "folder"),
    [
        (rust_graph, "rust/core/src"),
        (rust_graph, "rust/python/src"),
        (python_graph, "python/holdback"),
    ],
)
def test_there_is_none(read, folder):
    graph = read(ROOT / folder)
    assert sum(map(len, graph.values())) > len(graph)
    assert circle_in(graph) is None


@pytest.mark.parametrize(
    ("read", "files"),
    [
        (rust_graph, {"lib.rs": "", "a.rs": "use crate::{b::{B, C}};", "b.rs": "super::a::f();"}),
        (rust_graph, {"lib.rs": "pub use a::A;", "a.rs": "use super::B;"}),
        (python_graph, {"a.py": "from . import b", "b.py": "def f():\n    from .a import A"}),
    ],
)
def test_one_would_be_seen(tmp_path, read, files):
    for name, code in files.items():
        (tmp_path / name).write_text(code)
    assert len(circle_in(read(tmp_path))) == 3
