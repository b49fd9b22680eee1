"""What the tests of --function share: the cases of tests/programs/function_exits.cc."""

from typing import Any

from rig.machine import Document, Machine
from tracing import results_by_name

NAP_NS = 5e6
REST_NS = 50e6
# The function, the case that calls it, its calls, and how many of them are abandoned.
EXITS = [
    ("tail_direct", "tail_direct", 10, 0),
    ("tail_plt", "tail_plt", 10, 0),
    ("tail_indirect", "tail_indirect", 10, 0),
    ("many_cases", "many_cases", 10, 0),
    ("has_cold_part", "has_cold_part", 10, 0),
    ("by_hand", "by_hand", 10, 0),
    ("catches", "catches", 10, 0),
    ("throws", "throws", 10, 10),
    ("jumps_out", "jumps_out", 10, 10),
    ("yields", "yields", 20, 0),
    ("nap", "forks", 10, 0),
    ("libc:qsort", "sorts", 10, 0),
    ("libc:qsort", "sort_throws", 10, 10),
    ("libc:sleep", "cancels", 10, 10),
]


def trace_case(machine: Machine, function: str, case: str, *flags: Any,
               program: str = "function_exits") -> tuple[Document, Document]:
    """Gives the document and its one result. The program fails if the probes have changed it."""
    document = machine.whylat_json("trace", "-f", function, *flags, "--",
                                   machine.program(program), case)
    return document, results_by_name(document)[function]


def check_calls(result: Document, count: int, abandoned: int) -> None:
    """Each call is timed whole, and without the rest that follows it."""
    assert (result["latency"]["count"], result["abandoned_count"]) == (count, abandoned)
    assert NAP_NS <= result["latency"]["min"] < REST_NS
