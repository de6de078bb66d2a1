"""The wheel's binding on the system's Hyperscan, which uses AVX2 or AVX-512, unlike its own.

The wheel ships the binding's source, so a call costs the same in both builds.
"""

import importlib.util
import subprocess
import sysconfig
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import hyperscan
import pytest

# Debian leaves out Chimera, which the binding also wraps. Here every call of it fails.
NO_CHIMERA = """
typedef int ch_error_t;
typedef void ch_database_t, ch_scratch_t;
typedef struct { char *message; int expression; } ch_compile_error_t;
typedef struct { unsigned flags; unsigned long long from, to; } ch_capture_t;
enum {
  CH_SUCCESS, CH_INVALID, CH_NOMEM, CH_SCAN_TERMINATED, CH_COMPILER_ERROR, CH_DB_VERSION_ERROR,
  CH_DB_PLATFORM_ERROR, CH_DB_MODE_ERROR, CH_BAD_ALIGN, CH_BAD_ALLOC, CH_SCRATCH_IN_USE,
  CH_FAIL_INTERNAL, CH_FLAG_CASELESS, CH_FLAG_DOTALL, CH_FLAG_MULTILINE, CH_FLAG_SINGLEMATCH,
  CH_FLAG_UCP, CH_FLAG_UTF8, CH_MODE_GROUPS, CH_MODE_NOGROUPS
};
"""
CALLS = """alloc_scratch clone_scratch compile_ext_multi database_info database_size free_database
    free_scratch scan"""


@cache
def _built():
    """The module, or why there is none."""
    with TemporaryDirectory() as folder:
        calls = "".join(f"#define ch_{name}(...) CH_INVALID\n" for name in CALLS.split())
        Path(folder, "ch.h").write_text(NO_CHIMERA + calls)
        source, target = Path(hyperscan.__file__).with_name("extension.c"), Path(folder, "hs.so")
        includes = [f"-I{it}" for it in (folder, "/usr/include/hs", sysconfig.get_path("include"))]
        command = ["cc", "-O3", "-DNDEBUG", "-w", "-shared", "-fPIC", *includes, source, "-lhs"]
        try:
            subprocess.run([*command, "-o", target], check=True, capture_output=True, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            return getattr(error, "stderr", str(error)).strip().partition("\n")[0]
        spec = importlib.util.spec_from_file_location("system._hs_ext", target)
        return importlib.util.module_from_spec(spec)


def system_hyperscan():
    if isinstance(module := _built(), str):
        pytest.skip(f"needs a C compiler and Debian's libhyperscan-dev: {module}")
    return module
