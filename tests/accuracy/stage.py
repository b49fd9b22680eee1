"""The machines that a scenario plays on, and their clocks."""

import contextlib
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

from rig.guest import Guest, joined_guests
from rig.host import Host, HostProcess
from rig.machine import Machine, Process
from rig.pool import PAIR
from rig.specs import SPECS

from .wire import Wire

US = 1_000
MS = 1_000_000
LOOP_CPU = 1
OTHER_CPU = 0


class Window(NamedTuple):
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    def overlap(self, other: "Window") -> int:
        return min(self.end, other.end) - max(self.start, other.start)

    def shifted(self, ns: int) -> "Window":
        return Window(self.start + ns, self.end + ns)


def parse_windows(text: str) -> list[Window]:
    return [Window(int(start), int(end))
            for start, end in re.findall(r"^window (\d+) (\d+)$", text, re.MULTILINE)]


def favour(process: Process) -> None:
    """Keeps other load on this host from swamping the injections, where there are autogroups."""
    if isinstance(process, HostProcess):
        with contextlib.suppress(OSError):
            Path(f"/proc/{process.pid}/autogroup").write_text("-20")


def lead_over_host(machine: Machine) -> int:
    """How far a machine's clock is ahead of ours; the quickest of a few readings counts."""
    leads = []
    for _ in range(5):
        process = machine.spawn(machine.program("inject"), "now")
        reading = process.wait_for(r"(\d+)\n", interval=0.0002)
        leads.append(int(reading[1]) - time.monotonic_ns())
        process.wait()
    return max(leads)


@dataclass
class Stage:
    """`local` runs the client and `remote` its peer; they may be one machine."""

    local: Machine
    remote: Machine
    wire: Optional[Wire] = None
    records: bool = False  # leaves a recording beside each JSON document
    title: str = "verdicts"
    _leads: dict[str, int] = field(default_factory=dict)

    @property
    def recording(self) -> Path:
        return self.local.directory / f"{self.title}.wlr"

    def machine(self, side: str) -> Machine:
        return self.local if side == "local" else self.remote

    def guest(self, side: str = "local") -> Guest:
        machine = self.machine(side)
        assert isinstance(machine, Guest), "this changes settings, so it needs a guest"
        return machine

    def loop_cpu(self, side: str) -> int:
        return OTHER_CPU if side == "remote" and self.remote is self.local else LOOP_CPU

    def prepare(self, title: str) -> None:
        """Names the files of the next measurement, and compares the clocks while all is idle."""
        self.title = title
        self._leads = {"host": 0}
        for machine in (self.local, self.remote):
            if machine.name not in self._leads:
                self._leads[machine.name] = lead_over_host(machine)

    def to_local_ns(self, machine_name: str) -> int:
        """What to add to an instant on that machine to get the local one."""
        return self._leads[self.local.name] - self._leads[machine_name]

    def clean_up(self) -> None:
        for machine in (self.local, self.remote):
            machine.clean_up()


@contextlib.contextmanager
def open_stage(place: str, folder: Path) -> Iterator[Stage]:
    if place == "host":
        host = Host(folder)
        yield Stage(host, host)
    elif place == PAIR:
        with contextlib.closing(Wire()) as wire:
            client, server = joined_guests(folder, wire.ends)
            with client, server:
                yield Stage(client, server, wire)
    else:
        with Guest(SPECS[place], folder) as guest:
            yield Stage(guest, guest)
