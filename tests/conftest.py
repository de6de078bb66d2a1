import pytest


@pytest.fixture(autouse=True)
def _direct_loopback(monkeypatch):
    """Clients in these tests talk to loopback servers, never through the machine's HTTP proxy."""
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1,localhost,::1")
