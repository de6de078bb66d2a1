"""Bedrock's CountTokens carries the prompt of InvokeModel in base64, where no rule would see it."""

import json
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable


async def with_sealed_prompt_checked(
    path: str, body: bytes, check: Callable[[bytes], Awaitable[bytes]]
) -> bytes:
    if not path.rstrip("/").endswith("/count-tokens"):
        return body
    try:
        request = json.loads(body)
        holder = request["input"]["invokeModel"]
        prompt = b64decode(holder["body"])
    except (LookupError, TypeError, ValueError):  # it has none, and is read like any request
        return body
    if (approved := await check(prompt)) == prompt:
        return body
    holder["body"] = b64encode(approved).decode()
    return json.dumps(request).encode()
