"""A FastAPI app with one gated route, and a client of it.

pip install . fastapi openai uvicorn
python examples/middleware.py
"""

import fake_model
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from holdback import Gate, Policy
from holdback.asgi import GateMiddleware

app = FastAPI()
app.add_middleware(GateMiddleware, gate=Gate(Policy.default()), routes=["/v1/chat/completions"])


@app.post("/v1/chat/completions")
async def chat():
    return StreamingResponse(fake_model.events(), media_type="text/event-stream")


with fake_model.running(app) as url:
    fake_model.print_answer(url)
