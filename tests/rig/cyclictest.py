"""Runs cyclictest on one CPU, and reads how late each of its wake-ups was."""

import re
import statistics

from .machine import Argument, Machine


def command(cpu: int, priority: int, period_us: int, loops: int) -> list[Argument]:
    return ["cyclictest", "--laptop", "-v", "-N", "-a", cpu, "-p", priority, "-i", period_us,
            "-l", loops]


def ns_by_turn(output: str) -> dict[int, int]:
    return {int(turn): int(ns) for turn, ns in re.findall(r"^ +0: *(\d+): *(\d+)$", output, re.M)}


def median_ns(machine: Machine, cpu: int, priority: int, period_us: int, loops: int) -> float:
    output = machine.run(*command(cpu, priority, period_us, loops)).stdout
    return statistics.median(ns_by_turn(output).values())
