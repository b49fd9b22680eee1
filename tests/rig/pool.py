"""Keeps the guests of the last test running for the next one that wants them."""

import contextlib
from pathlib import Path
from typing import Iterator

from .guest import Guest, joined_guests
from .machine import RigError
from .specs import SPECS

PAIR = "pair"


class GuestPool:
    def __init__(self, shared: Path) -> None:
        self._shared = shared
        self._name = ""
        self._guests: tuple[Guest, ...] = ()

    def _boot(self, name: str) -> None:
        self.close()
        self._guests = (joined_guests(self._shared) if name == PAIR
                        else (Guest(SPECS[name], self._shared),))
        for guest in self._guests:
            guest.__enter__()
        self._name = name

    @contextlib.contextmanager
    def borrow(self, name: str, directory: Path) -> Iterator[tuple[Guest, ...]]:
        """The guest of that name, or both of PAIR; afterwards no command is left running."""
        if name != self._name or any(guest.qemu.poll() is not None for guest in self._guests):
            self._boot(name)
        for guest in self._guests:
            guest.directory = directory
        try:
            yield self._guests
        finally:
            try:
                for guest in self._guests:
                    guest.clean_up()
            except RigError:
                self.close()
                raise

    def close(self) -> None:
        for guest in self._guests:
            guest.close()
        self._name, self._guests = "", ()
