"""Racks with planted faults: does `whylat mesh` locate each, and nothing else?"""

import contextlib
import json
import signal
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

from rig.guest import Guest
from rig.host import Host
from rig.machine import Argument, Document, Machine, Process

from .clusters import guests_on_a_hub, slurm_cluster

TOKEN = {"WHYLAT_TOKEN": "rack"}
Suspect = tuple[str, ...]  # its kind, and its hosts


def address(number: int) -> str:
    return f"192.0.2.{number}"


@dataclass(frozen=True)
class Fault:
    name: str  # "slow link", "lossy link", "slow port", "noisy host" or "dead host"
    host: int
    other: int = 0

    @property
    def suspect(self) -> Suspect:
        kind = "unreachable" if self.name == "dead host" else self.name.split()[1]
        return (kind, *(address(number) for number in (self.host, self.other) if number))


SLOW_LINK, LOSSY_LINK = Fault("slow link", 1, 3), Fault("lossy link", 2, 4)
SLOW_PORT, NOISY_HOST, DEAD_HOST = (Fault("slow port", 2), Fault("noisy host", 4),
                                    Fault("dead host", 3))
RACKS: dict[str, Sequence[Fault]] = {
    "healthy": (), **{fault.name: (fault,) for fault in (SLOW_LINK, LOSSY_LINK, SLOW_PORT,
                                                         NOISY_HOST, DEAD_HOST)},
    "slow link and noisy host": (SLOW_LINK, NOISY_HOST),
    "lossy link and dead host": (LOSSY_LINK, DEAD_HOST)}


def suspects_of(document: Document) -> set[Suspect]:
    return {(suspect["kind"], *suspect["hosts"]) for suspect in document["suspects"]}


@contextlib.contextmanager
def stuttering(server: Process, stop_s: float) -> Iterator[None]:
    """Stops a server with its loops for about half of the time."""
    is_over = threading.Event()

    def stutter() -> None:
        while not is_over.wait(stop_s):
            server.signal(signal.SIGSTOP, group=True)
            time.sleep(stop_s)
            server.signal(signal.SIGCONT, group=True)

    thread = threading.Thread(target=stutter)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def start_switch(host: Host, count: int, faults: Sequence[Fault]) -> list[list[Argument]]:
    """Gives the start of a command line on each host of the rack."""
    rules = [f"{fault.host},{fault.other},{'0,2' if 'lossy' in fault.name else '2000,0'}"
             for fault in faults if "host" not in fault.name]
    switch = host.spawn(host.program("rack_switch"), count, *rules)
    switch.wait_for("ready")
    return [["nsenter", f"--net={path}"] for path in switch.stdout.split()[:count]]


def serve_on(machine: Machine, *inside: Argument) -> Process:
    server = machine.spawn(*inside, machine.binary, "serve", env=TOKEN)
    server.wait_for("listening")
    return server


def mesh_in_namespaces(host: Host, count: int, faults: Sequence[Fault], *flags: Argument,
                       status: int = 0) -> tuple[Document, Process]:
    """Over UDP. All hosts share this one's CPUs, so only one pair runs at a time."""
    hosts = start_switch(host, count, faults)
    dead = [fault.host for fault in faults if fault.name == "dead host"]
    servers = {number: serve_on(host, *inside) for number, inside in enumerate(hosts, start=1)
               if number not in dead}
    with contextlib.ExitStack() as stack:
        for fault in (fault for fault in faults if fault.name == "noisy host"):
            stack.enter_context(stuttering(servers[fault.host], 0.02))
        mesh = host.spawn(*hosts[0], host.binary, "mesh", f"192.0.2.[1-{count}]", "--transport",
                          "udp", "-D", "200ms", "--at-once", 1, "--json", "-", *flags, env=TOKEN)
        mesh.wait(timeout=900, status=status)
    return json.loads(mesh.stdout), mesh


def _disturb_guest(guests: list[Guest], fault: Fault) -> None:
    guest = guests[fault.host - 1]
    netem = "loss 10%" if "lossy" in fault.name else "delay 150ms"
    if fault.name == "noisy host":
        guest.spawn(guest.program("inject"), "hog", "name=hog", "cpu=0", "priority=50",
                    "count=100000", "length=300000000", "period=600000000")
    elif fault.name != "dead host":
        guest.defer("tc qdisc del dev eth0 root")
        guest.sh(f"""tc qdisc add dev eth0 root handle 1: prio
            tc qdisc add dev eth0 parent 1:3 netem {netem}
            tc filter add dev eth0 parent 1: protocol ip u32 match ip protocol 17 0xff \\
                match ip dst {address(fault.other) if fault.other else '0.0.0.0/0'} flowid 1:3""")


def mesh_in_guests(guests: list[Guest], faults: Sequence[Fault]) -> Document:
    """Over Soft-RoCE."""
    for number, guest in enumerate(guests, start=1):
        if Fault("dead host", number) not in faults:
            serve_on(guest)
    for fault in faults:
        _disturb_guest(guests, fault)
    try:
        return guests[0].whylat_json("mesh", f"192.0.2.[1-{len(guests)}]", "--op", "send", "-u", 17,
                                     "-D", 5, "--at-once", 1, "--timeout", 30, env=TOKEN,
                                     timeout=1800)
    finally:
        for guest in guests:
            guest.clean_up()


def _score(measure: Callable[[Sequence[Fault]], Document]) -> list[str]:
    missed = []
    print("\n| planted | located | other suspects | links cleared |\n|---|---|---|---|")
    for name, faults in RACKS.items():
        document = measure(faults)
        found, planted = suspects_of(document), {fault.suspect for fault in faults}
        print(f"| {name} | {len(found & planted)} of {len(planted)} | {len(found - planted)} | "
              f"{document['cleared_links']} |", flush=True)
        if found != planted:
            print(f"    {document['suspects']}", file=sys.stderr, flush=True)
            missed.append(f"rack, {name}")
    return missed


def sixteen_namespaces(folder: Path) -> list[str]:
    def measure(faults: Sequence[Fault]) -> Document:
        host = Host(folder)
        try:
            return mesh_in_namespaces(host, 16, faults)[0]
        finally:
            host.clean_up()
    return _score(measure)


def four_guests(folder: Path) -> list[str]:
    with guests_on_a_hub(folder, 4) as guests:
        return _score(lambda faults: mesh_in_guests(guests, faults))


def under_slurm(folder: Path) -> list[str]:
    """Three tasks on one node, which meet through Slurm's PMIx."""
    host = Host(folder)
    with slurm_cluster(host) as inside:
        document = host.run(*inside, "srun", "--mpi=pmix", "--overcommit", "-n", 3, host.binary,
                            "mesh", "--transport", "udp", "--json", "-", timeout=120).json()
    measured = [pair for pair in document["pairs"] if not pair["error"]]
    print(f"\nunder Slurm: {len(measured)} of 3 pairs, {len(document['suspects'])} suspects")
    return [] if len(measured) == 3 and not document["suspects"] else [f"Slurm: {document}"]
