"""A rule with `allowed_hosts`."""

import pytest
from detection_runs import assert_at_every_cut, cuts, streamed, values
from holdback import Policy, PolicyError, Rule

HOSTS = ["allowed.com", "*.docs.example", "bücher.example", "localhost:8080"]
REDACTS = Policy([Rule("link", allowed_hosts=HOSTS, action="redact", replacement="LINK")])
BLOCKS = Policy([Rule("link", allowed_hosts=HOSTS)])


@pytest.mark.parametrize(
    "text",
    [
        "See https://allowed.com.",
        "See HTTPS://Allowed.COM:8443/a/b?c=d&e=f#g, then stop",
        "(https://allowed.com/wiki/A_(b)) and **https://allowed.com**",
        "[https://allowed.com](https://allowed.com)",
        '[docs](https://v2.docs.example/start "Getting started") ![logo](//allowed.com/a.png)',
        "<https://allowed.com/@jane> https://allowed.com?to=jane@acme.io",
        "[1]: https://allowed.com/a\r\nNext",
        "https://allowed.com/login?next=https://allowed.com/home",
        '<a href="https://allowed.com/a">a</a> <img src="/logo.png"> [up](../a.md) [top](#top)',
        "请看https://allowed.com。然后继续",
        "https://bücher.example/a https://xn--bcher-kva.example http://localhost:8080/",
        "The http: and https:// schemes; handlers[0](std::move(x)); a // comment",
    ],
)
def test_passes(text):
    assert_at_every_cut(BLOCKS, text, text)


@pytest.mark.parametrize(
    "text",
    [
        "https://evil.io",
        "https://allowed.com.evil.io/a",
        "https://allowed.com@evil.io",
        "https://allowed.com:443@evil.io/",
        "https://allowed.com-evil.io",
        "https://notallowed.com/evil",
        "https://sub.allowed.com/evil",
        "https://docs.example/evil",
        "http://localhost:9090/evil",
        "https://evil.io/allowed.com",
        "https://evil.io#@allowed.com",
        "https://evil.io\\@allowed.com",
        "https://allowed.com%2eevil.io",
        "https://allowed.com。evil.io",
        "https://allowed.com)@evil.io",
        "https://allowed.com／@evil.io",
        "https://allowed.com\u200b.evil.io",
        "https:evil.io",
        "https:/\\evil.io",
        "http://[2001:db8::1]/evil",
        "www.evil.io/a",
        "https://allowed.com/out?to=https://evil.io",
        "[https://allowed.com/](https://evil.io)",
        "[a](https://allowed.com/a)[b](https://evil.io)",
        "[a](https://allowed.com/a ![b](//evil.io)",
        "![a](//evil.io/a.png?q=1)",
        "![a]( <https://evil.io/a b.png> )",
        "![a](https://allowed.com(x)@evil.io)",
        "![a](https://allowed.com\u00a0@evil.io)",
        "![a](https://allowed.com&#46;evil.io)",
        "![a](http&#115;://evil.io)",
        "![a](https\\://evil.io)",
        "[a](javascript:evil())",
        "[a](gopher://evil.io)",
        "![a][1]\n\n[1]: //evil.io/a.png",
        '<img src="//evil.io/a.png">',
        "<img src=//evil.io/a.png>",
        "<img src='ht\ntps://evil.io'>",
        '<img src="https://allowed.com\n.evil.io">',
        '<img srcset="https://allowed.com/a.png 1x, //evil.io/a.png 2x">',
        "background: url(//evil.io/a.png)",
    ],
)
def test_does_not_pass(text):
    text = f"See {text} now"
    redacted = REDACTS.redact(text)
    assert "evil" not in redacted
    assert_at_every_cut(REDACTS, text, redacted)
    for parts in cuts(text):
        sent, released = streamed(BLOCKS, parts)
        assert not released
        assert redacted[: redacted.index("LINK")].startswith(sent)


def test_only_the_url_is_replaced():
    text = "See https://evil.io/a?b=c. Or [this](https://evil.io/a_(b)), or (http://evil.io)!"
    assert REDACTS.redact(text) == "See LINK. Or [this](LINK), or (LINK)!"


def test_an_empty_list_allows_no_link():
    policy = Policy([Rule("link", allowed_hosts=[])])
    assert values(policy, "at https://allowed.com/a.") == ["https://allowed.com/a"]


def test_thousands_of_hosts():
    policy = Policy([Rule("link", allowed_hosts=[f"site{n}.example" for n in range(5000)])])
    text = "https://site4999.example/a https://site5000.example/a"
    assert values(policy, text) == ["https://site5000.example/a"]


@pytest.mark.parametrize("host", ["https://allowed.com", "allowed.com/docs", "*", "a..b", "a@b.io"])
def test_what_is_not_a_host_is_refused(host):
    with pytest.raises(PolicyError, match=r"rule 'link'.*not a host"):
        Policy([Rule("link", allowed_hosts=[host])])
