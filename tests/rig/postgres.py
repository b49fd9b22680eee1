"""A private instance of Debian's PostgreSQL, on a Unix socket."""

import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .machine import Machine, Process

BIN = Path("/usr/lib/postgresql/15/bin")
AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")


@dataclass
class Postgres:
    machine: Machine
    folder: Path
    server: Process

    def psql(self, *commands: str) -> Process:
        """Runs the commands in a new session, and goes on after an error."""
        return self.machine.spawn(BIN / "psql", "-XAt", "-h", self.folder, "-U", "nobody",
                                  "postgres", *(f"--command={text}" for text in commands))


@contextmanager
def postgres(machine: Machine, durable: bool = False) -> Iterator[Postgres]:
    """It runs a copy of the program, so that no probe reaches another server of this host."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.chown(folder, "nobody")
        program = shutil.copy(BIN / "postgres", folder)
        inside = (*AS_NOBODY, "env", "-C", folder)
        machine.run(*inside, BIN / "initdb", "--no-sync", "--locale=C", "-D", "data")
        server = machine.spawn(*inside, program, "-D", "data", "-k", folder, "-h", "",
                               "-c", "autovacuum=off", "-c", f"fsync={durable}")
        try:
            server.wait_for("ready to accept connections")
            yield Postgres(machine, folder, server)
        finally:
            server.stop(status=None)
