"""What a test can do on a machine, whether that is this host or a guest."""

import json
import re
import shlex
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from signal import SIGINT, SIGKILL
from typing import Any, Callable, Mapping, Optional, TypeVar, Union

Argument = Union[str, int, float, Path]
Environment = Optional[Mapping[str, Argument]]
Document = dict[str, Any]
T = TypeVar("T")

TIMEOUT = 60.0


class RigError(Exception):
    """A command failed or hung, or a machine could not be had."""


def wait_until(condition: Callable[[], Optional[T]], what: str = "a condition",
               timeout: float = TIMEOUT, interval: float = 0.02) -> T:
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise RigError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
    return value


@dataclass(frozen=True)
class Result:
    """A command that has ended. returncode is minus the signal if one killed it."""

    returncode: int
    stdout: str
    stderr: str

    def json(self) -> Document:
        document: Document = json.loads(self.stdout)
        return document


class Process(ABC):
    """A command that runs in a session of its own."""

    pid: int

    def __init__(self, argv: list[str]) -> None:
        self.argv = argv

    @abstractmethod
    def output(self, descriptor: int) -> bytes:
        """All that was written to descriptor 1 or 2 so far."""

    @abstractmethod
    def poll(self, timeout: float = 0) -> Optional[int]:
        """The return code, or None if the command still runs after timeout seconds."""

    @abstractmethod
    def signal(self, number: int, group: bool = False) -> None:
        """Signals the command, or its whole process group as a terminal does."""

    @property
    def stdout(self) -> str:
        return self.output(1).decode(errors="backslashreplace")

    @property
    def stderr(self) -> str:
        return self.output(2).decode(errors="backslashreplace")

    def wait(self, timeout: float = TIMEOUT, status: Optional[int] = 0) -> Result:
        """Waits for the end, and insists on the return code unless status is None."""
        returncode = self.poll(timeout)
        if returncode is None:
            raise self._error(f"still runs after {timeout:g} s")
        if status is not None and returncode != status:
            raise self._error(f"returned {returncode}, not {status}")
        return Result(returncode, self.stdout, self.stderr)

    def stop(self, number: int = SIGINT, timeout: float = TIMEOUT,
             status: Optional[int] = None) -> Result:
        self.signal(number)
        return self.wait(timeout, status)

    def wait_for(self, pattern: str, timeout: float = TIMEOUT,
                 interval: float = 0.02) -> re.Match[str]:
        """Waits until stdout or stderr matches a regular expression."""
        deadline = time.monotonic() + timeout
        while True:
            ended = self.poll(interval) is not None
            for text in (self.stdout, self.stderr):
                if match := re.search(pattern, text, re.MULTILINE):
                    return match
            if ended or time.monotonic() > deadline:
                raise self._error(f"{'ended' if ended else 'timed out'} before {pattern!r}")

    def _error(self, problem: str) -> RigError:
        return RigError(f"{shlex.join(self.argv)}: {problem}\n"
                        f"--- stdout\n{self.stdout[-3000:]}\n--- stderr\n{self.stderr[-3000:]}")


class Machine(ABC):
    """Commands start in the folder `directory`, which has the same path on every machine."""

    def __init__(self, name: str, build: Path, directory: Path) -> None:
        self.name = name
        self.build = build
        self.directory = directory
        self._processes: list[Process] = []

    @abstractmethod
    def _start(self, argv: list[str], env: dict[str, str]) -> Process:
        """Starts a command with env added to the machine's environment, and no input."""

    @abstractmethod
    def read(self, path: Argument) -> str:
        """The text of a file, such as one in /proc."""

    @property
    def binary(self) -> Path:
        return self.build / "whylat"

    def program(self, name: str) -> Path:
        """This machine's build of a program in tests/programs."""
        return self.build / "programs" / name

    def spawn(self, *argv: Argument, env: Environment = None) -> Process:
        process = self._start([str(word) for word in argv],
                              {name: str(value) for name, value in (env or {}).items()})
        self._processes.append(process)
        return process

    def run(self, *argv: Argument, env: Environment = None, timeout: float = TIMEOUT,
            status: Optional[int] = 0) -> Result:
        return self.spawn(*argv, env=env).wait(timeout, status)

    def sh(self, script: str, timeout: float = TIMEOUT, status: Optional[int] = 0) -> Result:
        return self.run("sh", "-ec", script, timeout=timeout, status=status)

    def whylat(self, *arguments: Argument, env: Environment = None, timeout: float = TIMEOUT,
               status: Optional[int] = 0) -> Result:
        return self.run(self.binary, *arguments, env=env, timeout=timeout, status=status)

    def spawn_whylat(self, *arguments: Argument, env: Environment = None) -> Process:
        return self.spawn(self.binary, *arguments, env=env)

    def whylat_json(self, command: str, *arguments: Argument, env: Environment = None,
                    timeout: float = TIMEOUT, status: Optional[int] = 0) -> Document:
        """The JSON document of a command; a file keeps it apart from a wrapped command's output."""
        path = self.directory / f"{self.name}-{time.monotonic_ns()}.json"
        self.whylat(command, "--json", path, *arguments, env=env, timeout=timeout, status=status)
        document: Document = json.loads(path.read_bytes())
        return document

    def wait_for_listener(self, port: int) -> None:
        """Waits until a TCP port listens, without using up a connection to it."""
        def listens() -> bool:
            tables = self.read("/proc/net/tcp") + self.read("/proc/net/tcp6")
            return re.search(rf":{port:04X} 0+:0000 0A", tables) is not None

        wait_until(listens, f"a listener on port {port} of {self.name}")

    def clean_up(self) -> None:
        """Kills whatever is left of the commands that were started here."""
        processes, self._processes = self._processes, []
        for process in processes:
            process.signal(SIGKILL, group=True)
        for process in processes:
            process.wait(status=None)
