"""MPI jobs as clusters run them: real programs, three hosts, and Slurm."""

import contextlib
import json
import re
import shutil
import socket
import threading
from pathlib import Path
from typing import Callable, Iterator, Sequence

from rig.guest import Guest
from rig.host import Host
from rig.jobs import MELT, Launcher
from rig.machine import Argument, Document, Machine, Process, wait_until
from rig.specs import SPECS
from rig.verdicts import check_job

from .jobs import score_windows, spike_of
from .scoring import Score
from .stage import MS, lead_over_host, parse_windows

HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost
NodeName=localhost CPUs=2
PartitionName=all Nodes=localhost Default=YES
AuthType=auth/munge
AuthInfo=socket={folder}/munge
ProctrackType=proctrack/linuxproc
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
ReturnToService=2
"""


def _document(machine: Machine) -> Document:
    document: Document = json.loads(machine.read("job.json"))
    check_job(document)
    return document


def _under_hog(host: Host, command: Sequence[Argument], count: int) -> Score:
    """Rank 1 is bound to CPU 1. A hog that costs the job nothing has hit it while it waited."""
    job = Launcher(host).spawn(command, "--json", "job.json", "--top", 100_000)
    wait_until(lambda: list(host.directory.glob("whylat-*.wlr")), "the job's collector")
    hog = host.run(host.program("inject"), "hog", "name=hog", "cpu=1", "priority=50",
                   f"count={count + 5}", f"length={20 * MS}", f"period={170 * MS}")
    job.wait(timeout=600)
    document = _document(host)
    windows = [window for window in parse_windows(hog.stdout)[5:]
               if spike_of(window, document, 1).excess_ns]
    return score_windows(windows, document, 1, "hog")


def lammps(folder: Path, count: int) -> Score:
    (folder / "in.melt").write_text(MELT.format(cells=12, steps=150 * (count + 10)))
    return _under_hog(Host(folder), ["lmp", "-in", "in.melt", "-log", "none"], count)


def hpcc(folder: Path, count: int) -> Score:
    settings = re.sub(r"(?m)^\d+( +Ps)", r"1\1", HPCC_INPUT.read_text())
    (folder / "hpccinf.txt").write_text(re.sub(r"(?m)^\d+( +Ns)", r"4000\1", settings))
    return _under_hog(Host(folder), ["hpcc"], count)


def _relay(source: socket.socket, others: list[socket.socket], lock: threading.Lock) -> None:
    with contextlib.suppress(OSError), source.makefile("rb") as stream:
        while prefix := stream.read(4):
            frame = prefix + stream.read(int.from_bytes(prefix, "big"))
            with lock:
                for other in others:
                    other.sendall(frame)


@contextlib.contextmanager
def guests_on_a_hub(folder: Path, count: int) -> Iterator[list[Guest]]:
    ends, ports = zip(*(socket.socketpair() for _ in range(count)))
    lock = threading.Lock()
    with contextlib.ExitStack() as stack:
        for port in ports:
            others = [other for other in ports if other is not port]
            threading.Thread(target=_relay, args=(port, others, lock), daemon=True).start()
        yield [stack.enter_context(Guest(SPECS["1cpu"], folder, f"node{number}", number, end))
               for number, end in enumerate(ends, start=1)]


def _start_on_guests(guests: list[Guest], command: Sequence[Argument]) -> Process:
    """MPICH's launcher prints what to start on each host."""
    first = guests[0]
    for guest in guests:
        guest.sh("".join(f"echo {other.address} {other.name} >>/etc/hosts;" for other in guests))
    job = first.spawn("mpiexec.hydra", "-launcher", "manual", "-hosts",
                      ",".join(guest.name for guest in guests), "-n", len(guests), first.binary,
                      "trace", "--mpi", "--json", "job.json", "--top", 100_000, "--threshold",
                      "20ms", "--", *command, env={"FI_PROVIDER": "tcp", "UCX_TLS": "tcp,self"})
    job.wait_for("HYDRA_LAUNCH_END")
    for guest, line in zip(guests, re.findall("^HYDRA_LAUNCH: (.*)", job.stdout, re.M)):
        guest.spawn(*line.split())
    return job


def three_guests(folder: Path, count: int) -> Score:
    """Over TCP. The guests' clocks are seconds apart, and the hog's windows are on its own."""
    score = Score()
    with guests_on_a_hub(folder, 3) as guests:
        lead_ns = lead_over_host(guests[0]) - lead_over_host(guests[2])
        for pattern, trouble in (("allreduce", "hog"), ("allreduce", "decoy"), ("halo", "sleep")):
            job = _start_on_guests(guests, [guests[0].program("mpich/job"), pattern, trouble, 2,
                                            count * 20, 20, 400_000, 1000])
            windows = parse_windows(job.wait(timeout=900).stdout)
            score += score_windows([window.shifted(lead_ns) for window in windows],
                                   _document(guests[0]), 2, trouble)
    return score


@contextlib.contextmanager
def slurm_cluster(host: Host) -> Iterator[list[Argument]]:
    """One node, in a network namespace of its own. Gives the start of a command line there."""
    folder = host.directory / "slurm"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
    keeper = host.spawn("unshare", "--net", "--uts", "sh", "-ec", f"""
        hostname localhost; ip link set lo up; ip address add 192.0.2.1/32 dev lo
        mungekey -k {folder}/key
        munged -Ff --key-file {folder}/key -S {folder}/munge --pid-file {folder}/munge.pid \\
            --seed-file {folder}/seed &
        until munge -n -S {folder}/munge; do sleep 0.1; done
        slurmctld -D & slurmd -D & echo started; wait""", env={"SLURM_CONF": folder / "slurm.conf"})
    keeper.wait_for("started")
    inside: list[Argument] = ["nsenter", "--net", "--uts", "-t", keeper.pid, "env",
                              f"SLURM_CONF={folder}/slurm.conf"]
    try:
        wait_until(lambda: "idle" in host.run(*inside, "sinfo", status=None).stdout, "Slurm's node")
        yield inside
    finally:
        host.clean_up()


def slurm(folder: Path, count: int) -> Score:
    host = Host(folder)
    with slurm_cluster(host) as inside:
        result = host.run(*inside, "srun", "--mpi=pmix", "-n", 2, host.binary, "trace", "--mpi",
                          "--json", "job.json", "--top", 100_000, "--", host.program("openmpi/job"),
                          "allreduce", "compute", 1, count * 100, 100, 10_000, 100, timeout=300)
    return score_windows(parse_windows(result.stdout), _document(host), 1, "compute")


CLUSTERS: dict[str, Callable[[Path, int], Score]] = {
    "cluster-lammps": lammps, "cluster-hpcc": hpcc, "cluster-guests": three_guests,
    "cluster-slurm": slurm}
