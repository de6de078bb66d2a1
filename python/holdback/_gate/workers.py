"""A bounded pool for plain functions that may never return.

`ThreadPoolExecutor` will not do: the interpreter joins its threads at exit, and its queue keeps
cancelled jobs, with their text, for as long as every worker hangs.
"""

import asyncio
import contextvars
import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

_IDLE_SECONDS = 1.0


class Workers:
    """At most `size` daemon threads, started on demand. A hung one keeps its slot."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._threads = 0
        self._idle = 0
        self._queue: OrderedDict[Future[Any], Callable[[], Any]] = OrderedDict()
        self._changed = threading.Condition()

    async def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._process != os.getpid():  # no thread survives a fork
            self._start_afresh()
        job: Future[Any] = Future()
        try:
            with self._changed:
                self._queue[job] = partial(contextvars.copy_context().run, function, *arguments)
                if len(self._queue) > self._idle and self._threads < self._size:
                    threading.Thread(target=self._work, name="holdback-worker", daemon=True).start()
                    self._threads += 1
                self._changed.notify()
            result, error = await asyncio.wrap_future(job)
        finally:
            with self._changed:
                self._queue.pop(job, None)
        if error is not None:
            raise error
        return result

    def _work(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._queue, _IDLE_SECONDS)
            self._idle -= 1
            if not self._queue:
                self._threads -= 1
                return False
            job, call = self._queue.popitem(last=False)
        if job.set_running_or_notify_cancel():
            try:
                job.set_result((call(), None))
            except BaseException as error:
                # As a result: asyncio logs the message of an exception that nobody retrieves.
                job.set_result((None, error))
        return True
