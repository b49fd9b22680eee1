"""Builds a guest's first file system: busybox, the init script and the modules it boots with."""

import lzma
import shutil
import tempfile
from pathlib import Path

from .debian import cached, tool
from .specs import GuestSpec

MODULES = """virtio_pci virtio_console 9pnet_virtio 9p virtio_net dummy crc32_generic rdma_rxe
    rdma_ucm""".split()
INIT = Path(__file__).with_name("init.sh")


def _copy_modules(kernel: Path, folder: Path) -> None:
    """Numbers the modules in loading order, unpacked because a guest is slow at that."""
    (version,) = kernel.glob("lib/modules/*")
    plan = tool("modprobe", "--config", "/dev/null", "--dirname", kernel, "--set-version",
                version.name, "--show-depends", "--all", *MODULES)
    paths = [Path(line.removeprefix("insmod ").strip()) for line in plan.splitlines()
             if line.startswith("insmod ")]
    folder.mkdir()
    for number, path in enumerate(dict.fromkeys(paths)):
        # Only a CPU with the right instructions takes an accelerated checksum module.
        if "/arch/" not in str(path):
            code = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            (folder / f"{number:02}-{path.name.removesuffix('.xz')}").write_bytes(code)


def initramfs(spec: GuestSpec) -> Path:
    kernel = spec.kernel()

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(prefix="whylat-initramfs-") as staging:
            root = Path(staging)
            shutil.copy(spec.userland() / "bin/busybox", root)
            shutil.copy(INIT, root / "init")
            _copy_modules(kernel, root / "modules")
            names = "\n".join(sorted(str(path.relative_to(root)) for path in root.rglob("*")))
            tool("cpio", "--create", "--format=newc", "--owner=0:0", "-O", folder / "image",
                 cwd=root, stdin=names)

    built_from = (kernel, (kernel / "vmlinuz").resolve().name, MODULES, INIT.read_text())
    return cached(f"initramfs-{spec.kernel_package}", built_from, fill) / "image"
