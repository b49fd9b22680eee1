"""The guests that tests can ask for by name."""

from dataclasses import dataclass
from pathlib import Path

from . import debian
from .paths import BUILD


@dataclass(frozen=True)
class GuestSpec:
    name: str
    kernel_package: str
    architecture: str = "amd64"
    cpus: int = 2
    kernel_arguments: str = ""
    qemu_arguments: str = ""
    suite: str = debian.RELEASE

    @property
    def is_arm64(self) -> bool:
        return self.architecture == "arm64"

    @property
    def build(self) -> Path:
        return BUILD / "arm64" if self.is_arm64 else BUILD

    def kernel(self) -> Path:
        return debian.kernel(self.kernel_package, self.architecture, self.suite)

    def userland(self) -> Path:
        """The root whose /usr the guest runs."""
        return debian.arm64_sysroot() if self.is_arm64 else Path("/")


_LINUX_6_12 = "linux-image-6.12-amd64"
_LINUX_6_12_RT = "linux-image-6.12-rt-amd64"

SPECS = {spec.name: spec for spec in (
    GuestSpec("5.10", "linux-image-amd64", suite="bullseye"),
    GuestSpec("6.1", "linux-image-amd64"),
    GuestSpec("6.12", _LINUX_6_12),
    GuestSpec("6.12-rt", _LINUX_6_12_RT),
    GuestSpec("nohz_full", _LINUX_6_12, kernel_arguments="nohz_full=1 rcu_nocbs=1"),
    # Without MSI, its devices share interrupt lines.
    GuestSpec("1cpu", _LINUX_6_12, cpus=1, kernel_arguments="pci=nomsi"),
    GuestSpec("4cpu", _LINUX_6_12, cpus=4),
    GuestSpec("tuned", _LINUX_6_12_RT, cpus=4, kernel_arguments="nohz_full=1,3 rcu_nocbs=1,3"),
    GuestSpec("arm64", "linux-image-arm64", "arm64"),
    GuestSpec("arm64-icount", "linux-image-arm64", "arm64", cpus=1,
              qemu_arguments="-accel tcg,thread=single -icount shift=0,sleep=off"),
)}

# Where a guest test runs unless it says otherwise.
KERNELS = ("6.1", "6.12")
