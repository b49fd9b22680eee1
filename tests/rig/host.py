"""This host as a machine."""

import contextlib
import ctypes
import fcntl
import os
import select
import signal
import socket
import subprocess
import threading
from pathlib import Path
from typing import Optional, Sequence

from .machine import Argument, Machine, Process
from .paths import BUILD

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def _prepare_child() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # A shell starts its background jobs with these ignored, and that would be inherited.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def free_port() -> int:
    """A TCP port that nothing on this host listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class HostProcess(Process):
    """Its output goes to memory files, so no reader wakes up while it measures."""

    def __init__(self, argv: list[str], env: dict[str, str], directory: Path,
                 inherited: Sequence[int] = ()) -> None:
        super().__init__(argv)
        self._files = {n: open(os.memfd_create("output"), "ab", buffering=0) for n in (1, 2)}
        for file in self._files.values():
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
        # The parent-death signal follows the starting thread, and only the main one lives on.
        on_main_thread = threading.current_thread() is threading.main_thread()
        self._child = subprocess.Popen(
            argv, env={**os.environ, **env}, cwd=directory, stdin=subprocess.DEVNULL,
            stdout=self._files[1], stderr=self._files[2], start_new_session=True,
            pass_fds=inherited, preexec_fn=_prepare_child if on_main_thread else None)
        self.pid = self._child.pid

    def output(self, descriptor: int) -> bytes:
        file = self._files[descriptor].fileno()
        return os.pread(file, os.fstat(file).st_size, 0)

    def poll(self, timeout: float = 0) -> Optional[int]:
        if self._child.poll() is None and timeout > 0:
            with open(os.pidfd_open(self.pid), "rb", buffering=0) as exit_event:
                poller = select.poll()
                poller.register(exit_event, select.POLLIN)
                poller.poll(timeout * 1000)
        return self._child.poll()

    def signal(self, number: int, group: bool = False) -> None:
        if not group:
            self._child.send_signal(number)
        elif self._child.returncode is None or not Path(f"/proc/{self.pid}").exists():
            # Once the command is reaped, a process with its pid belongs to somebody else.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)


class Host(Machine):
    def __init__(self, directory: Path) -> None:
        super().__init__("host", BUILD, directory)

    def _start(self, argv: list[str], env: dict[str, str]) -> Process:
        return HostProcess(argv, env, self.directory)

    def read(self, path: Argument) -> str:
        return (self.directory / str(path)).read_text(errors="backslashreplace")
