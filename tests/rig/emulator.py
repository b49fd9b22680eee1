"""Chooses the QEMU for each architecture."""

import functools
import re
import sys

from . import debian
from .machine import RigError

# An older one can keep a stale translation of code that another CPU patches. Attaching to a
# tracepoint patches the kernel with int3, so now and then an x86 guest dies of "Oops: int3".
_SAFE_X86_VERSION = (8, 1)


def _version(program: str) -> tuple[int, ...]:
    numbers = re.findall(r"\d+", debian.tool(program, "--version").partition("version")[2])
    return tuple(map(int, numbers[:2]))


@functools.cache
def emulator(architecture: str) -> tuple[str, ...]:
    """The start of a command line."""
    if architecture == "arm64":
        return ("qemu-system-aarch64",)
    program = "qemu-system-x86_64"
    if _version(program) >= _SAFE_X86_VERSION:
        return (program,)
    try:
        usr = debian.backported_qemu() / "usr"
    except RigError as failure:
        print(f"Warning: guests may crash under this host's QEMU, and there is no newer one: "
              f"{failure}", file=sys.stderr)
        return (program,)
    return f"{usr}/bin/{program}", "-L", f"{usr}/share/qemu", "-L", f"{usr}/share/seabios"
