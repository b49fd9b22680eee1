"""An emulated guest whose kernel is sized for 512 CPUs, of which two are online."""

import dataclasses
import re
import time

from rig.guest import Guest
from rig.machine import RigError
from rig.memory import kib
from rig.specs import SPECS

from .harness import Bench, Cell, Figure

STARTS = 3
RING = "27"  # BPF_MAP_TYPE_RINGBUF


def measure(bench: Bench, possible_cpus: int) -> list[Cell]:
    # Later kernels take no more possible CPUs than the firmware lists.
    spec = dataclasses.replace(SPECS["6.1"], kernel_arguments=f"possible_cpus={possible_cpus}")
    seconds = []
    with Guest(spec, bench.host.directory) as guest:
        if guest.read("/sys/devices/system/cpu/possible").strip() != f"0-{possible_cpus - 1}":
            raise RigError(f"the guest did not take possible_cpus={possible_cpus}")
        idle_per_cpu = kib(guest.read("/proc/meminfo"), "Percpu")
        guest.whylat("run", "--transport", "spin", "-n", 1, "--no-trace")  # fills the file cache
        for start in range(STARTS):
            began = time.monotonic()
            process = guest.spawn_whylat("run", "--transport", "spin", "-D", 100)
            process.wait_for("measuring")
            seconds.append(time.monotonic() - began)
            if start == 0:
                state = guest.sh(f"cd /proc/{process.pid}; cat /proc/meminfo status fdinfo/*",
                                 status=None).stdout
            process.stop()
    maps = re.findall(r"map_type:\s+(\d+)\n.*?max_entries:\s+(\d+)", state, re.DOTALL)
    rings = [int(size) for kind, size in maps if kind == RING]
    return [possible_cpus, len(rings), sum(rings) // 1024, kib(state, "Percpu") - idle_per_cpu,
            kib(state, "VmRSS"), Figure(seconds)]


def run(bench: Bench) -> None:
    bench.table(["possible CPUs", "rings", "rings, KiB", "per-CPU memory, KiB", "RSS, KiB",
                 "start-up, emulated s"], [measure(bench, cpus) for cpus in (2, 512)])
