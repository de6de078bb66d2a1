"""Pseudonyms done slowly, on whole strings, with `re` and `hmac`, and no code of the core."""

import hmac
import re
from collections import defaultdict

KEY = b"a key for these tests only"
PATTERNS = {
    "email": r"(?P<value>[a-z][a-z.]{1,20}@[a-z]{2,10}\.org)",
    # Known by its cue alone, so the value may have any character. The rule also matches a token.
    "name": r"holder «(?P<value>[^«»]{1,200})»",
}
PARTS = ("system", "user", "tool")


def token(kind, value, scope="", key=KEY) -> str:
    scope = scope.encode()
    message = b"holdback pseudonym 1\0" + len(scope).to_bytes(8, "big") + scope + value.encode()
    bits = f"{int.from_bytes(hmac.digest(key, message, 'sha256'), 'big'):0256b}"
    digits = (int(bits[at : at + 5], 2) for at in range(0, 50, 5))
    return f"[{kind}_{''.join('0123456789abcdefghjkmnpqrstvwxyz'[digit] for digit in digits)}]"


def mapped(change, value):
    """The JSON value with each string changed, keys apart."""
    if isinstance(value, dict):
        return {key: mapped(change, inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [mapped(change, inner) for inner in value]
    return change(value) if isinstance(value, str) else value


def _spellings(mark):
    return rf"(?:\\?{re.escape(mark)}|%{ord(mark):x}|\\u{ord(mark):04x})"


def _as_models_write(token):
    body = _spellings("_").join(token[1:-1].split("_"))
    return f"(?i:{_spellings('[')}{body}{_spellings(']')}|(?<![a-z0-9]){body}(?![a-z0-9]))"


class Reference:
    """One vault, under a policy of `PATTERNS`."""

    def __init__(self, scope="", restore_from=("user",)):
        self.scope = scope
        self.trusted = {*restore_from, *(["model"] if len(restore_from) == len(PARTS) else [])}
        self.tokens = {}
        self.origins = defaultdict(set)

    def hide(self, turns):
        """The messages that upstream should get. Each turn is a list of them."""
        hidden = []
        for turn in turns:
            for message in turn:
                mapped(self._learn, message.content)
            hidden += [message._replace(content=self._hidden(message)) for message in turn]
        return hidden

    def _learn(self, text):
        for kind, pattern in PATTERNS.items():
            for match in re.finditer(pattern, text):
                if match["value"] not in self.tokens.values():
                    self.tokens.setdefault(match["value"], token(kind, match["value"], self.scope))

    def _hidden(self, message):
        def hide(text):
            for value, token in self.tokens.items():
                if value in text:
                    self.origins[value].add(message.origin)
                    text = text.replace(value, token)
            return text

        return mapped(hide, message.content)

    def may_restore(self, value) -> bool:
        return not self.trusted.isdisjoint(self.origins[value])

    def redacted(self, text) -> str:
        """What a reader gets where nothing is restored."""
        for kind, pattern in PATTERNS.items():
            for match in reversed(list(re.finditer(pattern, text))):
                own = map(_as_models_write, self.tokens.values())
                if not any(re.fullmatch(each, match["value"]) for each in own):
                    start, end = match.span("value")
                    text = f"{text[:start]}[REDACTED:{kind}]{text[end:]}"
        return text

    def restored(self, text) -> str:
        text = self.redacted(text)
        for value, token in self.tokens.items():
            if self.may_restore(value):
                text = value.join(re.split(_as_models_write(token), text))
        return text
