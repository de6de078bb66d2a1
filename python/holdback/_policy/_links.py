"""The links rule: a pattern for URLs, of which the core discards those at listed hosts.

A browser or a Markdown renderer must not be able to read an allowed URL as leading elsewhere. So
the pattern takes in whatever either might count as part of the host.
"""

import re
from collections.abc import Sequence

from .._errors import PolicyError

_WEB = "(?i:https?|ftps?|wss?)"
# What makes the target of a Markdown link absolute, also when entities or escapes disguise it.
_ABSOLUTE = rf"""(?:
      (?:{_WEB}|(?i:javascript|vbscript|data|file|blob|mailto|sms|tel)):[^\s:]
    | [A-Za-z][A-Za-z0-9+.-]{{0,31}}:/ | //\S | [A-Za-z:/]{{0,12}}(?:&\#|&[A-Za-z]{{2,8}};|\\[:/\\])
)"""
_ATTRIBUTE = r"(?<![A-Za-z])(?i:href|src|srcset|(?:form)?action|poster|background)\s{0,8}=\s{0,8}"
_HOST_PART = r"[A-Za-z0-9À-ɏͰ-ӿ_%-]"
_PATH_END = r"[A-Za-z0-9À-ɏͰ-ӿ_%/=\#&+@$-]"
_PATH_PART = rf"(?:{_PATH_END}|[.,:;!?*~'\\])"
_BRACKETED = rf"\({_PATH_PART}*\)"


def _quoted(quote: str) -> str:
    """An HTML attribute's URL. Browsers drop tabs and line breaks from it."""
    start = rf"[^{quote}/?\#{{$]{{0,32}}[:&\\] | \s{{0,32}}/\s{{0,8}}[/\\&]"
    return rf"(?:{start}) [^{quote}]*"


PATTERN = rf"""(?x)
      \]\(\s{{0,32}} (?P<value_target> <?{_ABSOLUTE} (?:\([^()\n]*\)|\\.|[^)\n])* )
    | \]:\s{{0,32}} (?P<value_reference> <?{_ABSOLUTE} \S*(?:\ [^\r\n/?\#]*@\S+)? )
    | {_ATTRIBUTE} (?:
          "(?P<value_double>{_quoted('"')}) | '(?P<value_single>{_quoted("'")})
        | (?P<value_unquoted>{_ABSOLUTE}[^\s>]*) )
    | (?i:url)\(\s{{0,8}}["']? (?P<value_style> [/\\]{{2}}[^\s"')]+ )
    | (?P<value>
        (?: {_WEB}:(?:[/\\]+\[[0-9A-Fa-f:.]+\]|[/\\]+[^\s/\\<>"'`).,]|[A-Za-z0-9])
          | (?<![A-Za-z0-9@./-])(?i:www)\.{_HOST_PART} )
        # The authority runs to the last thing that could still change the host.
        (?: [^\s/?\#<>]*(?:[.。｡@]{_HOST_PART}|@[^\s/]|&\#) )?
        (?: [.:;]?{_HOST_PART} )*
        (?: \.?[/?\#] (?:{_PATH_PART}|{_BRACKETED})* (?:{_PATH_END}|{_BRACKETED}) | \.?/ )?
      )"""

_HOST = re.compile(r"(\*\.)?([\w-]+(?:\.[\w-]+)*|\[[0-9a-f:]+\])\.?(:[0-9]{1,5})?")


def spellings(hosts: Sequence[str]) -> list[str]:
    """Each host in lower case, in Unicode and in Punycode."""
    return [spelling for host in hosts for spelling in _spellings(host)]


def _spellings(host: str) -> list[str]:
    parts = _HOST.fullmatch(host.strip().lower())
    if parts is None:
        raise PolicyError(
            f"{host!r} in allowed_hosts is not a host; write example.com or *.example.com, "
            "without a scheme or a path"
        )
    subdomains, name, port = parts.groups("")
    # The idna codec would turn ß into ss, which is another host.
    labels = [
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}"
        for label in name.split(".")
    ]
    return [subdomains + spelling + port for spelling in (name, ".".join(labels))]
