"""Prompts past a vault's limits, and answers that would restore too much or hold for ever."""

from itertools import repeat

from holdback import Limits, Policy, Rule, TextGuard, Vault, WireGuard, Withheld
from oversteps import MIB, refused
from past_stream_limits import call, event, pushed

KEYS = {"action": "redact", "pseudonym": True, "restore_to": ["f"]}
POLICY = Policy([Rule("id", pattern="#(?P<value>[0-9a]+)", **KEYS)])


def new_vault():
    return Vault("a key for these tests only")


def numbered(count):
    return " ".join(f"#{number:06}" for number in range(count))


def holding(value):
    """A vault of one value, and its token."""
    vault = new_vault()
    return vault, POLICY.redact(f"#{value}", vault=vault)[1:]


def redacted(text, **vault):
    try:
        POLICY.redact(text, **vault)
    except Withheld as withheld:
        return withheld.reason
    return "released"


@refused("too_large")
def half_a_million_values():
    return redacted(numbered(500_000), vault=new_vault())


@refused("too_large")
def value_of_8_mib():
    return redacted("#" + "a" * 8 * MIB, vault=new_vault())


@refused("too_large")
def values_that_all_match_at_each_byte():
    values = " ".join("#" + "a" * length for length in range(6, 1000))
    return redacted(f"{values} {'a' * MIB}", vault=new_vault())


@refused("too_large")
def text_that_restores_to_100_gib():
    vault, token = holding("a" + "0" * (MIB - 1))
    return redacted(token * 100_000, restore=vault)


@refused("too_large")
def delta_that_restores_to_100_gib():
    vault, token = holding("a" + "0" * (MIB - 1))
    return pushed(TextGuard(POLICY, restore=vault), [token * 100_000])


@refused("too_large")
def record_that_restores_to_100_gib():
    vault, token = holding("a" + "0" * (MIB - 1))
    return pushed(
        TextGuard(POLICY, unit="record", restore=vault), [f'{{"k": "{token * 100_000}"}}']
    )


@refused("too_large")
def arguments_that_restore_to_100_gib():
    vault, token = holding("a" + "0" * (MIB - 1))
    guard = WireGuard(POLICY, "openai-chat", restore=vault)
    guard.push(call(name="f", arguments="[" + f'"{token}",' * 100_000 + "0]"))
    guard.push(event({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}))
    guard.finish()
    return guard.reason


@refused("too_large")
def endless_tokens():
    vault, token = holding("a" + "0" * 1000)
    return pushed(TextGuard(POLICY, restore=vault), repeat(token * 100))


@refused("too_large")
def endless_beginnings_of_tokens():
    """Reading any of them again for each new one would not end in time."""
    vault, token = holding("123456")
    guard = TextGuard(POLICY, restore=vault, limits=Limits(max_total_bytes=8 * MIB))
    return pushed(guard, repeat((token[:-2] + "[" * 20 + "\\" * 20 + "%5") * 10_000))
