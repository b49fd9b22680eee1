"""What the tests of --function share: the cases of tests/programs/function_exits.cc."""

from typing import Iterable

from rig.machine import Document, Machine
from tracing import results_by_name

NAP_NS = 5e6
REST_NS = 50e6
# For each function: the case that calls it, its calls, and how many of them are abandoned.
Calls = dict[str, tuple[str, int, int]]
RETURNING: Calls = {name: (name, 10, 0) for name in (
    "tail_direct", "tail_plt", "tail_indirect", "many_cases", "has_cold_part", "by_hand",
    "catches")} | {"libc:qsort": ("sorts", 10, 0)}
# The comparator calls `throws` too.
LEFT: Calls = {"throws": ("throws", 20, 20), "jumps_out": ("jumps_out", 10, 10),
               "libc:qsort": ("sort_throws", 10, 10), "libc:sleep": ("cancels", 10, 10)}
ELSEWHERE: Calls = {"yields": ("yields", 20, 0), "nap": ("forks", 20, 0)}


def trace_cases(machine: Machine, functions: Iterable[str], *cases: str,
                program: str = "function_exits") -> Document:
    """The program fails if the probes have changed it."""
    flags = [word for function in functions for word in ("-f", function)]
    return machine.whylat_json("trace", *flags, "--", machine.program(program), *cases)


def check_calls(machine: Machine, calls: Calls, program: str = "function_exits") -> None:
    """Each call is timed whole, and without the rest that follows it."""
    document = trace_cases(machine, calls, *(case for case, _, _ in calls.values()),
                           program=program)
    results = results_by_name(document)
    assert {name: (result["latency"]["count"], result["abandoned_count"])
            for name, result in results.items()} == {name: call[1:] for name, call in calls.items()}
    for name, result in results.items():
        assert NAP_NS <= result["latency"]["min"] < REST_NS, name
