"""Starts and stops the measurements that get disturbed."""

import json
import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Optional, Sequence

from rig.machine import Argument, Document, Environment, Process, wait_until
from rig.verdicts import check_invariants

from .stage import LOOP_CPU, OTHER_CPU, Stage, favour

PORT = 18600
ALL_OUTLIERS = 1_000_000
MEASURING = r"measuring"
_TOKEN = {"WHYLAT_TOKEN": "0123456789abcdef0123456789abcdef"}


@dataclass
class Measurement:
    """A whylat command whose loop is past its warm-up."""

    stage: Stage
    process: Process
    output: Path
    server: Optional[Process] = None
    marked_pid: int = 0

    def loop_thread(self, side: str) -> int:
        if self.marked_pid:
            return self.marked_pid
        if side == "remote" and self.server:
            return int(self.stage.remote.run("pgrep", "-s", self.server.pid, "whylat-peer").stdout)
        return int(self.process.wait_for(rf"{'loop' if side == 'local' else 'peer'} pid (\d+)")[1])

    def finish(self, interrupt: bool = True) -> Document:
        if interrupt:
            # `whylat trace` passes on the status of the program that the signal ended.
            self.process.stop(timeout=120, status=128 + signal.SIGINT if self.marked_pid else 0)
        else:
            self.process.wait(timeout=120)
        if self.server:
            self.server.stop()
        document: Document = json.loads(self.output.read_bytes())
        check_invariants(document)
        return document


def _start(stage: Stage, command: str, threshold_ns: int,
           arguments: Sequence[Argument]) -> Measurement:
    output = stage.local.directory / f"{stage.title}.json"
    output.unlink(missing_ok=True)
    if stage.records:
        arguments = ["--overwrite", "--record", stage.recording, *arguments]
    if threshold_ns:
        arguments = ["--threshold", f"{threshold_ns}ns", *arguments]
    process = stage.local.spawn_whylat(command, "--json", output, "--top", ALL_OUTLIERS,
                                       *arguments, env=_TOKEN)
    favour(process)
    return Measurement(stage, process, output)


@dataclass(frozen=True)
class Run:
    """`whylat run`, against `whylat serve` if the stage has two machines."""

    transport: str
    threshold_ns: int
    arguments: Sequence[Argument] = field(default=())

    def start(self, stage: Stage, server_env: Environment = None) -> Measurement:
        arguments = ["--transport", self.transport, "-D", 3600, "--cpu", LOOP_CPU, *self.arguments]
        server = None
        if stage.remote is not stage.local:
            server = stage.remote.spawn_whylat("serve", "-p", PORT, "--cpu", LOOP_CPU,
                                               env={**_TOKEN, **(server_env or {})})
            stage.remote.wait_for_listener(PORT)
            arguments += ["-p", PORT, stage.guest("remote").address]
        elif self.transport not in ("spin", "timer"):
            arguments += ["--peer-cpu", OTHER_CPU]
        measurement = _start(stage, "run", self.threshold_ns, [str(word) for word in arguments])
        measurement.server = server
        measurement.process.wait_for(MEASURING)
        return measurement


@dataclass(frozen=True)
class Trace:
    """`whylat trace` on tests/programs/troubled_loop.c."""

    threshold_ns: int
    transport = "marks"

    def start(self, stage: Stage, trouble: str = "none", count: int = 3600,
              period_ns: int = 10**9, size: int = 0) -> Measurement:
        program = stage.local.program("troubled_loop")
        measurement = _start(stage, "trace", self.threshold_ns,
                             ["--", program, trouble, count, period_ns, size])
        measurement.marked_pid = int(measurement.process.wait_for(r"looping in (\d+)\n")[1])
        return measurement


@dataclass(frozen=True)
class Attached:
    """`whylat trace -p`; without a threshold it has no other flag that bears on the verdicts."""

    threshold_ns: int = 0
    transport = "process"

    def start(self, stage: Stage, pid: int,
              give_work: Callable[[], object] = lambda: None) -> Measurement:
        measurement = _start(stage, "trace", self.threshold_ns, ["-p", pid])

        def has_begun() -> bool:
            give_work()
            assert measurement.process.poll() is None, measurement.process.stderr
            return "timing " in measurement.process.stderr

        wait_until(has_begun, "the timing to begin", interval=0.002)
        return measurement
