"""rtla, in a guest."""

import shutil

from . import debian
from .guest import Guest
from .machine import Argument


def timerlat(guest: Guest) -> list[Argument]:
    """Debian 12's rtla lacks the automatic mode."""
    root = shutil.copytree(debian.unpacked("trixie", "rtla", "libtracefs1", "libtraceevent1"),
                           guest.directory / "rtla", symlinks=True)
    *loader, programs = debian.launcher(root)
    return [*loader, f"{programs}rtla", "timerlat"]
