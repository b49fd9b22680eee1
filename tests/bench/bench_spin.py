"""The spin loop beside oslat: its resolution, and the interrupts that reach its CPU."""

import json
import os
import time
from collections import Counter
from typing import Mapping

from .harness import Bench
from .peers import MEASURED_CPU, OTHER_CPU, start_whylat_run

SECONDS = 1
WINDOW_SECONDS = 0.6
ROWS = {"LOC": "timer", "CAL": "call IPIs", "RES": "reschedule IPIs", "IWI": "irq_work"}
PERIOD = "ns a turn"


def interrupts() -> Counter[str]:
    """Those of the measured CPU that a tracer could cause; TLB shootdowns are among the calls."""
    with open("/proc/interrupts") as table:
        column = table.readline().split().index(f"CPU{MEASURED_CPU}") + 1
        return Counter({ROWS[name]: int(words[column]) for words in map(str.split, table)
                        if (name := words[0].rstrip(":")) in ROWS})


def interrupts_a_second() -> dict[str, float]:
    time.sleep(0.1)
    before, began = interrupts(), time.monotonic()
    time.sleep(WINDOW_SECONDS)
    after, seconds = interrupts(), time.monotonic() - began
    return {name: round((after[name] - before[name]) / seconds) for name in ROWS.values()}


def run(bench: Bench) -> None:
    host = bench.host

    def whylat(*flags: str) -> Mapping[str, float]:
        process = start_whylat_run(host, "--transport", "spin", "-D", SECONDS, "--json", "-",
                                   *flags)
        rates = interrupts_a_second()
        count = process.wait().json()["results"][0]["latency"]["count"]
        return {PERIOD: SECONDS * 1e9 / count, **rates}

    def oslat() -> Mapping[str, float]:
        process = host.spawn("stdbuf", "-oL", "oslat", "-c", MEASURED_CPU, "-C", OTHER_CPU,
                             "-D", SECONDS, "--json=oslat.json")
        process.wait_for("Test starts")
        rates = interrupts_a_second()
        process.wait()
        (thread,) = json.loads(host.read("oslat.json"))["thread"].values()
        return {PERIOD: thread["duration"] * 1e9 / sum(thread["histogram"].values()), **rates}

    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {OTHER_CPU})
    try:
        figures = bench.compare({
            "whylat": whylat,
            "whylat --record": lambda: whylat("--record", "spin.wlr", "--overwrite"),
            "oslat": oslat})
    finally:
        os.sched_setaffinity(0, allowed)
    bench.figure_table("one CPU; interrupts a second", figures)
    bench.at_most("a turn of the spin loop / oslat's",
                  figures["whylat"][PERIOD] / figures["oslat"][PERIOD], 1)
    for name in ROWS.values():
        # Two timer interrupts a second are the grain of the window.
        bench.at_most(f"{name} a second that whylat adds",
                      figures["whylat"][name] - figures["oslat"][name], 2 if name == "timer" else 0)
