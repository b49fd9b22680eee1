"""Measures, follows one piece of advice, and measures again."""

import re
import time
from dataclasses import dataclass, field

from .host import Host
from .machine import Argument, Document, Machine
from .verdicts import check_invariants

LOOP_CPU = 1


@dataclass(frozen=True)
class Measured:
    machine: Machine
    recording: str
    document: Document = field(repr=False)

    def causes(self, kind: str, words: str = "") -> list[Document]:
        """Those whose name, detail or source matches `words`."""
        return [cause for result in self.document["results"] for cause in result["causes"]
                if cause["kind"] == kind and any(re.search(words, cause[key] or "")
                                                 for key in ("name", "detail", "source"))]

    def lost_ns(self, kind: str, words: str = "") -> int:
        return sum(cause["ns"] for cause in self.causes(kind, words))

    def all_advice(self, cause: str) -> list[Document]:
        """Over the outliers that `cause` had a part in, so that noise cannot make it minor."""
        document = Host(self.machine.directory).whylat_json("report", self.recording, "--cause",
                                                            cause)
        return list(document["advice"])

    def advice(self, remedy: str, cause: str, words: str = "") -> Document:
        given = self.all_advice(cause)
        wanted = [advice for advice in given
                  if advice["remedy"] == remedy and words in advice["text"]]
        assert len(wanted) == 1, (given, self.document["results"][0]["causes"][:8])
        return wanted[0]


def measure(machine: Machine, command: str, *arguments: Argument) -> Measured:
    recording = f"{time.monotonic_ns()}.wlr"
    document = machine.whylat_json(command, "--record", recording, *arguments)
    check_invariants(document)
    assert document["results"][0]["latency"]["count"] > 0
    return Measured(machine, recording, document)


def spin(machine: Machine, seconds: float = 0.5, cpu: int = LOOP_CPU) -> Measured:
    return measure(machine, "run", "--transport", "spin", "--cpu", cpu, "-D",
                   f"{seconds * 1000:.0f}ms", "--threshold", "20us")


def trace(machine: Machine, trouble: str, *mode: str, seconds: float = 0.3,
          pinned: bool = True, real_time: bool = False, threshold: str = "") -> Measured:
    """tests/programs/advised_loop.c, pinned from outside as a launcher does it."""
    launcher = ["taskset", "-c", str(LOOP_CPU)] if pinned else []
    if real_time:  # keeps other load on the machine out of the outliers
        launcher += ["chrt", "--fifo", "1"]
    flags = ["--threshold", threshold] if threshold else []
    return measure(machine, "trace", *flags, "--", *launcher,
                   machine.program("advised_loop"), trouble, seconds, *mode)


def obey(machine: Machine, advice: Document) -> None:
    """The tests run as root, and a guest has no sudo."""
    assert not machine.sh(f'sudo() {{ "$@"; }}; {advice["command"]}').stderr
