"""The ways to disturb a loop. Each gives the true windows on the local clock, and the verdicts."""

import signal
import time
from dataclasses import dataclass
from typing import Callable, Optional, Protocol, Union

from rig.machine import Argument, Document, Process, wait_until

from .loops import Attached, Measurement, Run, Trace
from .servers import Server
from .stage import LOOP_CPU, MS, OTHER_CPU, Stage, Window, favour, parse_windows

Outcome = tuple[list[Window], Document]
Setup = Callable[[Measurement], None]
CGROUP = "/sys/fs/cgroup/with-a-name-as-long-as-that-of-a-pod-limited"


class Injection(Protocol):
    @property
    def loop(self) -> Union[Run, Trace, Attached]: ...

    def __call__(self, stage: Stage, count: int, period_ns: int) -> Outcome: ...


class Injector:
    """A kind and its settings for inject/main.c, aimed at one side's loop.

    It runs on that loop's CPU, or with `beside` on the other CPU of the same machine.
    """

    def __init__(self, kind: str, side: str = "local", beside: bool = False,
                 **settings: Argument) -> None:
        self.kind, self.side, self.beside, self.settings = kind, side, beside, settings

    def start(self, measurement: Measurement, count: int, period_ns: int) -> Process:
        stage = measurement.stage
        machine = stage.machine(self.side)
        victim_cpu = stage.loop_cpu(self.side)
        settings: dict[str, Argument] = {
            "cpu": LOOP_CPU + OTHER_CPU - victim_cpu if self.beside else victim_cpu,
            "victim_cpu": victim_cpu, "count": count, "period": period_ns,
            "shift": stage.to_local_ns(machine.name), **self.settings}
        if self.kind in ("stop", "migration", "interrupts-off"):
            settings["victim"] = measurement.loop_thread(self.side)
        process = machine.spawn(machine.program("inject"), self.kind,
                                *(f"{key}={value}" for key, value in settings.items()))
        favour(process)
        return process


@dataclass(frozen=True)
class Injected:
    """The windows are those of `injector`; a companion strikes in step with it."""

    loop: Union[Run, Trace]
    injector: Injector
    companion: Optional[Injector] = None
    setup: Optional[Setup] = None

    def __call__(self, stage: Stage, count: int, period_ns: int) -> Outcome:
        measurement = self.loop.start(stage)
        if self.setup:
            self.setup(measurement)
        if self.companion:
            self.companion.start(measurement, 0, period_ns).wait_for("ready")
        injector = self.injector.start(measurement, count, period_ns)
        windows = parse_windows(injector.wait(timeout=30 + 3 * count * period_ns / 1e9).stdout)
        shift = stage.to_local_ns(stage.machine(self.injector.side).name)
        return [window.shifted(shift) for window in windows], measurement.finish()


@dataclass(frozen=True)
class Troubled:
    """The marked program gets into trouble by itself."""

    loop: Trace
    trouble: str
    size: int

    def __call__(self, stage: Stage, count: int, period_ns: int) -> Outcome:
        measurement = self.loop.start(stage, self.trouble, count, period_ns, self.size)
        document = measurement.finish(interrupt=False)
        return parse_windows(measurement.process.stdout + measurement.process.stderr), document


@dataclass(frozen=True)
class Requested:
    """A client asks a server for a slow request now and then."""

    server: Server
    loop: Attached = Attached()

    def __call__(self, stage: Stage, count: int, period_ns: int) -> Outcome:
        windows = []
        with self.server(stage.local) as served:
            def stay_calm(ns: int) -> None:
                for _ in range(ns // MS):
                    served.calm()
                    time.sleep(0.0007)

            measurement = self.loop.start(stage, served.pid, served.calm)
            stay_calm(300 * MS)
            for _ in range(count):
                served.before_slow()
                start = time.monotonic_ns()
                served.slow()
                windows.append(Window(start, time.monotonic_ns()))
                stay_calm(period_ns)
            return windows, measurement.finish()


@dataclass(frozen=True)
class Chained:
    """tests/programs/wait_chain.c"""

    link: str
    depth: int
    trouble: str
    loop: Attached = Attached(3 * MS)

    def __call__(self, stage: Stage, count: int, period_ns: int) -> Outcome:
        program = stage.local.spawn(stage.local.program("wait_chain"), self.link, self.depth,
                                    self.trouble, count)
        client = int(program.wait_for(r"client (\d+)\n")[1])
        measurement = self.loop.start(stage, client)
        stage.local.run("kill", "-USR1", client)
        windows = parse_windows(program.wait(timeout=60 + count).stdout)
        return windows, measurement.finish(interrupt=False)


@dataclass(frozen=True)
class FromOutside:
    """The host does something to the guests, and `strike` returns when on its own clock."""

    loop: Union[Run, Trace]
    strike: Callable[[Stage], tuple[int, int]]
    companion: Optional[Injector] = None  # strikes all the time, five times as often

    def __call__(self, stage: Stage, count: int, period_ns: int) -> Outcome:
        measurement = self.loop.start(stage)
        if self.companion:
            self.companion.start(measurement, 0, period_ns // 5).wait_for("ready")
        windows = []
        time.sleep(period_ns / 1e9)
        for _ in range(count):
            time.sleep(period_ns / 2e9)
            windows.append(Window(*self.strike(stage)).shifted(stage.to_local_ns("host")))
        time.sleep(period_ns / 2e9)
        return windows, measurement.finish()


def pause_guest(side: str, length_ns: int) -> Callable[[Stage], tuple[int, int]]:
    def strike(stage: Stage) -> tuple[int, int]:
        qemu = stage.guest(side).qemu
        qemu.signal(signal.SIGSTOP)
        start = time.monotonic_ns()
        time.sleep(length_ns / 1e9)
        end = time.monotonic_ns()
        qemu.signal(signal.SIGCONT)
        return start, end

    return strike


def disturb_wire(delay_ns: Optional[int]) -> Callable[[Stage], tuple[int, int]]:
    def strike(stage: Stage) -> tuple[int, int]:
        assert stage.wire
        return stage.wire.disturb(delay_ns)

    return strike


@dataclass(frozen=True)
class LateReceives:
    loop: Run
    length_ns: int

    def __call__(self, stage: Stage, count: int, period_ns: int) -> Outcome:
        log = stage.remote.directory / "late-receives"
        log.write_text("")
        measurement = self.loop.start(stage, {
            "LD_PRELOAD": stage.remote.program("liblate_receive.so"), "LATE_LOG": log,
            "LATE_PERIOD_NS": period_ns // 2, "LATE_LENGTH_NS": self.length_ns})
        first = len(parse_windows(log.read_text())) + 1  # The earlier ones hit the warm-up.
        wait_until(lambda: len(parse_windows(log.read_text())) > first + count, "late receives",
                   timeout=60 + 2 * count, interval=0.5)
        shift = stage.to_local_ns(stage.remote.name)
        windows = parse_windows(log.read_text())[first:first + count]
        return [window.shifted(shift) for window in windows], measurement.finish()


def join_cgroup(measurement: Measurement) -> None:
    """Moves the loop's thread alone, so that the collector is not held up with it."""
    guest = measurement.stage.guest()
    guest.sh(f"""echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
        mkdir {CGROUP}
        echo threaded >{CGROUP}/cgroup.type
        echo {measurement.loop_thread("local")} >{CGROUP}/cgroup.threads""")
    guest.defer(f"rmdir {CGROUP}")


def limit_by_quota(measurement: Measurement) -> None:
    guest = measurement.stage.guest()
    # In a group of its own the witness would get half of the CPU, whatever its policy.
    autogroups = "/proc/sys/kernel/sched_autogroup_enabled"
    if guest.sh(f"test -e {autogroups}", status=None).returncode == 0:  # not with PREEMPT_RT
        guest.override(autogroups, 0)
    join_cgroup(measurement)
    guest.write(f"{CGROUP}/cpu.max", "70000 100000")


def limit_real_time(measurement: Measurement) -> None:
    guest = measurement.stage.guest()
    guest.override("/proc/sys/kernel/sched_rt_runtime_us", 70 * MS // 1000)
    guest.override("/proc/sys/kernel/sched_rt_period_us", 100 * MS // 1000)
    guest.run("chrt", "--fifo", "--pid", 1, measurement.loop_thread("local"))


def steer_serial_irq(measurement: Measurement) -> None:
    measurement.stage.guest().override("/proc/irq/4/smp_affinity_list", LOOP_CPU)


def confine_workqueues(cpu: int) -> Setup:
    def setup(measurement: Measurement) -> None:
        measurement.stage.guest().confine_workqueues(cpu)

    return setup
