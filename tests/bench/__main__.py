"""Runs the benchmarks, and exits with 1 if one of them fails or does not meet a target."""

import argparse
import importlib
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from rig.host import Host
from rig.machine import RigError

from .harness import Bench

PREFIX = "bench_"
NAMES = sorted(path.stem[len(PREFIX):] for path in Path(__file__).parent.glob(f"{PREFIX}*.py"))


def describe_host() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, " \
           f"Linux {platform.release()}"


def run_module(bench: Bench, name: str) -> None:
    module = importlib.import_module(f"{__package__}.{PREFIX}{name}")
    print(f"## {name}: {(module.__doc__ or '').splitlines()[0]}\n", flush=True)
    try:
        module.run(bench)
    except RigError as error:
        print(error, file=sys.stderr)
        bench.verdicts.append((name, "runs", "failed", "MISSED"))
    finally:
        bench.host.clean_up()


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--rounds", type=int)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark {', '.join(unknown)}; there are {', '.join(NAMES)}")
    if os.geteuid():
        parser.error("the benchmarks load BPF programs: run them with sudo")
    print(f"{describe_host()}. Figures read: median (first to third quartile).\n")
    with tempfile.TemporaryDirectory(prefix="whylat-bench-") as directory:
        bench = Bench(Host(Path(directory)), arguments.rounds)
        for name in arguments.names or NAMES:
            run_module(bench, name)
    bench.table(["measure", "target", "measured, with its 95% interval", ""], bench.verdicts)
    return 0 if all(verdict == "met" for *_, verdict in bench.verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
