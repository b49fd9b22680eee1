"""What the tests of `whylat run` and `whylat serve` share."""

import json
import re
import statistics
from dataclasses import dataclass

from rig.machine import Machine, Process, wait_until
from rig.verdicts import blamed_ns, check_invariants

MS = 1_000_000
TOKEN = "a-token-for-tests"
HOG = "cpu-thief"


@dataclass
class Running:
    """A `whylat run` that is past its warm-up."""

    machine: Machine
    process: Process
    loop_pid: int
    peer_pid: int

    def wait_for_iterations(self):
        """The lead-in takes at most 100 ms of the loop's time, which a busy host stretches."""
        def ticks():
            return sum(map(int, stat_of(self.machine, self.loop_pid)[11:13]))

        first = ticks()
        wait_until(lambda: ticks() >= first + 15, "the loop to run")

    def report(self, status=0):
        document = json.loads(self.process.wait(status=status).stdout)
        check_invariants(document)
        return document

    def interrupt(self):
        self.process.stop()
        return self.report()


def stat_of(machine, pid):
    """The fields of /proc/PID/stat from the state on."""
    return machine.read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def start_run(machine, *flags, launcher=(), env=None):
    process = machine.spawn(*launcher, machine.binary, "run", "--json", "-", "-D", 100, *flags,
                            env=env)
    pids = process.wait_for(r"measuring: loop pid (\d+) on cpu \d+(?:, peer pid (\d+))?.*\n")
    return Running(machine, process, int(pids[1]), int(pids[2] or 0))


@dataclass
class Server:
    process: Process
    port: int
    client_command: list

    @property
    def loopback(self):
        """The client's arguments, without a token."""
        return "127.0.0.1", "-p", self.port, "--transport", "shm"


def start_server(machine, *flags, env=None):
    process = machine.spawn_whylat("serve", "-p", 0, *flags, env=env)
    client_command = process.wait_for(r"sudo whylat (run .*-p (\d+).*)\n")
    return Server(process, int(client_command[2]), client_command[1].split())


def only_result(document):
    check_invariants(document)
    (result,) = document["results"]
    return result


def notes_of(document):
    return " ".join(note["text"] for note in document["notes"])


def take_cpu(machine, cpu, length_ns=5 * MS, count=5):
    """Runs a SCHED_FIFO task there now and then, and gives the times that it measured itself."""
    hog = machine.run(machine.program("inject"), "hog", f"name={HOG}", f"cpu={cpu}",
                      f"length={length_ns}", f"count={count}", f"period={8 * length_ns}")
    return [(int(start), int(end)) for start, end in re.findall(r"window (\d+) (\d+)", hog.stdout)]


def check_hog_is_blamed(result, windows, side):
    """On a busy host other tasks lengthen the same iterations, so most windows must do."""
    on_top, errors = 0, []
    windows = [(start, end) for start, end in windows if not any(
        pause["start_ns"] < end and start < pause["end_ns"] for pause in result["pauses"])]
    for start, end in windows:
        hit = [outlier for outlier in result["outliers"]
               if start - outlier["duration_ns"] < outlier["start_ns"] < end]
        worst = max(hit, key=lambda outlier: outlier["duration_ns"])
        top = worst["causes"][0]
        on_top += (top["kind"], top["name"], top["side"]) == ("preempt", HOG, side)
        errors.append(abs(blamed_ns(worst, name=HOG, side=side) / (end - start) - 1))
    assert on_top > len(windows) / 2
    assert statistics.median(errors) < 0.2
