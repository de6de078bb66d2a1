import pytest
from click.testing import CliRunner
from holdback._cli import main
from manual_pages import ROOT, samples

OWN_DATA = "docs/own-data.md"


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
    """A reader's working directory, with the files and the key that samples name."""
    (tmp_path / "gitleaks.toml").write_text("[[rules]]\nid = 'case-id'\nregex = 'CASE-[0-9]{6}'")
    (tmp_path / "policy.toml").write_text('packs = ["secrets", "pii"]')
    for language in ("csv", "toml"):
        code = samples(OWN_DATA, language)[0].code
        (tmp_path / f"customers.{language}").write_text(code, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOLDBACK_INDEX_KEY", "a key for the manual's samples")
    command = "index customers.csv --column account --column name -o customers.idx"
    assert CliRunner().invoke(main, command).exit_code == 0
    return tmp_path
