"""A stand-in for a chat model, so that the examples need no API key.

`python examples/fake_model.py` serves it on port 8001.
"""

import asyncio
import json
import socket
import threading
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

ANSWER = "The order was placed by jane.doe@acme.io and paid with card 4111 1111 1111 1111."


def completion(kind, **choice):
    choices = [{"index": 0, "finish_reason": None} | choice]
    return {"id": "1", "object": kind, "created": 1, "model": "fake", "choices": choices}


async def events():
    for start in range(0, len(ANSWER), 4):
        await asyncio.sleep(0.02)
        chunk = completion("chat.completion.chunk", delta={"content": ANSWER[start : start + 4]})
        yield f"data: {json.dumps(chunk)}\n\n"
    last = completion("chat.completion.chunk", delta={}, finish_reason="stop")
    yield f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n"


async def chat(request):
    if (await request.json()).get("stream"):
        return StreamingResponse(events(), media_type="text/event-stream")
    message = {"role": "assistant", "content": ANSWER}
    return JSONResponse(completion("chat.completion", message=message, finish_reason="stop"))


app = Starlette(routes=[Route("/v1/chat/completions", chat, methods=["POST"])])


@contextmanager
def running(app=app):
    """Serves an app on a free loopback port, and gives its base URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.should_exit = True
            thread.join()


def print_answer(base_url, **options):
    """What any client of that URL would do."""
    from openai import OpenAI

    with OpenAI(base_url=base_url, api_key="unused", **options) as client:
        messages = [{"role": "user", "content": "Who placed the order?"}]
        for chunk in client.chat.completions.create(model="fake", messages=messages, stream=True):
            print(chunk.choices[0].delta.content or "", end="", flush=True)
    print()


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=8001)
