"""Shows `trace` and `run` on this host and, without an RDMA device, verbs in a guest too."""

import os
import sys
import tempfile
from pathlib import Path

from .console import relay
from .guest import Guest
from .host import Host
from .machine import Machine, RigError
from .paths import ROOT, is_debian_12
from .specs import SPECS


def _show(machine: Machine, *arguments: str) -> int:
    print(f"\n$ whylat {' '.join(arguments)}", flush=True)
    return relay(machine.spawn_whylat(*arguments))


def _has_active_rdma_port() -> bool:
    states = Path("/sys/class/infiniband").glob("*/ports/*/state")
    return any(state.read_text().split()[-1] == "ACTIVE" for state in states)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        host = Host(Path(folder))
        print("An unmodified Python program, with a garbage collection planted in it:")
        # Where whylat cannot trace it says why, and `run` still measures.
        _show(host, "trace", "--user", str(os.getuid()), "--", sys.executable,
              str(ROOT / "tests/programs/ticker.py"))
        status = _show(host, "run", "-D", "3")
        if status or _has_active_rdma_port():
            return status
        if os.uname().machine != "x86_64" or not is_debian_12():
            print("\nThis host has no active RDMA port, so the verbs loop did not run. On Debian 12"
                  "\nfor x86-64, the demo runs it in a guest.")
            return 0
        print("\nThis host has no active RDMA port, so the verbs loop now runs in a throwaway guest"
              "\nwith Soft-RoCE. The guest is emulated: its times say nothing about a NIC.",
              flush=True)
        with Guest(SPECS["6.12"], Path(folder), "guest") as guest:
            return _show(guest, "run", "--transport", "verbs", "-D", "3")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RigError as error:
        sys.exit(f"demo: {error}")
