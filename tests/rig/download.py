"""Fills the cache with all that the guests boot from, and with other releases of perftest."""

from .debian import perftest
from .emulator import emulator
from .initramfs import initramfs
from .specs import SPECS

if __name__ == "__main__":
    for spec in SPECS.values():
        emulator(spec.architecture)
        initramfs(spec)
    for suite in ("bullseye", "trixie"):
        perftest(suite)
