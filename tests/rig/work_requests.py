"""Runs `whylat trace --verbs`, and reads its documents."""

import json

from .machine import Argument, Document, Machine, Process
from .verdicts import check_invariants

READS = 201  # these are the numbers of tests/programs/verbs_cases.c
CHAINS = 20
CHAIN = 8
DEPTH = 512
SHARED_WRITES = 900


def start_trace(machine: Machine, *argv: Argument) -> Process:
    return machine.spawn_whylat("trace", "--verbs", "--top", 1000, "--json",
                                machine.directory / "verbs.json", "--", *argv)


def document_of(machine: Machine) -> Document:
    document: Document = json.loads((machine.directory / "verbs.json").read_bytes())
    check_invariants(document)
    return document


def trace(machine: Machine, *argv: Argument) -> tuple[Document, str]:
    """The document, and the output of the command and of whylat."""
    output = start_trace(machine, *argv).wait().stdout
    return document_of(machine), output


def result_of(document: Document, operation: str) -> Document:
    (result,) = (result for result in document["results"]
                 if result["name"].startswith(f"{operation}, "))
    return dict(result)


def counts(document: Document) -> dict[str, int]:
    """By operation, over all queue pairs."""
    totals: dict[str, int] = {}
    for result in document["results"]:
        operation = result["name"].partition(",")[0]
        totals[operation] = totals.get(operation, 0) + result["latency"]["count"]
    return totals


def untimed(document: Document) -> int:
    return int(document["lost"].get("reasons", {}).get("untimed", 0))
