"""Resident memory after 10^8 and 10^9 iterations of the spin loop."""

from pathlib import Path

from rig.memory import kib

from .harness import VALUE, Bench
from .peers import start_whylat_run


def resident_kib(pid: int) -> int:
    """0 for a process that is gone."""
    try:
        return kib(Path(f"/proc/{pid}/status").read_text(), "VmRSS")
    except (OSError, IndexError):  # a zombie's status has no sizes
        return 0


def run(bench: Bench) -> None:
    def largest(iterations: str) -> float:
        """Of both processes, during the measurement: the peak at start-up would hide growth."""
        process = start_whylat_run(bench.host, "--transport", "spin", "-n", iterations)
        loop_pid = int(process.wait_for(r"loop pid (\d+)")[1])
        most = 0
        while process.poll(0.2) is None:
            most = max(most, resident_kib(process.pid) + resident_kib(loop_pid))
        process.wait()
        return most

    figures = bench.compare({"10^8": lambda: largest("1e8"), "10^9": lambda: largest("1e9")},
                            rounds=1)
    bench.table(["iterations", "RSS, KiB"], [(name, row[VALUE]) for name, row in figures.items()])
    bench.at_most("RSS at 10^9 / at 10^8 iterations",
                  (figures["10^9"][VALUE] / figures["10^8"][VALUE]).median, 1.05)
