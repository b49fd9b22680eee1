"""Reads a size from /proc/meminfo or a process's status."""

import re


def kib(text: str, key: str) -> int:
    return int(re.findall(rf"{key}:\s+(\d+) kB", text)[0])
