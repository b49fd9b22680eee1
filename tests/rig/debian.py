"""Unpacks Debian's kernels, QEMU and arm64 libraries into the cache, leaving dpkg alone."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterator

from .machine import RigError
from .paths import BUILD, CACHE

RELEASE = "bookworm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
QEMU_PACKAGES = ["qemu-system-x86", "qemu-system-data", "seabios"]
SYSROOT_PACKAGES = """
    libc6-dev libstdc++-12-dev libbpf-dev libibverbs-dev librdmacm-dev ibverbs-providers libdw-dev
    libelf-dev libpfm4-dev libcapstone-dev libjson-c-dev libzstd-dev libmicrohttpd-dev
    libprotobuf-c-dev libseccomp-dev busybox-static coreutils dash iproute2 kmod strace util-linux
""".split()


def tool(*argv: object, cwd: Path = Path("/"), stdin: str = "") -> str:
    """Runs a program of the host and returns what it printed."""
    words = [str(word) for word in argv]
    env = {**os.environ, "LC_ALL": "C", "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    try:
        done = subprocess.run(words, cwd=cwd, env=env, input=stdin, capture_output=True, text=True)
    except FileNotFoundError:
        raise RigError(f"{words[0]} is missing: run 'sudo make deps FOR=test'") from None
    if done.returncode:
        raise RigError(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def cached(name: str, recipe: object, fill: Callable[[Path], None]) -> Path:
    """A folder that fill() makes once for each recipe, however many processes ask at once."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Preparing {folder}", file=sys.stderr)
            partial = CACHE / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


class _Apt:
    """The host's package sources, with private state for one architecture."""

    def __init__(self, architecture: str, state: Path) -> None:
        self._state = state
        self.archives = state / "archives"
        (self.archives / "partial").mkdir(parents=True)
        (state / "lists/partial").mkdir(parents=True)
        (state / "status").touch()
        self._options = [f"-o{option}" for option in (
            f"APT::Architecture={architecture}", f"APT::Architectures={architecture}",
            f"Dir::State={state}", f"Dir::State::status={state}/status", f"Dir::Cache={state}",
            "APT::Sandbox::User=root", "Acquire::Retries=3", "Acquire::Languages=none")]
        self._update_failure = ""
        try:
            self.get("update")
        except RigError as failure:  # It may concern a source that has none of our packages.
            self._update_failure = f"\nBefore that, {failure}"

    def _run(self, program: str, *arguments: str) -> str:
        try:
            return tool(program, *self._options, *arguments, cwd=self.archives)
        except RigError as failure:
            raise RigError(f"{failure}{self._update_failure}") from None

    def get(self, *arguments: str) -> None:
        self._run("apt-get", "-qq", *arguments)

    def switch_to(self, suite: str) -> None:
        """From here on, packages come from another suite of the host's own mirror."""
        if suite == RELEASE:  # The host's sources have its security updates too.
            return
        mirrors = self._run("apt-get", "indextargets", "--format", "$(REPO_URI)",
                            f"Codename: {RELEASE}", "Origin: Debian").split()
        if not mirrors:
            raise RigError(f"this host has no package source for Debian {RELEASE}")
        sources = self._state / "suite.list"
        sources.write_text(f"deb [signed-by={KEYRING}] {mirrors[0]} {suite} main\n")
        self._options += [f"-oDir::Etc::sourcelist={sources}", "-oDir::Etc::sourceparts=/dev/null"]
        self.get("update")

    def first_dependency(self, package: str) -> str:
        listing = self._run("apt-cache", "depends", "--important", package).split()
        return listing[listing.index("Depends:") + 1]

    def unpack(self, root: Path) -> None:
        for name in ("bin", "sbin", "lib"):
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        for package in sorted(self.archives.glob("*.deb")):
            tool("bash", "-o", "pipefail", "-c",
                 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink', package,
                 cwd=root)


@contextlib.contextmanager
def _apt(architecture: str) -> Iterator[_Apt]:
    with tempfile.TemporaryDirectory(prefix="whylat-apt-") as state:
        yield _Apt(architecture, Path(state))


def kernel(metapackage: str, architecture: str, suite: str) -> Path:
    """A folder with vmlinuz and lib/modules of the kernel that a metapackage stands for."""
    def fill(root: Path) -> None:
        with _apt(architecture) as apt:
            apt.switch_to(suite)
            apt.get("download", apt.first_dependency(metapackage))
            apt.unpack(root)
        (image,) = root.glob("boot/vmlinuz-*")
        (root / "vmlinuz").symlink_to(image.relative_to(root))
        (modules,) = root.glob("lib/modules/*")
        # Indexing drivers for hardware that no guest has would take most of the time.
        for drivers in (modules / "kernel/drivers").iterdir():
            if drivers.name not in ("block", "char", "infiniband", "net", "virtio"):
                shutil.rmtree(drivers)
        for unused in ("sound", "drivers/net/wireless", "drivers/net/ethernet",
                       "drivers/infiniband/hw"):
            shutil.rmtree(modules / "kernel" / unused, ignore_errors=True)
        tool("depmod", "-b", root, modules.name)

    name = metapackage if suite == RELEASE else f"{metapackage}-{suite}"
    return cached(name, architecture, fill)


def header_packages(booted: Path) -> tuple[str, str]:
    """Those of the result of kernel(): its own, and the one that all flavours share."""
    (release,) = (folder.name for folder in booted.glob("lib/modules/*"))
    return f"linux-headers-{release}", f"linux-headers-{release.removesuffix('-amd64')}-common"


def siw_module(booted: Path) -> Path:
    """Software iWARP, which Debian does not build, for the result of kernel() in this release."""
    (release,) = (folder.name for folder in booted.glob("lib/modules/*"))
    series = ".".join(release.split(".")[:2])
    own, common = header_packages(booted)

    def fill(root: Path) -> None:
        with _apt("amd64") as apt:
            apt.get("download", own, common, f"linux-kbuild-{series}", f"linux-source-{series}")
            apt.unpack(root)
        sources = root / "usr/src"
        headers = sources / own
        tool("tar", "-xf", sources / f"linux-source-{series}.tar.xz", "--strip-components=5",
             f"linux-source-{series}/drivers/infiniband/sw/siw", cwd=root)
        (headers / "Makefile").write_text(f"include {sources / common}/Makefile\n")
        tool("env", "-u", "MAKEFLAGS", "make", "-C", headers, f"M={root}", "CONFIG_RDMA_SIW=m",
             "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
        shutil.rmtree(root / "usr")

    return cached("siw", release, fill) / "siw.ko"


def backported_qemu() -> Path:
    """A root with a newer QEMU for x86, which runs on the libraries of the host's own."""
    def fill(root: Path) -> None:
        with _apt("amd64") as apt:
            apt.switch_to(f"{RELEASE}-backports")
            apt.get("download", *QEMU_PACKAGES)
            apt.unpack(root)
        tool(root / "usr/bin/qemu-system-x86_64", "--version")

    return cached("qemu", QEMU_PACKAGES, fill)


def unpacked(suite: str, package: str, *libraries: str) -> Path:
    """A package of a Debian release, with the libraries that it needs from there."""
    def fill(root: Path) -> None:
        with _apt("amd64") as apt:
            apt.switch_to(suite)
            apt.get("download", package, "libc6", *libraries)
            apt.unpack(root)

    return cached(f"{package}-{suite}", "amd64", fill)


def launcher(root: Path, first_libraries: str = "") -> list[str]:
    """What starts an unpacked program; its last word goes before the program's name."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    return [f"{libraries}/ld-linux-x86-64.so.2", "--library-path", f"{first_libraries}{libraries}",
            f"{root}/usr/bin/"]


def perftest(suite: str) -> list[str]:
    return launcher(unpacked(suite, "perftest", "libpci3", "libibumad3"), f"{BUILD}/standin:")


def arm64_sysroot() -> Path:
    """The libraries to build against, which are also the arm64 guest's /usr."""
    def fill(root: Path) -> None:
        with _apt("arm64") as apt:
            apt.get("install", "-y", "--download-only", "--no-install-recommends",
                    *SYSROOT_PACKAGES)
            apt.unpack(root)
        # An absolute link would lead the linker to the host's own libraries.
        for link in (root / "usr/lib").rglob("*"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                inside = (root / target.parent.relative_to("/")).resolve() / target.name
                link.symlink_to(os.path.relpath(inside, link.parent))

    return cached("arm64-sysroot", SYSROOT_PACKAGES, fill)


if __name__ == "__main__":
    print(arm64_sysroot())
