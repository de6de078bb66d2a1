"""Several workers on one socket.

uvicorn's own supervisor answers SIGHUP by replacing its workers, and a worker that it starts reads
the files as they then are. Here workers fork from the last settings that loaded.
"""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory

from .metrics import snapshot_path
from .plan import Plan, log
from .worker import Worker

SIGNALS = {signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGCHLD}
_RESTART_SECONDS = 0.5


def without_signals(load: Callable[[], Plan]) -> Plan:
    """Runs it in a thread that blocks `SIGNALS`, while this one can still be interrupted.

    A model's library starts threads of its own. They inherit that mask, and would otherwise take
    a signal that was meant for the supervisor, with its default action.
    """
    plan: Future[Plan] = Future()

    def run() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        try:
            plan.set_result(load())
        except BaseException as error:
            plan.set_exception(error)

    (thread := threading.Thread(target=run, daemon=True)).start()
    thread.join()
    return plan.result()


def supervise(plan: Plan, listener: socket.socket, count: int) -> None:
    """The caller has blocked `SIGNALS`. A worker unblocks them once it can handle them."""
    supervisor = os.getpid()
    signal.signal(signal.SIGCHLD, lambda *_: None)  # some systems drop it while it has no handler
    with TemporaryDirectory(prefix="holdback-metrics-") as name:
        folder = plan.metrics.folder = Path(name)

        def start() -> BaseProcess:
            process = get_context("fork").Process(
                target=lambda: Worker(plan, listener, supervisor).work()
            )
            process.start()
            return process

        workers = [start() for _ in range(count)]
        while (received := signal.sigwait(SIGNALS)) not in (signal.SIGTERM, signal.SIGINT):
            reloaded = received == signal.SIGHUP and _reload(plan)
            for position, worker in enumerate(workers):
                assert worker.pid is not None
                if not worker.is_alive():
                    log.warning(
                        "worker %d ended with %s; starting another with %s",
                        worker.pid,
                        worker.exitcode,
                        plan.state(),
                    )
                    snapshot_path(folder, worker.pid).unlink(missing_ok=True)
                    time.sleep(_RESTART_SECONDS)
                    workers[position] = start()
                elif reloaded:
                    os.kill(worker.pid, signal.SIGHUP)
        listener.close()
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()


def _reload(plan: Plan) -> bool:
    """The settings that it replaces have served no request here, so nothing of them is open."""
    if fresh := plan.load_again():
        plan.adopt(fresh)
        plan.log_notes()
        log.info("the supervisor has %s; each worker now reads the files", plan.state())
    return fresh is not None
