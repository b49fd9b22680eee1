"""An emulated guest whose kernel is sized for 512 CPUs, of which two are online."""

import dataclasses
import re
import time

from rig.guest import Guest
from rig.specs import SPECS

from .harness import Bench, Cell, Figure

STARTS = 5


def measure(bench: Bench, possible_cpus: int) -> list[Cell]:
    spec = dataclasses.replace(SPECS["6.12"], kernel_arguments=f"possible_cpus={possible_cpus}")
    seconds = []
    with Guest(spec, bench.host.directory) as guest:
        possible = guest.read("/sys/devices/system/cpu/possible").strip()
        for _ in range(STARTS):
            began = time.monotonic()
            process = guest.spawn_whylat("run", "--transport", "spin", "-D", 100)
            process.wait_for("measuring")
            seconds.append(time.monotonic() - began)
            maps = guest.sh(f"grep -h -e map_type -e memlock /proc/{process.pid}/fdinfo/*").stdout
            status = guest.read(f"/proc/{process.pid}/status")
            process.stop()
    sizes = re.findall(r"map_type:\s+(\d+)\nmemlock:\s+(\d+)", maps)
    rings = [int(size) for kind, size in sizes if kind == "27"]  # BPF_MAP_TYPE_RINGBUF
    others = sum(int(size) for _, size in sizes) - sum(rings)
    return [possible, len(rings), sum(rings) // 1024, others // 1024,
            int(re.findall(r"VmRSS:\s+(\d+)", status)[0]), Figure(seconds)]


def run(bench: Bench) -> None:
    bench.table(["possible CPUs", "rings", "rings, KiB", "other maps, KiB", "RSS, KiB",
                 "start-up, emulated s"], [measure(bench, cpus) for cpus in (2, 512)])
