"""What audit records say of a request. A client wrote it, so the policies check it first."""

import re
from collections.abc import Sequence

from .._errors import Withheld
from .._gate import Gate
from .._gate.values import Labels
from ..routing import Request

_MAX_CHARS = 256
# The second is OpenAI's name for it.
_ID_HEADERS = ("x-request-id", "x-client-request-id")
# Gemini and Vertex, Bedrock, and Azure.
_MODEL_IN_PATH = re.compile(r"/models/([^/:]+):|/model/(.+)/[\w-]+\Z|/deployments/([^/]+)/")
_WITHHELD = "[WITHHELD]"


def labels_of(request: Request, model: str | None, gates: Sequence[Gate]) -> Labels:
    """`model` is the body's. The query is left out, since it may hold a key."""
    if in_path := _MODEL_IN_PATH.search(request.path[: 2 * _MAX_CHARS]):
        model = next(filter(None, in_path.groups()))
    request_id = next(filter(None, map(request.headers.get, _ID_HEADERS)), None)
    texts = f"{request.method} {request.path}", model, request_id
    return Labels(*(text and _checked(text, gates) for text in texts))


def _checked(text: str, gates: Sequence[Gate]) -> str:
    try:
        for gate in gates:
            text = gate.policy._without_request().redact(text)
    except Withheld:
        return _WITHHELD
    return text[:_MAX_CHARS]  # only now, or the start of a value could stay
