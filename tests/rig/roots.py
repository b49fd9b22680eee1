"""Bare Debian systems in folders of the cache, to install, build and run in as a user would."""

import shlex
from pathlib import Path
from typing import Mapping, Optional

from .debian import cached, tool
from .machine import Machine, Result
from .paths import ROOT

CHECKOUT = "/root/whylat"
_SUITES = {"11": "bullseye", "12": "bookworm", "13": "trixie"}
# Debian 11 has ended, and a mirror may have only its main suite left.
_MAIN_SUITE_ONLY = "--setup-hook=sed -i '2,$d' \"$1/etc/apt/sources.list\""
_ENTER = """
mount -t proc none "$0/proc"; mount --rbind /sys "$0/sys"; mount --rbind /dev "$0/dev"
cat /etc/resolv.conf >"$0/etc/resolv.conf"; cat /etc/hosts >"$0/etc/hosts"
"""


class Root:
    """A system that has only what Debian requires, make and `extra`.

    What a command installs or builds stays in the cache, for each `name` and `recipe`.
    """

    def __init__(self, name: str, release: str, extra: str = "", recipe: object = None) -> None:
        def fill(folder: Path) -> None:
            tool("mmdebstrap", "--quiet", "--variant=minbase", f"--include=make {extra}",
                 "--dpkgopt=force-unsafe-io", '--aptopt=Acquire::Check-Valid-Until "false"',
                 '--aptopt=APT::Sandbox::User "root"', _MAIN_SUITE_ONLY, _SUITES[release], folder)

        self.folder = cached(f"root-{name}", (release, extra, recipe), fill)

    def path(self, inside: str) -> Path:
        return self.folder / inside.lstrip("/")

    def copy_checkout(self) -> None:
        """Brings the checkout's files, and keeps the objects that an earlier run has built."""
        target = self.path(CHECKOUT)
        target.mkdir(exist_ok=True)
        files = tool("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard",
                     cwd=ROOT).split("\0")[:-1]
        wanted = {name for name in files if (ROOT / name).is_file()}
        for copy in target.rglob("*"):
            name = str(copy.relative_to(target))
            if copy.is_file() and name not in wanted and not name.startswith("build/"):
                copy.unlink()
        for name in wanted:
            copy, content = target / name, (ROOT / name).read_bytes()
            if not copy.exists() or copy.read_bytes() != content:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
            copy.chmod((ROOT / name).stat().st_mode)

    def sh(self, host: Machine, script: str, timeout: float = 900, status: Optional[int] = 0,
           shared: Optional[Mapping[str, Path]] = None, throwaway: bool = False) -> Result:
        """Runs a script. It finds the test's folder at /mnt, and each of `shared` at its key."""
        top, lines = shlex.quote(str(self.folder)), []
        if throwaway:
            lines += ["mkdir -p layer; mount -t tmpfs none layer; mkdir layer/upper layer/work",
                      f'mount -t overlay -o lowerdir={top},upperdir=layer/upper,workdir=layer/work '
                      'none "$0"']
        for inside, source in {"/mnt": host.directory, **(shared or {})}.items():
            lines += [f'mount -o bind,X-mount.mkdir {shlex.quote(str(source))} "$0"{inside}']
        lines += [_ENTER, 'exec chroot "$0" env -i HOME=/root '
                  'PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin sh -ec "$1"']
        return host.run("unshare", "--mount", "sh", "-ec", "\n".join(lines), self.folder, script,
                        timeout=timeout, status=status)
