"""Runs a command with /usr narrowed to what `make deps FOR=test` puts on a fresh Debian system.

A machine that has more packages hides a gap in scripts/install-packages. Here an overlay, in a
private mount namespace, hides every file that neither those packages nor their dependencies own.
"""

import os
import re
import stat
import subprocess
import sys
import tempfile
from typing import Iterable

from .debian import tool
from .paths import ROOT

_FIELDS = ("db:Status-Status", "binary:Package", "Package", "Priority", "Essential", "Provides",
           "Pre-Depends", "Depends")


def declared_packages() -> list[str]:
    return tool(ROOT / "scripts/install-packages", "--list", "test").split()


def _names(text: str) -> list[str]:
    return re.findall(r"(?:^|[,|]) *([a-z0-9][a-z0-9+.-]*)", text)


def with_dependencies(wanted: Iterable[str]) -> set[str]:
    """What apt installs for `wanted` on a minimal system, when it leaves out recommendations."""
    depends: dict[str, list[list[str]]] = {}
    full_names: dict[str, list[str]] = {}
    providers: dict[str, list[str]] = {}
    pending = [[name] for name in ("apt", *wanted)]
    layout = "\t".join(f"${{{field}}}" for field in _FIELDS) + "\n"
    for line in tool("dpkg-query", "--show", "--showformat", layout).splitlines():
        status, full_name, name, priority, essential, provides, *needs = line.split("\t")
        if status != "installed":
            continue
        full_names.setdefault(name, []).append(full_name)
        depends[name] = [_names(choice) for choice in ",".join(needs).split(",") if choice]
        for virtual in _names(provides):
            providers.setdefault(virtual, []).append(name)
        if essential == "yes" or priority == "required":
            pending.append([name])
    chosen: set[str] = set()
    for alternatives in pending:  # It grows meanwhile.
        options = [option for name in alternatives
                   for option in ([name] if name in depends else providers.get(name, []))]
        if options and chosen.isdisjoint(options):
            chosen.add(options[0])
            pending += depends[options[0]]
    return {full_name for name in chosen for full_name in full_names[name]}


def _files_of(packages: Iterable[str]) -> set[str]:
    listing = tool("dpkg-query", "--listfiles", *packages)
    paths = re.findall(r"^(?:.* to: )?(/.*)$", listing, re.MULTILINE)  # Diversions too.
    return {path if path.startswith("/usr/") else f"/usr{path}" for path in paths}


def _is_made_at_installation(entry: os.DirEntry[str]) -> bool:
    return entry.name == "__pycache__" or (
        entry.is_symlink() and os.readlink(entry).startswith("/etc/alternatives/"))


def _hide_others(folder: str, kept: set[str], layer: str) -> None:
    for entry in os.scandir(folder):
        if entry.path not in kept and not _is_made_at_installation(entry):
            os.makedirs(layer + folder, exist_ok=True)
            os.mknod(layer + entry.path, stat.S_IFCHR, 0)  # To overlayfs, a deleted file.
        elif entry.path in kept and entry.is_dir(follow_symlinks=False):
            _hide_others(entry.path, kept, layer)


def main(without: list[str], command: list[str]) -> int:
    kept = _files_of(with_dependencies(set(declared_packages()) - set(without)))
    with tempfile.TemporaryDirectory() as layer:
        tool("mount", "-t", "tmpfs", "none", layer)
        try:
            _hide_others("/usr", kept, layer)
            script = 'mount -t overlay -o "lowerdir=$0/usr:/usr" none /usr && exec "$@"'
            return subprocess.call(["unshare", "--mount", "sh", "-c", script, layer, *command])
        finally:
            tool("umount", layer)


if __name__ == "__main__":
    # unshare --mount python3 -m rig.narrowed [PACKAGE TO LEAVE OUT...] -- COMMAND...
    split = sys.argv.index("--")
    sys.exit(main(sys.argv[1:split], sys.argv[split + 1:]))
