"""Short verbs runs, against whylat and against perftest, for tests and benchmarks."""

import re
from dataclasses import dataclass
from typing import Optional, Sequence

from rig.guest import Guest
from rig.machine import Argument, Document, Process, Result, wait_until
from rig.verdicts import check_invariants

OPERATIONS = ("write", "send", "read", "atomic")
PORT = 18515
TOKEN = {"WHYLAT_TOKEN": "verbs"}
# A guest can lose its CPUs for longer than the half second in which the default retries run out.
PATIENT = ("-u", "19")
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def words(flags: Sequence[Argument]) -> list[str]:
    """Each flag may be several words: "-c UD"."""
    return [word for flag in flags for word in str(flag).split()]


def start(guest: Guest, command: str, *flags: Argument) -> Process:
    return guest.spawn_whylat(command, *PATIENT, "--timeout", 30, *words(flags), env=TOKEN)


def document_of(result: Result) -> Document:
    document = result.json()
    check_invariants(document)
    assert document["transport"] == "verbs"
    return document


def measure(guest: Guest, *flags: Argument) -> Document:
    """Twenty untraced iterations, unless the flags say otherwise."""
    return document_of(start(guest, "run", "--no-trace -n 20 --json -", *flags).wait())


def refusal(guest: Guest, *flags: Argument) -> str:
    """The message of a run that fails before it has measured anything."""
    result = start(guest, "run", "--no-trace -n 20", *flags).wait(status=1)
    assert result.stdout == ""
    return result.stderr


def counts(document: Document) -> list[int]:
    return [result["latency"]["count"] for result in document["results"]]


def serve(guest: Guest, *flags: Argument) -> Process:
    server = start(guest, "serve", *flags)
    server.wait_for(r"listening on port|whylat run")
    return server


def start_perftest(guest: Guest, operation: str, *flags: Argument) -> Process:
    """On CPU 0, which whylat leaves to the last."""
    return guest.spawn("taskset", "-c", 0, f"ib_{operation}_lat", "-F", *PATIENT, *words(flags))


def serve_perftest(guest: Guest, operation: str, *flags: Argument) -> Process:
    server = start_perftest(guest, operation, *flags)
    if "-R" in words(flags):
        wait_until(lambda: "LISTEN" in guest.run("rdma", "resource", "show", "cm_id").stdout,
                   "perftest's rdma_cm listener")
    else:
        guest.wait_for_listener(PORT)
    return server


@dataclass(frozen=True)
class Table:
    """perftest's output, as a script reads it."""

    heading: str
    rows: list[list[float]]

    @staticmethod
    def parse(text: str) -> "Table":
        heading: Optional[re.Match[str]] = re.search(r"^ #bytes.*", text, re.MULTILINE)
        assert heading, text
        lines = re.findall(r"^ \d+\s[\d\s.]+?$", text[heading.end():], re.MULTILINE)
        return Table(heading[0], [[float(word) for word in line.split()] for line in lines])
