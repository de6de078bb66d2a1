"""The OpenAI SDK behind a gate.

pip install '.[httpx2]' openai starlette uvicorn
python examples/transport.py
"""

import asyncio

import fake_model
from holdback import Gate, Policy
from holdback.httpx2 import AsyncGateTransport
from openai import AsyncOpenAI, DefaultAsyncHttpxClient


async def main(base_url):
    gate = Gate(Policy.default())
    http_client = DefaultAsyncHttpxClient(transport=AsyncGateTransport(gate))
    async with AsyncOpenAI(base_url=base_url, api_key="unused", http_client=http_client) as client:
        messages = [{"role": "user", "content": "Who placed the order?"}]
        chunks = await client.chat.completions.create(model="fake", messages=messages, stream=True)
        async for chunk in chunks:
            print(chunk.choices[0].delta.content or "", end="", flush=True)
    print()


with fake_model.running() as url:
    asyncio.run(main(url))
