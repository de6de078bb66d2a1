"""What audit records say of a request. A client wrote it, so the policies check it first."""

import re
from collections.abc import Sequence
from functools import partial

from .._errors import Withheld
from .._gate import Gate
from .._gate.values import Labels
from .._policy import Policy
from ..routing import Request
from .prompts import run_off_loop

_MAX_CHARS = 256
# The second is OpenAI's name for it.
_ID_HEADERS = ("x-request-id", "x-client-request-id")
# Gemini and Vertex, Bedrock, and Azure.
_MODEL_IN_PATH = re.compile(r"/models/([^/]+):\w+\Z|/model/(.+)/[\w-]+\Z|/deployments/([^/]+)/")
_WITHHELD = "[WITHHELD]"


async def labels_of(request: Request, model: str | None, gates: Sequence[Gate]) -> Labels:
    """`model` is the body's."""
    policies = list(dict.fromkeys(gate.policy for gate in gates))
    is_inline = bool(gates[0]._strand) or not any(policy._has_slow_rules for policy in policies)
    return await run_off_loop(partial(_read, request, model, policies), is_inline=is_inline)


def _read(request: Request, model: str | None, policies: Sequence[Policy]) -> Labels:
    check = partial(_checked, [policy._without_request() for policy in policies])
    route = check(f"{request.method} {request.path}")  # not the query, which may hold a key
    in_path = _MODEL_IN_PATH.search(route)
    model = next(filter(None, in_path.groups())) if in_path else model and check(model)
    # Headers come as Latin-1, in which a rule would not know a word that was sent as UTF-8.
    header = next(filter(None, map(request.headers.get, _ID_HEADERS)), None)
    request_id = header and check(header.encode("latin-1", "replace").decode(errors="replace"))
    return Labels(route, model, request_id)


def _checked(policies: Sequence[Policy], text: str) -> str:
    try:
        for policy in policies:
            text = policy.redact(policy.redact(text), channel="other")
    except Withheld:
        return _WITHHELD
    return text[:_MAX_CHARS]  # only now, or the start of a value could stay
