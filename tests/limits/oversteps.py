"""The register of inputs past a limit, and the child process that runs them under a memory cap.

`python tests/limits/oversteps.py` prints each refusal and its CPU time, making the input included.
"""

import importlib
import json
import sys
import time

MIB = 2**20
ADDRESS_SPACE = 1024 * MIB
MODULES = (
    "past_stream_limits",
    "past_gate_limits",
    "past_policy_limits",
    "past_http_limits",
    "past_vault_limits",
    "past_own_data_limits",
)


def refused(expected):
    """Marks a function that oversteps a limit and returns the refusal, which has `expected`."""

    def mark(function):
        function.expected = expected
        return function

    return mark


def cases_of(module):
    members = vars(importlib.import_module(module))
    return {name: member for name, member in members.items() if hasattr(member, "expected")}


def main(modules):
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    for module in modules:
        for name, case in cases_of(module).items():
            started = time.process_time()
            try:
                refusal = case()
            except ModuleNotFoundError as error:
                refusal = f"needs {error.name}"
            except Exception as error:
                refusal = f"crashed with {type(error).__name__}"
            seconds = round(time.process_time() - started, 3)
            print(json.dumps([name, seconds, refusal]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or MODULES)
