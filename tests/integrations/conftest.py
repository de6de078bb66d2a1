import pytest


@pytest.fixture(scope="module")
def upstream():
    from http_kit import Upstream, serving

    app = Upstream()
    with serving(app, lifespan="off") as app.url:
        yield app
