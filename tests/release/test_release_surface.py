import pytest
from release_uses import FIXTURES


def test_every_released_name_argument_flag_and_rule_remains():
    for package in ("aiohttp", "httpx", "httpx2", "starlette"):
        pytest.importorskip(package)
    from release_surface import surface

    today = surface()
    gone = {}
    for line in (FIXTURES / "surface.txt").read_text(encoding="utf-8").splitlines():
        name, *facts = line.split()
        if name not in today:
            gone[name] = "all of it"
        elif missing := set(facts) - today[name]:
            gone[name] = missing
    assert gone == {}
