"""The timer loop's median beside those of cyclictest and rtla, in the PREEMPT_RT guest."""

import re
import statistics

from rig import cyclictest, rtla
from rig.guest import Guest
from rig.specs import SPECS

from .harness import VALUE, Bench
from .peers import MEASURED_CPU

LOOPS = 500
PERIOD_US = 2000
PRIORITY = 40


def run(bench: Bench) -> None:
    with Guest(SPECS["6.12-rt"], bench.host.directory) as guest:
        timerlat = rtla.timerlat(guest)

        def whylat_us(*flags: str) -> float:
            document = guest.run("chrt", "--fifo", PRIORITY, guest.binary, "run", "--transport",
                                 "timer", "--cpu", MEASURED_CPU, "--interval", f"{PERIOD_US}us",
                                 "-n", LOOPS, "--json", "-", *flags).json()
            return float(document["results"][0]["latency"]["p50"]) / 1000

        def rtla_us() -> float:
            text = guest.run(*timerlat, "hist", "-c", MEASURED_CPU, "-P", f"f:{PRIORITY}", "-p",
                             PERIOD_US, "-d", "1s", "-k", "-E", 4000, "--no-irq",
                             "--no-summary").stdout
            return statistics.median(int(us) for us, count in re.findall(r"^(\d+) +(\d+)", text,
                                                                         re.M)
                                     for _ in range(int(count)))

        figures = bench.compare({
            "cyclictest": lambda: cyclictest.median_ns(guest, MEASURED_CPU, PRIORITY, PERIOD_US,
                                                       LOOPS) / 1000,
            "rtla timerlat": rtla_us, "whylat --no-trace": lambda: whylat_us("--no-trace"),
            "whylat": whylat_us})
    bench.table(["a timer's wake-up", "us", "x cyclictest"],
                [(name, row[VALUE], row[VALUE] / figures["cyclictest"][VALUE])
                 for name, row in figures.items()])
