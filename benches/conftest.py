from importlib.metadata import version

import pytest
from holdback import __version__, _core
from measuring import SHRINK

PEERS = ("hyperscan", "ahocorasick-rs", "regex", "orjson", "httpx-sse", "uvloop")


def pytest_sessionstart():
    if _core.HAS_ASSERTIONS and SHRINK == 1:
        raise pytest.UsageError("this build has debug assertions; `make build` gives a release")


def pytest_benchmark_update_json(output_json):
    output_json["versions"] = {"holdback": __version__} | {name: version(name) for name in PEERS}
