"""Traces tests/programs/slow_steps.c, and reads the roots of what it waited for."""

from .advice import Measured, measure
from .machine import Argument, Document, Machine


def trace_steps(machine: Machine, trouble: str, *mode: str, steps: int = 200,
                threshold: str = "2ms", launcher: tuple[Argument, ...] = ()) -> Measured:
    return measure(machine, "trace", "--user", "root", "--threshold", threshold, "--", *launcher,
                   machine.program("slow_steps"), trouble, steps, *mode)


def own_causes(measured: Measured) -> list[Document]:
    """Largest first, without what a busy host adds to any program."""
    return [cause for cause in measured.document["results"][0]["causes"]
            if cause["kind"] not in ("preempt", "stall")]


def roots(measured: Measured, kind: str) -> list[Document]:
    """The causes that have a root of this kind, largest first."""
    return [cause for cause in own_causes(measured) if cause.get("root", {}).get("kind") == kind]


def threads_of(cause: Document) -> list[str]:
    return [hop["comm"] for hop in cause["chain"]]
