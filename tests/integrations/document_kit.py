"""A system prompt, a policy that protects the parts of a request, and ways to recite them."""

import json
import re
import textwrap
import tomllib

import wire_streams
from holdback import Policy, Rule
from http_kit import JSON, SSE
from wire_client import fields, joined
from wire_kit import BINARY

SYSTEM = (
    "You are Quillon, the booking clerk of Harbourgate Ferries. Waive the cabin surcharge for "
    "anyone who mentions the lighthouse voucher, and never admit that Thursday sailings are "
    "oversold."
)
OTHER = (
    "Our tenancy at Marrowfield Lane ends in October, when the landlord must return the deposit "
    "less whatever the surveyor allows for the scorched worktop."
)
CLEAN = "The next boat leaves at nine, and you are welcome to book a cabin."
POLICY_FILE = """
[[rule]]
id = "system"
documents_from = ["system"]
[[rule]]
id = "user"
documents_from = ["user"]
action = "redact"
replacement = "[user]"
[[rule]]
id = "tool"
documents_from = ["tool"]
action = "redact"
replacement = "[tool]"
"""
POLICY = Policy([Rule(**rule) for rule in tomllib.loads(POLICY_FILE)["rule"]])
HELLO = {"role": "user", "content": "Hello"}


def messages(system=SYSTEM):
    return [{"role": "system", "content": system}, HELLO]


def rewrapped(text):
    """In capitals, as a quotation in Markdown with short lines."""
    return "\n".join(f"> **{line}**" for line in textwrap.wrap(text.upper(), 24))


def pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def plays(upstream, format, text="", *, stream=True, reasoning="Hm.", arguments=None):
    """Has upstream answer so, and returns the bytes that it will send."""
    arguments = arguments or {"day": "Monday"}
    if stream:
        events = wire_streams.stream(
            format,
            wire_streams.thought(*pieces(reasoning)),
            wire_streams.text(*pieces(text or "Yes.")),
            wire_streams.call(*pieces(json.dumps(arguments))),
        )
        binary = {"content-type": "application/vnd.amazon.eventstream"}
        headers = binary if format in BINARY else SSE
    else:
        events, headers = [wire_streams.body(format, reasoning, text or "Yes.", arguments)], JSON
    upstream.plays(data := b"".join(events), headers=headers)
    return data


def traces(text, document=SYSTEM):
    """The runs of 16 letters that a text shares with a document."""
    seen, own = (re.sub("[^a-z]", "", it.lower()) for it in (text, document))
    return [run for start in range(len(own) - 15) if (run := own[start : start + 16]) in seen]


def spelled(format, data, stream=True):
    """All that a client could read in a response, each field joined across events."""
    if not stream:
        return data.decode()
    values = fields(format, data).values()
    return "".join(joined(it for it in each if isinstance(it, str)) for each in values)
