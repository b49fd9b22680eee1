"""Drives a `whylat watch`, and reads its lines and metrics."""

import http.client
import json
import re
import signal
import time
from typing import Any, Optional

from .machine import Argument, Document, Environment, Machine, Process, wait_until

SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def fetch(port: int, path: str, method: str = "GET") -> tuple[int, str]:
    """The status and body of a request to this host."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def wait_until_stopped(machine: Machine, pid: int) -> None:
    wait_until(lambda: "(stopped)" in machine.read(f"/proc/{pid}/status"))


def stop_for(process: Process, machine: Machine, seconds: float) -> None:
    """An interruption of a known cause, and of at least this length."""
    process.signal(signal.SIGSTOP)
    wait_until_stopped(machine, process.pid)
    time.sleep(seconds)
    process.signal(signal.SIGCONT)


class Watcher:
    """A watch that prints every incident as JSON and serves metrics, unless the flags differ."""

    def __init__(self, machine: Machine, *flags: Argument, env: Environment = None,
                 ready: str = "watching") -> None:
        self.machine = machine
        self.process = machine.spawn_whylat("watch", "--json", "-", "--rate", 0, "--listen",
                                            "127.0.0.1:0", *flags, env=env)
        self.port = int(self.process.wait_for(r":(\d+)/metrics")[1])
        self.process.wait_for(ready)

    def lines(self) -> list[Document]:
        return [json.loads(line) for line in self.process.stdout.split("\n")[:-1]]

    def incidents(self, **largest_cause: Any) -> list[Document]:
        return [line for line in self.lines() if line.get("causes") and all(
            line["causes"][0][key] == value for key, value in largest_cause.items())]

    def wait_for_incident(self, after: int = 0, **largest_cause: Any) -> Document:
        """The first incident with such a cause, leaving out the first `after` of them."""
        return wait_until(lambda: self.incidents(**largest_cause)[after:],
                          f"an incident of {largest_cause}", interval=0.1)[0]

    def scrape(self) -> str:
        """Asks twice, since a new series reads 0 the first time."""
        self._fetch_metrics()
        return self._fetch_metrics()

    def _fetch_metrics(self) -> str:
        if self.machine.name == "host":
            return fetch(self.port, "/metrics")[1]
        return self.machine.run("/busybox", "wget", "-qO-",
                                f"http://127.0.0.1:{self.port}/metrics").stdout

    def samples(self, name: str, text: Optional[str] = None) -> list[tuple[dict[str, str], float]]:
        return [(dict(LABEL.findall(labels)), float(value))
                for found, labels, value in SAMPLE.findall(text or self.scrape()) if found == name]

    def sum_of(self, text: str, name: str, **wanted: str) -> float:
        """The sum of the rows with these labels."""
        return sum(value for labels, value in self.samples(name, text)
                   if wanted.items() <= labels.items())

    def metric(self, name: str, **wanted: str) -> float:
        return self.sum_of(self.scrape(), name, **wanted)

    def wait_for_metric(self, name: str, least: float = 1e-9, **wanted: str) -> None:
        wait_until(lambda: self.metric(name, **wanted) >= least, f"{name}{wanted}", interval=0.2)

    def stop(self) -> Document:
        """Ends it, and gives its summary."""
        self.process.stop(status=0)
        return self.lines()[-1]
