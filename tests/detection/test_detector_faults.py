"""Kinds of text on which other filters' detectors have gone wrong, at every cut."""

import pytest
from detection_runs import assert_at_every_cut
from holdback import Policy
from holdback._policy._examples import expand

CARD = "4111111111111111"
TOKEN = expand("ghp_{{alnum:36}}")


def full_width(text):
    return "".join(chr(ord(c) + 0xFEE0) for c in text)


FOUND = [
    *[("Use ", TOKEN, after, "secrets.github_token") for after in (".", ",", ")", "**", "。")],
    ("卡号是", CARD, "请查收", "pii.credit_card"),
    ("SSN ", "536\u201190\u20114399", ".", "pii.us_ssn"),
    ("Card ", "\u202f".join(["4111", "1111", "1111", "1111"]), ".", "pii.credit_card"),
    ("Card ", "\u00a0".join(["4111", "1111", "1111", "1111"]), ".", "pii.credit_card"),
    ("カード", full_width(CARD), "です", "pii.credit_card"),
    ("Write to ", "jane.d\u200boe@ac\u200bme.io", " now", "pii.email"),
    ("", "4111 1111 1111 1111", " 12 27", "pii.credit_card"),
    ("", "4111 1111 1111 1111", " 123 12/27", "pii.credit_card"),
    *[
        ("key ", expand(f"{prefix}{{{{{alphabet}:{length + off}}}}}"), " ok", f"secrets.{rule}")
        for prefix, alphabet, length, rule in [
            ("ghp_", "alnum", 36, "github_token"),
            ("AKIA", "base32", 16, "aws_access_key"),
            ("AIza", "alnum", 35, "google_api_key"),
            ("glpat-", "alnum", 20, "gitlab_token"),
            ("sk_live_", "alnum", 24, "stripe_key"),
        ]
        for off in (-1, 1)
    ],
]

LEFT_ALONE = [
    "v1.84.1.0",
    "127.0.0.1",
    "10.0.0.8, 172.16.4.2, 192.168.1.1, 169.254.0.7, 0.0.0.0, 255.255.255.0, ::1 and fe80::1",
    "a[1::2]",
    "a[2000::2]",
    "f :: Int",
    "created_at 1755302400",
    "0.4111111111111111",
    "0.9772 - 0.1587",
    "550e8400-e29b-41d4-a716-446655440000",
    "41111111-1111-1111-8111-501800000009",
    "commit 4111111111111111abcdef0123456789abcdef01",
    "api_key = 'YOUR_API_KEY_HERE'",
    "sk-xxxxxxxx…",
    "sk-" + "x" * 48,
    "dompurify@2.3.3",
    'f"postgresql://{user}:{password}@{host}"',
]


@pytest.mark.parametrize(("before", "value", "after", "rule"), FOUND, ids=range(len(FOUND)))
def test_found(before, value, after, rule):
    expected = f"{before}[REDACTED:{rule}]{after}"
    assert_at_every_cut(Policy.default(), before + value + after, expected)


@pytest.mark.parametrize("text", LEFT_ALONE)
def test_left_alone(text):
    assert_at_every_cut(Policy.default(), text, text)
    assert_at_every_cut(Policy.default(), f"See {text} here.", f"See {text} here.")


HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"
BODY = expand("\n{{base64:64}}\n{{base64:64}}\n{{base64:9}}")


@pytest.mark.parametrize(
    ("key", "after"),
    [
        (f"{HEADER}{BODY}\n{HEADER.replace('BEGIN', 'END')}", "\nKeep it safe."),
        (HEADER + BODY, ""),
        (HEADER + BODY, "\n```\nThat is all I have."),
        (HEADER + BODY[:65], "\n\nThe rest is lost."),
        (HEADER + "\nMIIEow", ""),
        ((HEADER + BODY).replace("\n", "\r\n"), ""),
        ((HEADER + BODY).replace("\n", "\\n"), '"}'),
    ],
    ids=range(7),
)
def test_a_private_key_is_redacted_whole_or_cut_off(key, after):
    expected = f"Key:\n[REDACTED:secrets.private_key]{after}"
    assert_at_every_cut(Policy.default(), f"Key:\n{key}{after}", expected)
