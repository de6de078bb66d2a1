"""A worker gives large blocks back to the system."""

import platform
import subprocess
import sys

import pytest

# Prints how many MiB stay resident of 64 that were freed, with small blocks kept between them.
PROGRAM = """
import mmap, sys
from holdback._proxy.allocator import return_large_blocks

def resident():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * mmap.PAGESIZE

if sys.argv[1] == "tuned":
    return_large_blocks()
size = 2**20
len(b"x" * (8 * size))
before = resident()
blocks = [b"x" * length for length in (4 * size, size // 16) * 16]
del blocks[::2]
print((resident() - before) // size)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it tunes only glibc's allocator")
def test_freed_large_blocks_leave_resident_memory():
    def kept(mode):
        return int(subprocess.check_output([sys.executable, "-c", PROGRAM, mode]))

    if kept("plain") < 32:
        pytest.skip("this allocator returns them unasked")
    assert kept("tuned") < 8
