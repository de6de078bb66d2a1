"""Nothing waits for a thread that is busy with the same policy: not a push, and not a fork's child.

Each busy thread's own processor time tells how far its scan is, whatever the machine's speed.
"""

import multiprocessing
import random
import string
import threading
import time
from contextlib import contextmanager
from unittest import mock

import pytest
from holdback import Policy, Rule, TextGuard, _core

pytestmark = pytest.mark.skipif(
    not hasattr(time, "pthread_getcpuclockid"), reason="needs another thread's processor time"
)

CASE = Rule("case", pattern="CASE-[0-9]{6}", action="redact", replacement="[case]")
# Long enough for the prefilter.
BULK = "see CASE-123456 " * 20
# More processor time than a thread takes to get into its scan.
UNDER_WAY_SECONDS = 0.01


class Scan(threading.Thread):
    def __init__(self, policy, text):
        super().__init__(daemon=True)
        self.policy, self.text = policy, text
        self.may_exit = threading.Event()
        self.total = None

    def run(self):
        try:
            self.policy.scan(self.text)
        finally:
            self.total = time.thread_time()
        # A thread's clock ends with it.
        self.may_exit.wait()

    def spent(self):
        return time.clock_gettime(time.pthread_getcpuclockid(self.ident))


@contextmanager
def early_in_scans(policy, text, threads):
    """The block starts once all scans are under way, and must end in the first half of each."""
    scans = [Scan(policy, text) for _ in range(threads)]
    for scan in scans:
        scan.start()
    try:
        while any(scan.total is None and scan.spent() < UNDER_WAY_SECONDS for scan in scans):
            time.sleep(0.001)
        yield
        spent = [scan.spent() for scan in scans]
    finally:
        for scan in scans:
            scan.may_exit.set()
        for scan in scans:
            scan.join()
    assert max(part / scan.total for part, scan in zip(spent, scans, strict=True)) < 0.5


def with_every_cache_in_use():
    # Each character moves 200 threads of the exact search.
    policy = Policy([CASE, Rule("slow", pattern="[ab]{200}[ab]*c")])
    return policy, early_in_scans(policy, "ab" * 500_000, threads=8)


def while_the_prefilter_is_built():
    if _core.CompiledPolicy.kernels() == ["none"]:
        pytest.skip("this processor has no prefilter")
    rng = random.Random(0)
    terms = ["".join(rng.choices(string.ascii_lowercase, k=12)) for _ in range(100_000)]
    # Only packs leave their prefilter to the first text, and theirs is built too quickly to catch.
    with mock.patch.object(_core.CompiledPolicy, "prepare"):
        policy = Policy([CASE, Rule("names", terms=terms)])
    return policy, early_in_scans(policy, " " * 10_000, threads=1)


every_moment = pytest.mark.parametrize(
    "moment", [with_every_cache_in_use, while_the_prefilter_is_built]
)


@every_moment
def test_a_push_does_not_wait(moment):
    policy, busy = moment()
    guard = TextGuard(policy)
    with busy:
        sent = [guard.push("1, "), guard.push(BULK), guard.finish()]
        policy._compiled.cache_usage()
    assert sent[0] == "1, "
    assert "".join(sent) == "1, " + "see [case] " * 20


def scan_in_child(policy):
    assert [found.rule for found in policy.scan(BULK)] == ["case"] * 20


@every_moment
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_scan(moment):
    policy, busy = moment()
    child = multiprocessing.get_context("fork").Process(target=scan_in_child, args=[policy])
    try:
        with busy:
            child.start()
        child.join(20)
        assert child.exitcode == 0
    finally:
        child.kill()
