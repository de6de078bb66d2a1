"""Runs LiteLLM's content filter or sether, in their own environment and without a network.

python leak_peers.py NAME

It answers each line of {"patterns": [...], "streams": [[delta, ...], ...]} with one that has, for
each stream, the CPU seconds taken and the output after each delta and at the end.
"""

import asyncio
import json
import os
import re
import sys
from importlib.metadata import version
from time import process_time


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
        started = process_time()
        stream = RedactStream(detectors, MemoryVault())
        outputs = [*map(stream.feed, deltas), stream.finish()]
        yield process_time() - started, outputs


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

        started = process_time()
        async for item in guardrail.async_post_call_streaming_iterator_hook(user, upstream(), {}):
            outputs[-1] += item.choices[0].delta.content or ""
        return process_time() - started, outputs

    return [asyncio.run(run(deltas)) for deltas in streams]


def refuse_network(event, _arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise OSError("this benchmark runs offline")


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    name, answers, sys.stdout = sys.argv[1], sys.stdout, sys.stderr  # a peer may print
    for job in map(json.loads, sys.stdin):
        runs = list({"litellm": run_litellm, "sether": run_sether}[name](**job))
        print(json.dumps({"version": version(name), "runs": runs}), file=answers, flush=True)
