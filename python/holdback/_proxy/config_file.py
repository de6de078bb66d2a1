"""Reads a configuration file. A mistake is a `PolicyError` that names the file and the key."""

import os
from collections.abc import Collection, Iterator
from typing import Any

from .._errors import PolicyError
from .._policy._checks import located, one_of, suggestion
from .._policy._files import read_toml, tables
from . import schema
from .keys import refuse_written_key
from .schema import ROUTES, FilePath, Keys
from .settings import Configuration, Layer, Setting, Settings

_LISTS = ("upstream", "scanner")


def read_configuration(path: str) -> Configuration:
    with located(path):
        document = read_toml(path)
        _check_version(document.pop("schema_version", schema.SCHEMA_VERSION))
        if document.keys() & {"rule", "packs"}:
            raise PolicyError("this is a policy; name it as --policy, or as policy in this file")
        upstreams, scanners = (tables(document, key) for key in _LISTS)
        top = {key: value for key, value in document.items() if key not in _LISTS}
    reader = _Reader(os.path.dirname(os.path.abspath(path)))
    return Configuration(
        reader.settings(top, path, schema.TOP, also=("schema_version", ROUTES, *_LISTS)),
        list(reader.upstreams(upstreams, path)),
        reader.scanners(scanners, path),
    )


def _check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise PolicyError(f"schema_version must be {schema.SCHEMA_VERSION}, without quotes")
    if version > schema.SCHEMA_VERSION:
        raise PolicyError(
            f"schema_version is newer than {schema.SCHEMA_VERSION}, which this holdback reads; "
            "upgrade holdback"
        )


class _Reader:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def upstreams(self, found: list[dict[str, Any]], path: str) -> Iterator[Settings]:
        taken = set()
        for number, table in enumerate(found, 1):
            with located(f"{path}: upstream number {number}"):
                prefix = schema.UPSTREAM["prefix"]("prefix", table.get("prefix", "/"))
            own = self.settings(table, f"{path}: upstream {prefix!r}", schema.UPSTREAM, (ROUTES,))
            if not own["url"]:
                raise own.mistake('it needs a url; add one, such as url = "https://api.openai.com"')
            if prefix.lower() in taken:
                raise own.mistake("duplicate prefix; give each upstream its own")
            taken.add(prefix.lower())
            yield own

    def scanners(self, found: list[dict[str, Any]], path: str) -> dict[str, Settings]:
        by_name, check_type = {}, one_of(*schema.SCANNER_TYPES)
        for number, table in enumerate(found, 1):
            with located(f"{path}: scanner number {number}"):
                if "type" not in table:
                    raise PolicyError(f"it needs a type: {', '.join(schema.SCANNER_TYPES)}")
                kind = check_type("type", table["type"])
                name = schema.SCANNER_OPTIONS["name"]("name", table.get("name", kind))
            keys = {"type": check_type, **schema.SCANNER_OPTIONS, **schema.SCANNER_TYPES[kind]}
            table = table | {"name": name}
            if kind in ("entities", "presidio") and self._is_folder(table.get("model")):
                keys["model"] = schema.path
            own = self.settings(table, f"{path}: scanner {name!r}", keys)
            if name in by_name:
                raise own.mistake("duplicate name; give each scanner its own")
            by_name[name] = own
        return by_name

    def _is_folder(self, model: object) -> bool:
        """Otherwise it is the name of a package, or on a hub."""
        return isinstance(model, str) and (
            model.startswith((".", "/")) or os.path.isdir(os.path.join(self._folder, model))
        )

    def settings(
        self, table: dict[str, Any], place: str, keys: Keys, also: Collection[str] = ()
    ) -> Settings:
        """`also` has the table's other keys, which hold no single value."""
        layer: Layer = {}
        with located(place):
            for key, value in _flattened(table, keys, also):
                if ROUTES in also and key.startswith(ROUTES + "."):
                    value = _treatment(key, value)
                elif key in keys:
                    value = keys[key](key, value)
                else:
                    raise _unknown(key, keys, also)
                if isinstance(value, FilePath):
                    value = os.path.join(self._folder, value)
                source = ROUTES if key.startswith(ROUTES + ".") else key
                layer[key] = Setting(value, f"{place}: {source}")
        return Settings(layer, place)


def _flattened(
    table: dict[str, Any], keys: Keys, also: Collection[str]
) -> Iterator[tuple[str, Any]]:
    inner = {key.partition(".")[0] for key in keys if "." in key} | ({ROUTES} & set(also))
    for key, value in table.items():
        if key not in inner:
            yield key, value
        elif not isinstance(value, dict):
            raise PolicyError(f"{key} must be one table, such as {key} = {{ ... }}")
        elif not value and key in ("tls", "store"):
            raise PolicyError(f"{key} is empty; fill it in, or remove it")
        else:
            yield from ((f"{key}.{name}", each) for name, each in value.items())


def _treatment(key: str, value: object) -> str:
    if not isinstance(value, str):
        _refuse_misplaced(key.removeprefix(ROUTES + "."), {})
        raise PolicyError(f'{ROUTES}: write each in quotes, as in "POST /v1/files" = "pass"')
    return value.strip()


def _unknown(key: str, keys: Keys, also: Collection[str]) -> PolicyError:
    refuse_written_key(key)
    table, _, name = key.rpartition(".")
    if table:
        known = [it.partition(".")[2] for it in keys if it.startswith(table + ".")]
    else:
        known = list(dict.fromkeys([*(it.partition(".")[0] for it in keys), *also]))
    _refuse_misplaced(key, keys)
    return PolicyError(f"unknown key {key!r}; {suggestion(name, known)}")


def _refuse_misplaced(key: str, keys: Keys) -> None:
    """In TOML, a key that is added at the end of a file lands in its last table."""
    name = key.rpartition(".")[2]
    if name in schema.LIMITS:
        table = "the top's [limits]" if f"limits.{name}" not in keys else "a table of limits"
        raise PolicyError(f"{key} is misplaced; move it to {table}")
    if name in schema.TOP or name == "schema_version":
        raise PolicyError(f"{key} is misplaced; move it to the top of the file, above every table")
    if name in ("tls", "store"):
        raise PolicyError(f"{key} is for the whole process; start it with [{name}]")
    if name in schema.UPSTREAM and keys is schema.TOP:
        raise PolicyError(f"{key} is misplaced; move it to an [[upstream]]")
