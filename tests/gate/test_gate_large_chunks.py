"""A chunk that is inspected in a thread, where that meets a cancellation or the budget."""

import asyncio
import hmac
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from gate_kit import Script, audited, is_idle, on_both_loops, read_text, turns, until
from holdback import Limits

LARGE = "word " * 20_000


class HeldExecutor(ThreadPoolExecutor):
    finish = None

    def submit(self, work):
        job = Future()
        self.finish = lambda: job.set_result(work())
        return job


@pytest.mark.parametrize("gap", range(-4, 5))
@on_both_loops
async def test_a_second_cancellation_as_the_thread_ends_loses_nothing(gap):
    asyncio.get_running_loop().set_default_executor(executor := HeldExecutor())
    (gate, records), source = audited(), Script(LARGE)
    reader = asyncio.create_task(read_text(gate.text(source)))
    await until(lambda: executor.finish)
    reader.cancel()
    await turns()
    first, second = (executor.finish, reader.cancel)[:: 1 if gap >= 0 else -1]
    first()
    await turns(abs(gap))
    second()
    await asyncio.wait([reader])
    await turns()
    assert ([record["reason"] for record in records], source.closed) == (["cancelled"], True)
    assert is_idle(gate)


@on_both_loops
async def test_one_that_is_refused_is_in_the_digest_and_leaves_no_partial_evidence():
    kept, limits = [], Limits(max_buffered_bytes=50_000)
    gate, records = audited(limits=limits, evidence=kept.append, digest_key=b"key")
    await read_text(gate.text(Script("One ", LARGE)))
    assert [(evidence.reason, evidence.data) for evidence in kept] == [("overloaded", None)]
    assert (
        records[0]["input_digest"] == hmac.digest(b"key", f"One {LARGE}".encode(), "sha256").hex()
    )
