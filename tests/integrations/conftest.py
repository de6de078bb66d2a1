import pytest

pytest.register_assert_rewrite("pseudonym_kit")


@pytest.fixture(scope="module")
def upstream():
    from http_kit import Upstream, serving

    app = Upstream()
    with serving(app, lifespan="off") as app.url:
        yield app


@pytest.fixture
def isolated_aws(monkeypatch):
    from aws_kit import isolate_aws

    isolate_aws(monkeypatch)


@pytest.fixture(scope="module")
def aws():
    from aws_kit import signed_upstream

    with signed_upstream() as app:
        yield app


@pytest.fixture(scope="module")
def sites():
    """An MCP server in each of its styles."""
    from holdback import Gate
    from http_kit import POLICY
    from mcp_kit import Events, Site

    gate, resumable = Gate(POLICY), Site(event_store=Events(), retry_interval=10)
    with (
        Site().served(gate) as sse,
        Site(json_response=True).served(gate) as whole,
        resumable.served(gate),
    ):
        yield {"sse": sse, "json": whole, "resumable": resumable}


@pytest.fixture
def site(sites, request):
    return sites[getattr(request, "param", "sse")]
