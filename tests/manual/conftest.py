import pytest
from manual_pages import ROOT


@pytest.fixture(scope="module")
def model():
    """The examples' stand-in model, with `url` set to where it listens."""
    pytest.importorskip("uvicorn")
    pytest.importorskip("starlette")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples")
        import fake_model
    with fake_model.running() as fake_model.url:
        yield fake_model


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A reader's working directory, with the policy files that samples name."""
    (tmp_path / "gitleaks.toml").write_text("[[rules]]\nid = 'case-id'\nregex = 'CASE-[0-9]{6}'")
    (tmp_path / "policy.toml").write_text('packs = ["secrets", "pii"]')
    monkeypatch.chdir(tmp_path)
    return tmp_path
