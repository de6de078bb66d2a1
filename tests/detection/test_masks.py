"""A replacement that shows the ends of a value."""

import json

import pytest
from detection_runs import assert_in_every_unit, cuts, streamed
from holdback import Policy, Rule, TextGuard, Vault, Withheld
from wire_client import read, spelled_in
from wire_kit import FORMATS, run
from wire_streams import call, stream, text, thought

CARDS = Policy(packs=["pii"], overrides=[{"match": "pii.credit_card", "mask": {"keep_last": 4}}])


def masking(pattern="<(?P<value>[^>]+)>", *others, **mask):
    return Policy(
        [Rule("r", pattern=pattern, action="redact", replacement="R", mask=mask), *others]
    )


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        ("4111 1111 1111 1111", "**** **** **** 1111"),
        ("4111-1111-1111-1111", "****-****-****-1111"),
        ("378282246310005", "***********0005"),
        ("4111%201111%201111%201111", "**** **** **** 1111"),
    ],
)
def test_a_card_keeps_its_groups_and_last_digits(card, expected):
    assert_in_every_unit(CARDS, f"Card {card}, a@b.io.", f"Card {expected}, [REDACTED:pii.email].")


@pytest.mark.parametrize(
    ("mask", "value", "expected"),
    [
        ({}, "secret", "******"),
        ({"keep_first": 2}, "secret", "se****"),
        ({"keep_first": 1, "keep_last": 2, "char": "•"}, "secret", "s•••et"),
        ({"keep_first": 1, "keep_last": 1}, "Łódź中😀", "Ł****😀"),
        ({"keep_last": 1}, "a-b c 1-2", "*******-2"),
        # These would show over half.
        ({"keep_first": 2, "keep_last": 2}, "secrets", "R"),
        ({"keep_last": 3}, "1 2 3 4 5", "R"),
        ({"keep_last": 99}, "secret", "R"),
    ],
)
def test_what_a_mask_keeps(mask, value, expected):
    assert_in_every_unit(masking(**mask), f"a <{value}> b", f"a <{expected}> b")


def test_padding_does_not_make_a_short_value_long_enough_to_show():
    policy = masking("[0-9]{4}", keep_first=4)
    for padded in ("123\u200b\u200b\u200b4", "123%34", "123&#52;"):
        assert_in_every_unit(policy, f"a {padded} b", "a R b")


@pytest.mark.parametrize("other", ["5678-x", "78", "12345678"])
def test_overlapping_findings_get_the_usual_replacement(other):
    rule = Rule("other", pattern=other, action="redact", replacement="O")
    usual = Policy([Rule("r", pattern="[0-9]{8}", action="redact", replacement="R"), rule])
    expected = usual.redact("12345678-x") + " ****0000"
    assert_in_every_unit(masking("[0-9]{8}", rule, keep_last=4), "12345678-x 00000000", expected)


def test_a_flag_leaves_a_mask_be_and_a_block_still_blocks():
    flag, block = (Rule("other", pattern="78", action=action) for action in ("flag", "block"))
    assert_in_every_unit(masking("[0-9]{8}", flag, keep_last=4), "12345678", "****5678")
    assert streamed(masking("[0-9]{8}", block, keep_last=4), "a 12345678 b") == ("a ", False)


def test_the_immediate_unit_cannot_mask_what_it_has_sent():
    guard = TextGuard(CARDS, unit="immediate", accept_disclosure=True)
    guard.push("4111 1111 1111")
    with pytest.raises(Withheld) as raised:
        guard.push(" 1111 ok") + guard.finish()
    assert raised.value.retract


@pytest.mark.parametrize(
    ("policy", "written", "expected"),
    [
        (CARDS, "4111111111111111", "************1111"),
        (CARDS, '"4111\\u00201111 1111 111\\u0031"', "**** **** **** 1111"),
        (masking(keep_last=2), '"<abcd\\\\\\">"', '<****\\">'),
        (masking(keep_first=1), '"<\\ud83d\\ude00a\\nb>"', "<😀***>"),
        (masking(keep_last=1, char='"'), '"<abcd>"', '<"""d>'),
    ],
    ids=["number", "escaped digits", "kept escapes", "surrogate pair", "quote as char"],
)
def test_json_stays_json(policy, written, expected):
    record = f'{{"v": {written}}}'
    for parts in cuts(record):
        assert json.loads(streamed(policy, parts, "record")[0]) == {"v": expected}, parts
    for format in FORMATS:
        output, reason = run(policy, format, stream(format, call(record[:9], record[9:])))
        arguments = json.loads(*read(format, output).arguments)
        assert (reason, arguments) == ("released", {"v": expected}), format


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
def test_every_format_at_every_cut(format, unit):
    for parts in cuts("Card 4539 1488 0343 6467."):
        events = stream(format, thought(*parts), text(*parts))
        output, reason = run(CARDS, format, events, unit=unit)
        message = read(format, output)
        assert (reason, message.text) == ("released", "Card **** **** **** 6467."), parts
        assert message.reasoning == message.text
        assert not spelled_in(format, output, "0343")


def test_a_token_takes_the_masks_place_where_there_is_a_vault():
    rule = Rule("pin", pattern="[0-9]{8}", action="redact", mask={"keep_last": 2}, pseudonym=True)
    policy, vault = Policy([rule]), Vault(b"k" * 16)
    assert policy.redact("12345678") == "******78"
    token = policy.redact("12345678", vault=vault)
    assert token.startswith("[pin_")
    assert policy.redact(f"{token} 87654321", restore=vault) == "12345678 ******21"
