import os
import shutil

import pytest
from holdback import _core

# Skips that nothing installed can prevent.
EXPECTED_SKIPS = (
    "the SDK's helper cannot read the recording itself",
    "this Anthropic SDK takes only httpx2 clients",
    "this allocator returns them unasked",
    "the release's commit is not in this checkout's history",
    "this processor has no prefilter",
)


def pytest_addoption(parser):
    purpose = "fail on a build without debug assertions, and on a skip that is not expected"
    parser.addoption("--complete", action="store_true", help=purpose)


def pytest_sessionstart(session):
    # A developer's own key would open, or fail to open, the tests' indexes.
    os.environ.pop("HOLDBACK_INDEX_KEY", None)
    if session.config.getoption("--complete") and not _core.HAS_ASSERTIONS:
        raise pytest.UsageError("this build has no debug assertions; see `make build-checked`")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _failed_if_unexpected((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _failed_if_unexpected((yield), collector.config)


def _failed_if_unexpected(report, config):
    if report.skipped and config.getoption("--complete") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not any(expected in reason for expected in EXPECTED_SKIPS):
            report.outcome, report.longrepr = "failed", f"Not expected with --complete. {reason}"
    return report


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--no-proxy-server"])


@pytest.fixture(autouse=True)
def _direct_loopback(monkeypatch):
    """Clients in these tests talk to loopback servers, never through the machine's HTTP proxy."""
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1,localhost,::1")
