"""Values to plant in timed text, and what a policy must then find. None of it asks holdback."""

import random
import string
from typing import NamedTuple

ALNUM, HEX = string.ascii_letters + string.digits, "0123456789abcdef"
LOWER, UPPER = string.ascii_lowercase + string.digits, string.ascii_uppercase + "234567"
ADDRESS, HIDDEN_ADDRESS = "jane.doe@acme.io", "[REDACTED:pii.email]"


class Value(NamedTuple):
    rule: str
    text: str
    before: str = "It is "


class Planted(NamedTuple):
    text: str
    findings: tuple = ()  # of (rule, start, end)

    @property
    def redacted(self):
        parts, position = [], 0
        for rule, start, end in self.findings:
            parts += [self.text[position:start], f"[REDACTED:{rule}]"]
            position = end
        return "".join(parts) + self.text[position:]


def sentence(value):
    """A paragraph with the value."""
    head = f"\n\n{value.before}"
    span = len(head), len(head + value.text)
    return Planted(f"{head}{value.text} for now.\n\n", ((value.rule, *span),))


def joined(parts, separator=""):
    findings, offset = [], 0
    for part in parts:
        findings += [(rule, offset + start, offset + end) for rule, start, end in part.findings]
        offset += len(part.text) + len(separator)
    return Planted(separator.join(part.text for part in parts), tuple(findings))


def among(texts, values):
    """The texts, some of which, evenly spread, now end in one of the values."""
    parts = [[Planted(text)] for text in texts]
    for number, value in enumerate(values):
        parts[number * len(texts) // len(values)].append(sentence(value))
    return list(map(joined, parts))


def spans(findings):
    return tuple((finding.rule, finding.start, finding.end) for finding in findings)


def _drawing(seed):
    rng = random.Random(seed)
    return lambda length, alphabet=ALNUM: "".join(rng.choices(alphabet, k=length))


def default_values(seed=0):
    """Of rules with a prefix, with a checksum and with context."""
    some = _drawing(seed)
    key = "-----BEGIN {0}-----\n{1}\n{2}\n-----END {0}-----"
    return [
        Value("pii.email", ADDRESS),
        Value("pii.credit_card", "4539 1488 0343 6467"),
        Value("pii.iban", "DE89 3704 0044 0532 0130 00"),
        Value("pii.us_ssn", "536-90-4399", "Her SSN is "),
        Value("pii.ip_address", "93.184.216.34"),
        Value("pii.phone", "+44 20 7946 0958"),
        Value("secrets.anthropic_key", f"sk-ant-api03-{some(93)}AA"),
        Value("secrets.huggingface_token", f"hf_{some(34, string.ascii_letters)}"),
        Value("secrets.aws_access_key", f"AKIA{some(16, UPPER)}"),
        Value("secrets.google_api_key", f"AIza{some(35)}"),
        Value("secrets.github_token", f"ghp_{some(36)}"),
        Value("secrets.gitlab_token", f"glpat-{some(20)}"),
        Value("secrets.npm_token", f"npm_{some(36)}"),
        Value("secrets.stripe_key", f"sk_live_{some(24)}"),
        Value("secrets.sendgrid_key", f"SG.{some(22)}.{some(43)}"),
        Value("secrets.private_key", key.format("PRIVATE KEY", some(64), some(64))),
        Value("secrets.assignment", some(24), "Set API_SECRET="),
        Value("secrets.password", f"{some(6)}7!{some(4)}", "The password is "),
    ]


def gitleaks_values(seed=0):
    """Of rules with a prefix, with a vendor's name before the value, and of the generic rule."""
    some = _drawing(seed)
    named = {
        "algolia-api-key": ("algolia", 32, LOWER),
        "asana-client-secret": ("asana", 32, LOWER),
        "cloudflare-global-api-key": ("cloudflare", 37, HEX),
        "coinbase-access-token": ("coinbase", 64, LOWER),
        "discord-api-token": ("discord", 64, HEX),
        "etsy-access-token": ("ETSY", 24, LOWER),
        "intercom-api-key": ("intercom", 60, LOWER),
        "mattermost-access-token": ("mattermost", 26, LOWER),
        "twitter-api-key": ("twitter", 25, LOWER),
    }
    return [
        *(Value(rule, some(*shape), f"{name} = ") for rule, (name, *shape) in named.items()),
        Value("generic-api-key", some(30), "my_token = "),
        Value("adobe-client-secret", f"p8e-{some(32)}"),
        Value("anthropic-api-key", f"sk-ant-api03-{some(93)}AA"),
        Value("aws-access-token", f"AKIA{some(16, UPPER)}"),
        Value("duffel-api-token", f"duffel_live_{some(43)}"),
        Value("flyio-access-token", f"fo1_{some(43)}"),
        Value("gcp-api-key", f"AIza{some(35)}"),
        Value("github-pat", f"ghp_{some(36)}"),
        Value("gitlab-deploy-token", f"gldt-{some(20)}"),
        Value("hashicorp-tf-api-token", f"{some(14)}.atlasv1.{some(64)}"),
        Value("jwt", f"eyJ{some(30)}.eyJ{some(60)}.{some(43)}"),
        Value("openai-api-key", f"sk-{some(20)}T3BlbkFJ{some(20)}"),
        Value("planetscale-oauth-token", f"pscale_oauth_{some(40)}"),
        Value("shopify-custom-access-token", f"shpca_{some(32, HEX)}"),
        Value("twilio-api-key", f"SK{some(32, HEX)}"),
        Value("vault-batch-token", f"hvb.{some(140)}"),
    ]
