"""Where the checkout, its build and the downloads are, and which system this is."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WHYLAT_BUILD", ROOT / "build")).resolve()
_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("WHYLAT_CACHE", _USER_CACHE / "whylat")).resolve()


def is_debian_12() -> bool:
    return subprocess.call([ROOT / "scripts/toolchain", "is-debian-12"]) == 0
