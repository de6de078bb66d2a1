"""Runs LiteLLM's content filter or sether, in their own environment and without a network.

python leak_peers.py NAME < {"patterns": [...], "streams": [[delta, ...], ...]}

For each stream it prints the seconds taken, and the output after each delta and at the end.
"""

import asyncio
import json
import os
import re
import sys
from importlib.metadata import version
from time import perf_counter


def run_sether(patterns, streams):
    from sether import DetectorMatch, MemoryVault, RedactStream

    class Detector:
        type = "SECRET"

        def __init__(self, pattern):
            self.finditer = re.compile(pattern).finditer

        def detect(self, text):
            return [DetectorMatch(m.start(), m.end(), m[0]) for m in self.finditer(text)]

    detectors = list(map(Detector, patterns))
    for deltas in streams:
        started = perf_counter()
        stream = RedactStream(detectors, MemoryVault())
        outputs = [*map(stream.feed, deltas), stream.finish()]
        yield perf_counter() - started, outputs


def run_litellm(patterns, streams):
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_TELEMETRY="False")
    import litellm

    litellm.telemetry = False
    from litellm.proxy._types import UserAPIKeyAuth
    from litellm.proxy.guardrails.guardrail_hooks.litellm_content_filter import content_filter
    from litellm.types.guardrails import ContentFilterPattern
    from litellm.types.utils import ModelResponseStream

    masks = [ContentFilterPattern(pattern_type="regex", pattern=p, action="MASK") for p in patterns]
    guardrail = content_filter.ContentFilterGuardrail(guardrail_name="bench", patterns=masks)

    def chunk(content, finish_reason=None):
        choice = {"index": 0, "delta": {"content": content}, "finish_reason": finish_reason}
        return ModelResponseStream(choices=[choice])

    async def run(deltas):
        # A proxy builds these objects with or without a filter, so that is not timed.
        chunks, user = [*map(chunk, deltas), chunk("", "stop")], UserAPIKeyAuth()
        outputs = []

        async def upstream():
            for item in chunks:
                outputs.append("")
                yield item

        started = perf_counter()
        async for item in guardrail.async_post_call_streaming_iterator_hook(user, upstream(), {}):
            outputs[-1] += item.choices[0].delta.content or ""
        return perf_counter() - started, outputs

    return [asyncio.run(run(deltas)) for deltas in streams]


def refuse_network(event, _arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise OSError("this benchmark runs offline")


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    name, job = sys.argv[1], json.load(sys.stdin)
    runs = list({"litellm": run_litellm, "sether": run_sether}[name](**job))
    print(json.dumps({"version": version(name), "runs": runs}))
