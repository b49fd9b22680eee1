"""Starts MPI jobs under `whylat trace --mpi`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from .machine import Argument, Document, Machine, Process, Result
from .verdicts import check_job

FAMILIES = ("openmpi", "mpich")
# Each rank gets a host name of its own, and so a collector of its own.
ON_OWN_NODES = ("unshare", "--uts", "sh", "-c",
                'hostname "node${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" && exec "$@"', "sh")

# A Lennard-Jones melt for LAMMPS.
MELT = """
lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
neigh_modify every 20 delay 0 check no
fix 1 all nve
thermo 100
thermo_modify flush yes
run {steps}
"""


@dataclass(frozen=True)
class Launcher:
    machine: Machine
    family: str = "openmpi"
    ranks: int = 2
    wrapper: Sequence[Argument] = ()

    def program(self, name: str = "job") -> Path:
        return self.machine.program(f"{self.family}/{name}")

    def argv(self) -> list[Argument]:
        if self.family == "mpich":
            return ["mpirun.mpich", "-n", self.ranks, "-bind-to", "hwthread", *self.wrapper]
        # Naming the transports spares a search for fabrics, which takes a second.
        return ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", self.ranks,
                "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--use-hwthread-cpus",
                "--bind-to", "hwthread:overload-allowed", *self.wrapper]

    def spawn(self, command: Sequence[Argument], *flags: Argument) -> Process:
        return self.machine.spawn(*self.argv(), self.machine.binary, "trace", "--mpi", *flags,
                                  "--", *command)

    def trace(self, command: Sequence[Argument], *flags: Argument) -> tuple[Document, Result]:
        path = self.machine.directory / "job.json"
        path.unlink(missing_ok=True)
        result = self.spawn(command, "--json", path, "--top", 100_000, *flags).wait(timeout=300)
        assert path.exists(), result.stderr
        document = json.loads(path.read_bytes())
        check_job(document)
        return document, result


def descendants(machine: Machine, pid: int, comm: str) -> list[int]:
    """Those of that name, oldest first."""
    found = []
    for line in machine.run("pgrep", "-l", "-P", pid, status=None).stdout.splitlines():
        child, name = line.split(maxsplit=1)
        found += [int(child)] if name == comm else descendants(machine, int(child), comm)
    return found
