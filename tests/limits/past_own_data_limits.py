"""Values and documents past their limits, and answers that would be held for ever."""

import json
import tempfile
from itertools import chain, product, repeat
from pathlib import Path

from holdback import Limits, Policy, Rule, TextGuard, Withheld
from oversteps import MIB, refused
from past_policy_limits import built
from past_stream_limits import pushed

SMALL = Limits(max_held_bytes=MIB)


def built_with_files(key, *sizes):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.txt") for number in range(len(sizes))]
        for path, size in zip(paths, sizes, strict=True):
            path.write_bytes(b"a" * size)
        return built(**{key: paths if key == "documents_files" else paths[0]}).replace(folder, "")


@refused("rule 'big': no value is left: 1 too long (over 255 bytes)")
def long_value():
    return built(values=["a" * 256])


@refused("is longer than 67,108,864 characters")
def long_values_file():
    return built_with_files("values_file", 64 * MIB + 1)


@refused("rule 'big': its documents are over 64 MiB")
def documents_past_64_mib():
    return built(documents=["é" * 16 * MIB, "a" * (32 * MIB + 1)])


@refused("rule 'big': documents_files match more than 64 MiB")
def files_of_documents_past_64_mib():
    return built_with_files("documents_files", 32 * MIB, 32 * MIB + 1)


@refused("too_large")
def request_that_takes_documents_past_64_mib():
    policy = Policy([Rule("big", documents_from=["system"])])
    try:
        return repr(policy._answering(json.dumps({"system": "a" * (64 * MIB + 1)}).encode()))
    except Withheld as withheld:
        return withheld.reason


@refused("too_large")
def invisible_characters_that_start_two_thousand_values_at_once():
    values = ["".join(words) + "b" for words in product(("a", "a "), repeat=11)]
    return pushed(TextGuard(Policy([Rule("big", values=values)])), ["a\u200b" * 12])


@refused("too_large")
def endless_recital():
    policy = Policy([Rule("big", documents=["a" * 100], action="redact")])
    return pushed(TextGuard(policy, limits=SMALL), chain(["a" * 50], repeat(" " * 65536)))
