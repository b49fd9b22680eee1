"""Our median against perftest's, on Soft-RoCE in one emulated guest."""

import re
import signal
from dataclasses import replace

from rig.guest import Guest
from rig.machine import Process
from rig.specs import SPECS

from .harness import Bench, Figure

OPERATIONS = ("write", "send", "read", "atomic")
# About a second's worth on each kernel.
ITERATIONS = {"6.1": (8000, 8000, 6000, 10000), "6.12": (2000, 2000, 4000, 4000)}
ROUNDS = 12
TURN_MS = 10
CLIENT_CPU, SERVER_CPU = 1, 0
# A cycle is then an instruction, whatever the host does.
COUNTING = "-accel tcg,thread=single -icount shift=0,sleep=off"

Team = list[Process]  # the one that prints the table comes first


def typical_cycles(team: Team) -> float:
    """Not microseconds, because being stopped upsets perftest's calibration."""
    table, *_ = [process.wait().stdout for process in team]
    row = re.search(r"#bytes.*\n(.*)", table)
    assert row, table
    return float(row[1].split()[4])


def start_whylat(guest: Guest, operation: str, iterations: int) -> Team:
    """Without inline data, which perftest does not use on a device that it does not know."""
    run = guest.spawn(guest.binary, "run", "--no-trace", "--format", "perftest", "--op", operation,
                      "--cpu", CLIENT_CPU, "--peer-cpu", SERVER_CPU, "-n", iterations, "-I", 0,
                      "-C")
    run.wait_for("measuring", interval=0.002)
    return [run]


def start_perftest(guest: Guest, operation: str, iterations: int) -> Team:
    command = (f"ib_{operation}_lat", "-F", "-C", "-n", iterations)
    server = guest.spawn("taskset", "-c", SERVER_CPU, *command)
    guest.wait_for_listener(18515)
    client = guest.spawn("taskset", "-c", CLIENT_CPU, "stdbuf", "-oL", *command, guest.address)
    client.wait_for("#bytes", interval=0.002)
    return [client, server]


def race(guest: Guest, operation: str, iterations: int, whylat_first: bool) -> list[float]:
    """Both tools at once, in short turns, so that they meet the host at the same speeds."""
    order = 1 if whylat_first else -1
    teams = []
    for start in (start_whylat, start_perftest)[::order]:
        teams.append(start(guest, operation, iterations))
        for process in teams[-1]:
            process.signal(signal.SIGSTOP, group=True)
    first, second = ([process.pid for process in team] for team in teams)
    guest.run("chrt", "--fifo", 1, guest.program("take_turns"), TURN_MS, *first, "--", *second)
    return [typical_cycles(team) for team in teams[::order]]


def compare_times(bench: Bench, kernel: str) -> None:
    rows = []
    with Guest(SPECS[kernel], bench.host.directory) as guest:
        megahertz = float(guest.read("/proc/cpuinfo").partition("cpu MHz")[2].split()[1])
        for operation, iterations in zip(OPERATIONS, ITERATIONS[kernel]):
            rounds = [race(guest, operation, iterations, turn % 2 == 0)
                      for turn in range(bench.rounds or ROUNDS)]
            ours, theirs = (Figure([cycles / megahertz for cycles in one]) for one in zip(*rounds))
            rows.append((operation, ours, theirs, ours / theirs))
            bench.at_most(f"{operation} median on {kernel}, whylat / perftest", ours / theirs, 1)
    bench.table([f"t_typical on {kernel}, us", "whylat", "perftest", "ratio"], rows)


def count_instructions(bench: Bench) -> None:
    """On 6.1 one CPU does all the work of a read or an atomic, so the emulator can count it."""
    with Guest(replace(SPECS["6.1"], qemu_arguments=COUNTING), bench.host.directory) as guest:
        rows = [(operation, typical_cycles(start_whylat(guest, operation, 200)),
                 typical_cycles(start_perftest(guest, operation, 200)))
                for operation in ("read", "atomic")]
    bench.table(["instructions in an iteration on 6.1", "whylat", "perftest"], rows)


def run(bench: Bench) -> None:
    for kernel in ITERATIONS:
        compare_times(bench, kernel)
    count_instructions(bench)
