"""The cost of a traced device interrupt."""

import shutil
import signal
from typing import Callable

from .harness import VALUE, Bench
from .peers import ON_OTHER_CPU, start_bpftrace, start_whylat_run

NOTHING = "nothing attached"
BPFTRACE = """
tracepoint:irq:irq_handler_entry { @start[cpu] = nsecs; }
tracepoint:irq:irq_handler_exit /@start[cpu]/ { @ns[args->irq] = hist(nsecs - @start[cpu]); }
"""


def run(bench: Bench) -> None:
    host = bench.host
    on_disk = host.build / "bench-interrupt.data"
    shutil.copy(host.binary, on_disk)

    def bracketed(start_tool: Callable[[], object], *flags: str) -> float:
        """The shm loops keep both CPUs busy, so whylat records each interrupt wherever it lands."""
        probe = host.spawn("chrt", "--fifo", 1, host.program("probe"), on_disk)
        probe.wait_for("ready")
        start_tool()
        start_whylat_run(host, "--transport", "shm", "-D", 10, *flags)
        probe.signal(signal.SIGUSR1)
        return float(probe.wait_for(r"ns (\d+)\n")[1])

    def start_hardirqs() -> None:
        host.spawn(*ON_OTHER_CPU, "stdbuf", "-oL", "/usr/sbin/hardirqs").wait_for("Tracing")

    figures = bench.compare({
        NOTHING: lambda: bracketed(lambda: None, "--no-trace"),
        "whylat": lambda: bracketed(lambda: None),
        "hardirqs": lambda: bracketed(start_hardirqs, "--no-trace"),
        "bpftrace": lambda: bracketed(lambda: start_bpftrace(host, BPFTRACE), "--no-trace"),
    })
    on_disk.unlink()
    costs = {name: row[VALUE] - figures[NOTHING][VALUE] for name, row in figures.items()}
    bench.table(["entry and exit", "ns between the brackets", "ns of the tool"],
                [(name, figures[name][VALUE], cost) for name, cost in costs.items()])
    for peer in ("hardirqs", "bpftrace"):
        bench.at_most(f"a traced interrupt / {peer}", costs["whylat"] / costs[peer], 1)
