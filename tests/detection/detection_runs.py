"""Streams a text at every cut and compares the outcome with the whole-text result."""

from holdback import TextGuard, Withheld


def values(policy, text):
    return [text[finding.start : finding.end] for finding in policy.scan(text)]


def streamed(policy, parts):
    """What was sent, and whether the stream was released."""
    guard, sent = TextGuard(policy), ""
    try:
        for part in parts:
            sent += guard.push(part)
        return sent + guard.finish(), True
    except Withheld:
        return sent, False


def cuts(text):
    yield list(text)
    for at in range(len(text) + 1):
        yield [text[:at], text[at:]]


def assert_at_every_cut(policy, text, expected):
    assert policy.redact(text) == expected
    for parts in cuts(text):
        assert streamed(policy, parts) == (expected, True), parts
