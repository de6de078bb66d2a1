from importlib.metadata import version

from holdback import __version__

PEERS = ("hyperscan", "ahocorasick-rs", "regex", "orjson", "httpx-sse", "uvloop")


def pytest_benchmark_update_json(output_json):
    output_json["versions"] = {"holdback": __version__} | {name: version(name) for name in PEERS}
