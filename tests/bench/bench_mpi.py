"""What `trace --mpi` costs a call and LAMMPS, and what joining a large, simulated job takes."""

import re
import time
from typing import Mapping

from rig.jobs import FAMILIES, MELT, Launcher

from .harness import VALUE, Bench


def _calls(bench: Bench) -> None:
    for family in FAMILIES:
        # Alone, a rank waits for nobody, so all that is added is whylat's.
        launcher = Launcher(bench.host, family, ranks=1)
        job = [launcher.program(), "allreduce", "none", 0, 3_000_000, 1000, 0, 0]

        def step_ns(*tracer: object) -> float:
            output = bench.host.run(*launcher.argv(), *map(str, (*tracer, *job))).stdout
            return float(re.findall(r"^step ([\d.]+) ns", output, re.M)[0])

        figures = bench.compare({
            "alone": step_ns,
            "traced": lambda: step_ns(bench.host.binary, "trace", "--mpi", "--")})
        bench.figure_table(f"MPI_Allreduce under {family}, ns", figures)
        bench.at_most(f"added to a call under {family}, ns",
                      figures["traced"][VALUE] - figures["alone"][VALUE], 100)


def _lammps(bench: Bench) -> None:
    (bench.host.directory / "in.melt").write_text(MELT.format(cells=16, steps=600))
    for ranks in (1, 2):
        launcher = Launcher(bench.host, ranks=ranks)

        def loop_s(*tracer: object) -> float:
            output = bench.host.run(*launcher.argv(), *map(str, tracer), "lmp", "-in", "in.melt",
                                    "-log", "none").stdout
            return float(re.findall(r"^Loop time of ([\d.]+)", output, re.M)[0])

        figures = bench.compare({
            "alone": loop_s,
            "traced": lambda: loop_s(bench.host.binary, "trace", "--mpi", "--")}, rounds=15)
        bench.figure_table(f"LAMMPS on {ranks} rank(s), s", figures)
        bench.at_most(f"LAMMPS on {ranks} rank(s), traced / alone",
                      figures["traced"][VALUE] / figures["alone"][VALUE], 1.005)


def _joining(bench: Bench) -> None:
    def join(ranks: int) -> Mapping[str, float]:
        bench.host.sh("rm -f node*.wlr")
        bench.host.run(bench.host.program("simulated_job"), ranks, 64, 250, 1)
        start = time.monotonic()
        bench.host.sh(f"/usr/bin/time -f %M -o peak {bench.host.binary} report node*.wlr")
        size = sum(path.stat().st_size for path in bench.host.directory.glob("node*.wlr"))
        return {"seconds": time.monotonic() - start, "MiB": int(bench.host.read("peak")) / 1024,
                "MiB of recordings": size / 2 ** 20}

    figures = bench.compare({"1,024": lambda: join(1024), "4,096": lambda: join(4096)}, rounds=6)
    bench.figure_table("simulated ranks, 250 late allreduces", figures)
    bench.at_most("joining 4,096 ranks, s", figures["4,096"]["seconds"], 60)
    bench.at_most("joining 4,096 ranks, MiB", figures["4,096"]["MiB"], 1024)


def run(bench: Bench) -> None:
    _calls(bench)
    _lammps(bench)
    _joining(bench)
