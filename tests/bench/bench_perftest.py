"""Our median against perftest's, on Soft-RoCE in one emulated guest."""

import re
import signal
from dataclasses import replace

from rig.guest import Guest
from rig.machine import Process
from rig.specs import SPECS

from .harness import Bench, Figure

KERNEL = "6.1"
ITERATIONS = {"write": 8000, "send": 8000, "read": 6000, "atomic": 10000}
ROUNDS = 15
TURN_MS = 10
CLIENT_CPU, SERVER_CPU = 1, 0
# The clock then advances a nanosecond for each instruction, whatever the host does.
COUNTING = "-accel tcg,thread=single -icount shift=0,sleep=off"

Team = list[Process]  # the one that prints the table comes first


def typical_us(team: Team) -> float:
    table, *_ = [process.wait().stdout for process in team]
    row = re.search(r"#bytes.*\n(.*)", table)
    assert row, table
    return float(row[1].split()[4])


def start_whylat(guest: Guest, operation: str, iterations: int) -> Team:
    """Without inline data, which perftest does not use on a device that it does not know."""
    run = guest.spawn(guest.binary, "run", "--no-trace", "--format", "perftest", "--op", operation,
                      "--cpu", CLIENT_CPU, "--peer-cpu", SERVER_CPU, "-n", iterations, "-I", 0)
    run.wait_for("measuring", interval=0.002)
    return [run]


def start_perftest(guest: Guest, operation: str, iterations: int) -> Team:
    command = (f"ib_{operation}_lat", "-F", "-n", iterations)
    server = guest.spawn("taskset", "-c", SERVER_CPU, *command)
    guest.wait_for_listener(18515)
    client = guest.spawn("taskset", "-c", CLIENT_CPU, "stdbuf", "-oL", *command, guest.address)
    client.wait_for("#bytes", interval=0.002)
    return [client, server]


def race(guest: Guest, operation: str, whylat_first: bool) -> list[float]:
    """Both tools at once, in short turns, so that they meet the host at the same speeds."""
    order = 1 if whylat_first else -1
    teams = []
    for start in (start_whylat, start_perftest)[::order]:
        teams.append(start(guest, operation, ITERATIONS[operation]))
        for process in teams[-1]:
            process.signal(signal.SIGSTOP, group=True)
    first, second = ([process.pid for process in team] for team in teams)
    guest.run("chrt", "--fifo", 1, guest.program("take_turns"), TURN_MS, *first, "--", *second)
    return [typical_us(team) for team in teams[::order]]


def count_instructions(bench: Bench) -> None:
    """One CPU does all the work of a read or an atomic, so the emulator can count it."""
    with Guest(replace(SPECS[KERNEL], qemu_arguments=COUNTING), bench.host.directory) as guest:
        rows = [(operation, round(1000 * typical_us(start_whylat(guest, operation, 200))),
                 round(1000 * typical_us(start_perftest(guest, operation, 200))))
                for operation in ("read", "atomic")]
    bench.table(["instructions in an iteration", "whylat", "perftest"], rows)


def run(bench: Bench) -> None:
    rows = []
    with Guest(SPECS[KERNEL], bench.host.directory) as guest:
        for operation in ITERATIONS:
            turns = range(bench.rounds or ROUNDS)
            ours, theirs = map(Figure, zip(*(race(guest, operation, turn % 2 == 0)
                                             for turn in turns)))
            rows.append((operation, ours, theirs, ours / theirs))
            bench.at_most(f"{operation} median, whylat / perftest", ours / theirs, 1)
    bench.table(["t_typical, us", "whylat", "perftest", "ratio"], rows)
    count_instructions(bench)
