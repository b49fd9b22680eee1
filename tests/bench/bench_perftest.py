"""Our median against perftest's, on Soft-RoCE in one emulated guest."""

import re
from functools import partial

from rig.guest import Guest
from rig.specs import SPECS

from .harness import VALUE, Bench

KERNEL = "6.1"
OPERATIONS = ("write", "send", "read", "atomic")
ITERATIONS = 1000
CLIENT_CPU, SERVER_CPU = 1, 0


def typical_us(table: str) -> float:
    row = re.search(r"#bytes.*\n(.*)", table)
    assert row, table
    return float(row[1].split()[4])


def whylat(guest: Guest, operation: str) -> float:
    """Without inline data, which perftest does not use on a device that it does not know."""
    return typical_us(guest.whylat("run", "--no-trace", "--format", "perftest", "--op", operation,
                                   "--cpu", CLIENT_CPU, "--peer-cpu", SERVER_CPU,
                                   "-n", ITERATIONS, "-I", 0).stdout)


def perftest(guest: Guest, operation: str) -> float:
    command = (f"ib_{operation}_lat", "-F", "-n", ITERATIONS)
    server = guest.spawn("taskset", "-c", SERVER_CPU, *command)
    guest.wait_for_listener(18515)
    table = guest.run("taskset", "-c", CLIENT_CPU, *command, guest.address).stdout
    server.wait()
    return typical_us(table)


def run(bench: Bench) -> None:
    rows = []
    with Guest(SPECS[KERNEL], bench.host.directory) as guest:
        for operation in OPERATIONS:
            figures = bench.compare({tool.__name__: partial(tool, guest, operation)
                                     for tool in (whylat, perftest)}, rounds=9)
            ours, theirs = figures["whylat"][VALUE], figures["perftest"][VALUE]
            rows.append((operation, ours, theirs, ours / theirs))
            bench.at_most(f"{operation} median, whylat / perftest", ours / theirs, 1)
    bench.table(["t_typical, us", "whylat", "perftest", "ratio"], rows)
