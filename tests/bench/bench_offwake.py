"""A traced sleep and wake-up beside bcc's offwaketime, in a guest, since that needs kprobes."""

import shutil
from functools import partial
from pathlib import Path

from rig import debian
from rig.guest import Guest
from rig.specs import SPECS

from .bench_switch import pipe_switch_us
from .harness import VALUE, Bench

KPROBES = "/sys/kernel/debug/kprobes/enabled"
NOTHING, WHYLAT, OFFWAKETIME = "nothing attached", "whylat trace", "offwaketime"


def copy_headers(guest: Guest) -> Path:
    """bcc compiles against them when it starts."""
    packages = debian.header_packages(guest.spec.kernel())
    root = debian.unpacked(debian.RELEASE, *packages)
    for package in packages:
        for folder in ("include", "arch/x86"):
            shutil.copytree(root / "usr/src" / package / folder,
                            guest.directory / "headers" / folder, dirs_exist_ok=True,
                            ignore_dangling_symlinks=True)
    return guest.directory / "headers"


def run(bench: Bench) -> None:
    with Guest(SPECS["6.1"], bench.host.directory) as guest:
        switch_us = partial(pipe_switch_us, guest, 2000)

        # It takes too long to start for each round, so its probes are switched on and off.
        def under_offwaketime() -> float:
            guest.write(KPROBES, 1)
            us = switch_us()
            guest.write(KPROBES, 0)
            return us

        guest.sh("mount -t debugfs none /sys/kernel/debug")
        guest.spawn("/usr/bin/python3", "-u", "/usr/sbin/offwaketime-bpfcc",
                    env={"BCC_KERNEL_SOURCE": copy_headers(guest)}).wait_for("Tracing", timeout=600)
        guest.write(KPROBES, 0)
        figures = bench.compare({NOTHING: switch_us, OFFWAKETIME: under_offwaketime,
                                 WHYLAT: lambda: switch_us(guest.binary, "trace", "--")})
    bench.table(["a write, a read and a switch", "us", "x nothing"],
                [(name, row[VALUE], row[VALUE] / figures[NOTHING][VALUE])
                 for name, row in figures.items()])
