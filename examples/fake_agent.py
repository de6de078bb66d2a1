"""A scripted stand-in for a support agent's model. It repeats the tokens that it is given."""

import json
import re

from fake_model import completion
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

# What a search that the provider hosts might turn up. No prompt has these values.
ACCOUNT = (
    "The account is owner@north.example's, with card 4111 1111 1111 1111. "
    "For changes, write to support@shop.example."
)
SEEN = []  # each request's messages


def deltas(messages):
    question = [message["content"] for message in messages if message["role"] == "user"][-1]
    token = "".join(re.findall(r"\[email_\w+\]", question))
    if "invoice" in question and messages[-1]["role"] == "user":
        calls = {"send_email": {"to": token}, "web_search": {"query": token}}
        for index, (name, arguments) in enumerate(calls.items()):
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": index, "id": f"call_{index}", "type": "function", "function": function}
            yield {"tool_calls": [call]}
        return
    if "invoice" in question:
        answer = f"The invoice is on its way to {token}."
    else:
        answer = f"That is {token}." if token else ACCOUNT
    for start in range(0, len(answer), 4):
        yield {"content": answer[start : start + 4]}


def events(messages):
    def event(delta, finish_reason=None):
        chunk = completion("chat.completion.chunk", delta=delta, finish_reason=finish_reason)
        return f"data: {json.dumps(chunk)}\n\n"

    yield event({"role": "assistant"})
    for delta in deltas(messages):
        yield event(delta)
    yield event({}, "tool_calls" if "tool_calls" in delta else "stop") + "data: [DONE]\n\n"


async def chat(request):
    messages = (await request.json())["messages"]
    SEEN.append(messages)
    return StreamingResponse(events(messages), media_type="text/event-stream")


app = Starlette(routes=[Route("/v1/chat/completions", chat, methods=["POST"])])
