"""What is injected where, and the verdict that it deserves."""

from dataclasses import dataclass
from typing import Optional

from rig.pool import PAIR

from . import servers
from .injections import (CGROUP, Chained, FromOutside, Injected, Injection, Injector, LateReceives,
                         Requested, Troubled, confine_workqueues, disturb_wire, join_cgroup,
                         limit_by_quota, limit_real_time, pause_guest, steer_serial_irq)
from .loops import Run, Trace
from .scoring import Expected, Score, find_spikes
from .stage import LOOP_CPU, MS, OTHER_CPU, US, Stage


@dataclass(frozen=True)
class Scenario:
    name: str
    place: str
    injection: Injection
    expected: Optional[Expected] = None
    decoy: Optional[Expected] = None
    timed: bool = True  # False where the window only encloses the cause
    decoy_share: float = 0.0  # of the excess that may go to `decoy`

    def _pace(self) -> tuple[int, int]:
        """The usual number of injections, and the time from one to the next."""
        if self.injection.loop.transport == "verbs":
            return 10, 450 * MS
        return (100, 21 * MS) if self.place == "host" else (20, 130 * MS)

    def play(self, stage: Stage, count: Optional[int] = None) -> Score:
        usual_count, period_ns = self._pace()
        count = count or usual_count
        stage.prepare(self.name)
        try:
            windows, document = self.injection(stage, count, period_ns)
        finally:
            stage.clean_up()
        assert len(windows) == count, f"{self.name} struck {len(windows)} times, not {count}"
        score = Score()
        for spike in find_spikes(windows, document):
            if self.expected:
                score.add_cause(spike, self.expected, self.timed)
            if self.decoy and not (self.decoy_share and spike.swamped):
                score.add_decoy(spike, self.decoy, self.decoy_share)
        return score


def hog(length_ns: int, side: str = "local", **settings: int) -> Injector:
    return Injector("hog", side, False, name="hog", length=length_ns, **settings)


def decoy_hog(length_ns: int, side: str = "local", beside: bool = False,
              delay: int = 0) -> Injector:
    return Injector("hog", side, beside, name="decoy", length=length_ns, delay=delay)


def by_hog(side: str = "local") -> Expected:
    return Expected("preempt", "hog", side)


def by_timer(side: str = "local") -> Expected:
    return Expected("timer", "timerfd_tmrproc", side)


DECOY = Expected(name="decoy|timerfd_tmrproc", side=".*", source="(decoy)?")
FRESH_PAGES = Expected("fault", ".*fresh-pages.*")
NET_RX = Expected("softirq", "NET_RX")

SPIN, SHM, MARKED = Run("spin", 20 * US), Run("shm", 50 * US), Trace(100 * US)
WAKE_UPS = Run("timer", 100 * US, ("--interval", "970us"))
HERD = 4_000  # epoll watches that keep a timer's callback busy for some hundred microseconds

NATIVE = [
    Scenario("fifo-task", "host", Injected(SPIN, hog(1 * MS)), by_hog()),
    Scenario("ordinary-task", "host", Injected(SPIN, hog(500 * US, priority=0)), by_hog()),
    Scenario("short-fifo-task", "host", Injected(SHM, hog(200 * US)), by_hog()),
    Scenario("fifo-task-on-peer", "host", Injected(SHM, hog(1 * MS, "remote")), by_hog("remote")),
    Scenario("tcp-fifo-task", "host", Injected(Run("tcp", 400 * US), hog(2 * MS)), by_hog()),
    Scenario("udp-fifo-task-on-peer", "host", Injected(Run("udp", 400 * US), hog(2 * MS, "remote")),
             by_hog("remote")),
    Scenario("polled-tcp-sigstop-on-peer", "host",
             Injected(Run("tcp", 400 * US, ("--busy-poll",)),
                      Injector("stop", "remote", length=2 * MS)),
             Expected("stopped", side="remote", source="injector.*")),
    Scenario("wake-up-fifo-task", "host",
             Injected(Run("timer", 400 * US, ("--interval", "100us")), hog(2 * MS)), by_hog()),
    Scenario("wake-up-interrupts-off", "host",
             Injected(WAKE_UPS, Injector("interrupts-off", size=4 * HERD)),
             Expected("preempt", "injector", detail="eventfd_write with interrupts off"),
             timed=False),
    Scenario("wake-up-timer", "host", Injected(WAKE_UPS, Injector("timer", size=4 * HERD)),
             by_timer(), timed=False),
    Scenario("sigstop", "host", Injected(SPIN, Injector("stop", length=2 * MS)),
             Expected("stopped", source="injector.*")),
    Scenario("sigstop-on-peer", "host", Injected(SHM, Injector("stop", "remote", length=2 * MS)),
             Expected("stopped", side="remote", source="injector.*")),
    Scenario("timer", "host", Injected(SPIN, Injector("timer", size=HERD)), by_timer()),
    Scenario("timer-on-peer", "host", Injected(SHM, Injector("timer", "remote", size=HERD)),
             by_timer("remote")),
    Scenario("softirq", "host", Injected(SPIN, Injector("softirq", beside=True, size=3000)),
             NET_RX),
    Scenario("function-call-ipi", "host", Injected(SPIN, Injector("ipi", beside=True, size=1000)),
             Expected("ipi", source="injector.*"), timed=False),
    Scenario("tlb-shootdowns", "host", Troubled(MARKED, "tlb", 2 * MS),
             Expected("ipi", "TLB shootdown", source="helper.*"), timed=False),
    Scenario("page-faults", "host", Troubled(MARKED, "fault", 1 << 20), FRESH_PAGES),
    Scenario("syscall", "host", Troubled(MARKED, "getrandom", 1 << 19),
             Expected("syscall", "getrandom")),
    Scenario("sleep", "host", Troubled(MARKED, "sleep", 2 * MS),
             Expected("blocked", "clock_nanosleep")),
    Scenario("futex", "host", Troubled(MARKED, "futex", 2 * MS),
             Expected("blocked", "futex", source="helper.*")),
    Scenario("nested-faults-in-read", "host", Troubled(MARKED, "fault-in-read", 1 << 20),
             FRESH_PAGES, timed=False),
    Scenario("nested-task-in-syscall", "host", Troubled(MARKED, "hog-in-syscall", 1 * MS),
             Expected("preempt", "helper")),
    Scenario("nested-softirq-in-task", "host", Injected(SHM, Injector("softirq", size=3000)),
             NET_RX),
    Scenario("simultaneous-tasks", "host",
             Injected(SHM, hog(3 * MS, delay=400 * US),
                      Injector("hog", "remote", name="brief", priority=0, length=600 * US)),
             by_hog()),
    Scenario("simultaneous-timer-and-task", "host",
             Injected(SHM, hog(4 * MS, "remote", delay=200 * US), Injector("timer", size=HERD)),
             by_hog("remote"), timed=False),
    Scenario("decoy-other-cpu", "host", Injected(SPIN, decoy_hog(5 * MS, beside=True)),
             decoy=DECOY),
    Scenario("decoy-early-interrupt", "host",
             Injected(SHM, hog(4 * MS, "remote"), Injector("timer", name="decoy", size=HERD,
                                                           delay=1 * MS)),
             by_hog("remote"), DECOY),
    Scenario("own-code", "host", Troubled(MARKED, "compute", 5 * MS), Expected("code", "compute")),
    Scenario("own-code-200us", "host", Troubled(MARKED, "compute", 200 * US),
             Expected("code", "compute")),
    Scenario("decoy-own-code", "host", Troubled(MARKED, "compute", 5 * MS),
             decoy=Expected(kind="(?!preempt|code).*"), decoy_share=0.5),
]


def served(name: str, server: servers.Server, expected: Expected) -> Scenario:
    return Scenario(name, "host", Requested(server), expected, timed=False)


def in_code(functions: str) -> Expected:
    return Expected("code", functions)


KEYS = in_code("keysCommand|dictNext|stringmatchlen|keyIsExpired")
ROW_UPDATE = "update accounts set balance = 1"

SERVERS = [
    served("redis-keys", servers.redis("KEYS none*", 30_000), KEYS),
    served("redis-keys-300us", servers.redis("KEYS none*", 5_000), KEYS),
    served("redis-sleep", servers.redis("DEBUG SLEEP 0.003"),
           Expected("blocked", "clock_nanosleep")),
    served("postgres-function", servers.postgresql("select factorial(1500) > 0"),
           in_code("numeric_fac")),
    served("postgres-row-lock",
           servers.postgresql(ROW_UPDATE, f"{ROW_UPDATE}; select pg_sleep(0.03)"),
           Expected("blocked", "epoll_wait", root="(postgres > blocked epoll_wait a timer)?")),
    served("postgres-behind-a-writer", servers.postgresql_beside_a_writer,
           Expected("blocked", "fdatasync", root="(.* > )?disk .* backupd")),
    served("nginx-gzip", servers.nginx, in_code("deflate")),
    served("jvm-collection", servers.jvm("collect"),
           Expected("blocked", root=".*code garbage collection JVM")),
    served("jvm-sleep", servers.jvm("sleep"), Expected("blocked", "futex", source="a timer")),
    served("go-function", servers.go("rebuild"), in_code("main.rebuildIndex")),
    served("go-collection", servers.go("collect"), in_code("garbage collection")),
    served("python-collection", servers.python("collect"), in_code("garbage collection")),
    served("python-sleep", servers.python("sleep"), Expected("blocked", "clock_nanosleep")),
]

ROOTS = {"sleep": "blocked clock_nanosleep a timer", "compute": "code rebuild_table",
         "preempt": "preempt hog", "fsync": "(.* > )?disk .*"}


def chained(link: str, depth: int, trouble: str, place: str = "host") -> Scenario:
    threads = ["holder"] if link == "mutex" else [f"server{n}" for n in range(1, depth + 1)]
    return Scenario(f"chain-{link}-{depth}-{trouble}" + ("" if place == "host" else f"-{place}"),
                    place, Chained(link, depth, trouble),
                    Expected("blocked", root=" > ".join([*threads, ROOTS[trouble]])),
                    Expected(root=".*decoy.*"), timed=False)


LINKS = ("futex", "pipe", "unix", "tcp")
CHAINS = [chained(link, depth, trouble) for row, link in enumerate(LINKS)
          for column, trouble in enumerate(ROOTS) for depth in [(row + column) % 4 + 1]]
CHAINS += [chained("mutex", 4, trouble) for trouble in ROOTS] + [chained("pipe", 8, "preempt")]

EMULATED_SPIN = Run("spin", 200 * US)
WITNESS = Injector("witness", name="witness", priority=0, length=10 * MS)
BACKTRACE = Injector("slow-print", beside=True, path="/proc/sysrq-trigger", text="l",
                     length=20 * MS)
STAT_REFRESH = Injector("slow-write", beside=True, path="/proc/sys/vm/stat_refresh", text="1",
                        tracepoint="workqueue_execute_start", length=20 * MS)
MIGRATION = Injector("migration", beside=True, tracepoint="sched_switch", length=20 * MS)

ONE_GUEST = [
    Scenario("device-irq", "6.12",
             Injected(EMULATED_SPIN, Injector("serial", beside=True, path="/dev/ttyS0", size=3000),
                      setup=steer_serial_irq), Expected("irq", "ttyS0")),
    Scenario("nmi", "6.12", Injected(EMULATED_SPIN, BACKTRACE),
             Expected("nmi", "nmi_cpu_backtrace_handler")),
    Scenario("kworker", "6.12", Injected(EMULATED_SPIN, STAT_REFRESH),
             Expected("preempt", "kworker/1:.*", detail="refresh_vm_stats")),
    Scenario("migration", "6.12", Injected(Trace(5 * MS), MIGRATION),
             Expected("preempt", "migration.*")),
    Scenario("cgroup-quota", "6.12", Injected(EMULATED_SPIN, WITNESS, setup=limit_by_quota),
             Expected("throttled", ".*limited")),
    Scenario("cgroup-freezer", "6.12",
             Injected(EMULATED_SPIN, Injector("freeze", path=f"{CGROUP}/cgroup.freeze",
                                              length=20 * MS), setup=join_cgroup),
             Expected("stopped")),
    Scenario("hypervisor-stall", "6.12", FromOutside(EMULATED_SPIN, pause_guest("local", 20 * MS)),
             Expected("stall")),
    Scenario("stall-in-a-span", "6.12", FromOutside(Trace(5 * MS), pause_guest("local", 50 * MS)),
             Expected("stall")),
    # The late interrupt runs this timer too, and it takes longer than the tick.
    Scenario("stall-beside-a-timer", "6.12",
             FromOutside(Trace(5 * MS), pause_guest("local", 50 * MS),
                         Injector("timer", size=HERD // 5)), Expected("stall")),
    Scenario("real-time-throttling", "6.1",
             Injected(EMULATED_SPIN, WITNESS, setup=limit_real_time),
             Expected("throttled", "real-time throttling")),
]

TUNED = [
    Scenario("tuned-fifo-task", "tuned", Injected(EMULATED_SPIN, hog(20 * MS)), by_hog()),
    Scenario("tuned-kworker", "tuned", Injected(EMULATED_SPIN, STAT_REFRESH),
             Expected("preempt", "kworker/1:.*", detail="refresh_vm_stats")),
    Scenario("tuned-futex", "tuned", Troubled(Trace(5 * MS), "futex", 40 * MS),
             Expected("blocked", "futex", source="helper.*")),
    Scenario("tuned-own-code", "tuned", Troubled(Trace(5 * MS), "compute", 40 * MS),
             Expected("code", "compute")),
    Scenario("tuned-decoy-other-cpu", "tuned",
             Injected(EMULATED_SPIN, decoy_hog(20 * MS, beside=True)), decoy=DECOY),
]

# Four emulated CPUs on two real ones can take 20 ms for an ordinary round trip.
LONG = 200 * MS
SLOW_SEND = Injector("slow-send", beside=True, path="eth0", length=LONG)


def verbs(operation: str, *flags: str) -> Run:
    """The queue pair's timeout of 268 ms outlasts every injection but a loss."""
    return Run("verbs", LONG // 2, ("--op", operation, "-u", 16, *flags))


LOOPBACK = [
    Scenario(f"loopback-fifo-task-{kernel}", kernel, Injected(verbs("write"), hog(LONG)), by_hog())
    for kernel in ("5.10", "6.1", "6.12")]

TWO_GUESTS = [
    Scenario("verbs-fifo-task", PAIR, Injected(verbs("write"), hog(LONG)), by_hog()),
    Scenario("verbs-fifo-task-on-peer", PAIR, Injected(verbs("send"), hog(LONG, "remote")),
             by_hog("remote")),
    Scenario("verbs-atomic-fifo-task", PAIR, Injected(verbs("atomic"), hog(LONG)), by_hog()),
    Scenario("verbs-sigstop-on-peer", PAIR,
             Injected(verbs("write"), Injector("stop", "remote", length=LONG)),
             Expected("stopped", side="remote", source="injector.*")),
    Scenario("verbs-stall-on-peer", PAIR, FromOutside(verbs("write"), pause_guest("remote", LONG)),
             Expected("stall", side="remote")),
    Scenario("verbs-slow-transport", PAIR,
             Injected(verbs("write"), SLOW_SEND, setup=confine_workqueues(LOOP_CPU)),
             Expected("transport")),
    # whylat traces only the loop's CPU. Seen from there, a software device elsewhere is a NIC.
    Scenario("verbs-slow-device", PAIR,
             Injected(verbs("write"), SLOW_SEND, setup=confine_workqueues(OTHER_CPU)),
             Expected("fabric", "software device.*")),
    Scenario("verbs-packet-loss", PAIR, FromOutside(verbs("write"), disturb_wire(None)),
             Expected("fabric", "retransmission")),
    Scenario("verbs-wire-delay", PAIR, FromOutside(verbs("write"), disturb_wire(LONG)),
             Expected("fabric", ".*wire", detail="on the way out")),
    Scenario("verbs-wire-delay-with-events", PAIR,
             FromOutside(verbs("send", "-e"), disturb_wire(LONG)),
             Expected("fabric", ".*wire", detail="on the way out")),
    Scenario("verbs-wire-delay-of-a-read", PAIR, FromOutside(verbs("read"), disturb_wire(LONG)),
             Expected("fabric", ".*wire")),
    Scenario("verbs-late-receives", PAIR, LateReceives(verbs("send"), LONG),
             Expected("fabric", ".*RNR.*")),
    Scenario("verbs-decoy-early-task", PAIR,
             Injected(verbs("write"), hog(LONG, "remote"), decoy_hog(50 * MS, delay=80 * MS)),
             by_hog("remote"), DECOY),
    Scenario("verbs-decoy-passive-peer", PAIR, Injected(verbs("read"), decoy_hog(LONG, "remote")),
             decoy=DECOY),
]

SCENARIOS = {scenario.name: scenario for scenario in (
    NATIVE + SERVERS + CHAINS + ONE_GUEST + TUNED + LOOPBACK + TWO_GUESTS)}

RIGHT_TARGETS = {"jobs": 0.95, "native": 0.99, "servers": 0.95, "chains": 0.95, "guests": 0.95}
# The least share of right verdicts that any one scenario of the group must reach.
WEAKEST_SCENARIOS = {"native": 0.9, "servers": 0.75, "chains": 0.95, "guests": 0.75}
DECOY_TARGET = 0.01
TIME_ERROR_TARGET = 0.10


def group_of(scenario: Scenario) -> str:
    """Each group has a target of its own."""
    if scenario.place != "host":
        return "guests"
    return "servers" if scenario in SERVERS else "chains" if scenario in CHAINS else "native"
