"""A throwaway QEMU guest with a Soft-RoCE device, run under software emulation."""

import shlex
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from typing import Optional

from .channel import Channel
from .emulator import emulator
from .host import HostProcess
from .initramfs import initramfs
from .machine import Argument, Machine, Process, RigError
from .paths import ROOT
from .specs import SPECS, GuestSpec

BOOT_TIMEOUT = 180.0
_KERNEL_ARGUMENTS = "quiet panic=-1 mitigations=off cryptomgr.notests nowatchdog dummy.numdummies=0"
_PLATFORMS = {
    # An emulated guest can lose its CPUs at any time, which the kernel takes for broken timers.
    # QEMU 10 can abort if one CPU sizes a PCI device's memory while another reaches for its APIC,
    # so the kernel boots on one CPU and init.sh starts the rest; lpj spares them a calibration.
    "amd64": ("-M q35,sata=off -cpu max,la57=off",
              "console=ttyS0 tsc=reliable no_timer_check maxcpus=1 noreplace-smp lpj=10000000"),
    "arm64": ("-M virt -cpu cortex-a57", "console=ttyAMA0"),
}


class Guest(Machine):
    """Starts to boot at once; use it as a context manager, which waits for the boot.

    The guest reads the checkout and writes `shared` under the host's paths. `wire` is a socket
    that carries its Ethernet frames to another guest; without one its link is a dummy.
    """

    link = "eth0"
    device = "rxe0"

    def __init__(self, spec: GuestSpec, shared: Path, name: str = "", number: int = 1,
                 wire: Optional[socket.socket] = None) -> None:
        super().__init__(name or spec.name, spec.build, shared)
        self.spec = spec
        self.address = f"192.0.2.{number}"
        self._has_wire = wire is not None
        self._deferred: list[str] = []
        agent = spec.build / "guest-agent"
        if not agent.exists():
            raise RigError(f"{agent} is missing: run 'make {'arm64' if spec.is_arm64 else 'rig'}'")
        self._boot_folder = tempfile.TemporaryDirectory(prefix="whylat-guest-")
        boot = Path(self._boot_folder.name)
        shutil.copy(agent, boot / "agent")

        ours, theirs = socket.socketpair()
        with theirs:
            argv = [*self._platform(), *self._shares(boot, shared.resolve()),
                    "-chardev", f"socket,id=agent,fd={theirs.fileno()}",
                    "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent"]
            if wire:
                argv += ["-netdev", f"socket,id=wire,fd={wire.fileno()}", "-device",
                         f"virtio-net-pci,netdev=wire,romfile=,mac=52:54:00:00:00:{number:02x}"]
            self.qemu = HostProcess(argv, {}, boot, [s.fileno() for s in (theirs, wire) if s])
        self._channel = Channel(ours, self._post_mortem)

    def _platform(self) -> list[str]:
        spec = self.spec
        machine, console = _PLATFORMS[spec.architecture]
        return [*emulator(spec.architecture), *machine.split(),
                *(spec.qemu_arguments or "-accel tcg,thread=multi").split(),
                "-smp", str(spec.cpus), "-m", "1536", "-nodefaults", "-no-user-config",
                "-no-reboot", "-display", "none", "-serial", "file:/dev/stdout",
                "-kernel", str(spec.kernel() / "vmlinuz"), "-initrd", str(initramfs(spec)),
                "-append", f"{console} {_KERNEL_ARGUMENTS} {spec.kernel_arguments}"]

    def _shares(self, boot: Path, shared: Path) -> list[str]:
        """Exports the host's folders, and leaves init.sh a table of where to mount them."""
        mounts = [("usr", self.spec.userland() / "usr", Path("/usr")),
                  ("kernel", self.spec.kernel(), Path("/rig/kernel")), ("checkout", ROOT, ROOT)]
        if not self.build.is_relative_to(ROOT):
            mounts.append(("build", self.build, self.build))
        mounts.append(("shared", shared, shared))
        (boot / "mounts").write_text("".join(
            f"{tag} {'rw' if tag == 'shared' else 'ro,cache=loose'} {target}\n"
            for tag, _, target in mounts))
        argv = []
        for tag, source, _ in [("boot", boot, None), *mounts]:
            argv += ["-virtfs", f"local,mount_tag={tag},security_model=none,multidevs=remap,"
                     f"readonly={'off' if tag == 'shared' else 'on'},"
                     f"path={str(source).replace(',', ',,')}"]
        return argv

    def __enter__(self) -> "Guest":
        try:
            self._channel.wait_until_ready(BOOT_TIMEOUT)
            self.sh(f"""
                echo {self.name} >/proc/sys/kernel/hostname
                {'' if self._has_wire else f'ip link add {self.link} type dummy'}
                printf '%s\\n' 'link set lo up' 'address add {self.address}/24 dev {self.link}' \\
                    'link set {self.link} up' | ip -batch -
                rdma link add {self.device} type rxe netdev {self.link}
                chmod 666 /dev/infiniband/*""")
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.qemu.stop(signal.SIGKILL)
        self._boot_folder.cleanup()

    def _post_mortem(self) -> str:
        return f"--- QEMU\n{self.qemu.stderr}\n--- console\n{self.qemu.stdout[-4000:]}"

    def _start(self, argv: list[str], env: dict[str, str]) -> Process:
        return self._channel.spawn(argv, env, self.directory)

    def read(self, path: Argument) -> str:
        return self.run("/busybox", "cat", path).stdout

    def write(self, path: Argument, text: Argument) -> None:
        """Writes a line to a file, such as a setting in /sys."""
        self.run("/busybox", "sh", "-c", 'printf "%s\\n" "$1" >"$0"', path, text)

    def override(self, path: Argument, text: Argument) -> None:
        """Changes a setting until the next clean_up()."""
        previous = self.read(path).strip()
        self.write(path, text)
        self.defer(f"echo {shlex.quote(previous)} >{shlex.quote(str(path))}")

    def confine_workqueues(self, cpu: int) -> None:
        """Keeps unbound kernel work, Soft-RoCE's too, on one CPU until the next clean_up()."""
        self.override("/sys/devices/virtual/workqueue/cpumask", 1 << cpu)

    def defer(self, script: str) -> None:
        """Has clean_up() run a script, after those that are deferred later."""
        self._deferred.append(script)

    def clean_up(self) -> None:
        super().clean_up()
        while self._deferred:
            self.sh(self._deferred.pop())


def joined_guests(shared: Path, ends: Optional[tuple[socket.socket, socket.socket]] = None
                  ) -> tuple[Guest, Guest]:
    """A client and a server with different kernels, on the two ends of one Ethernet link."""
    one_end, other_end = ends or socket.socketpair()
    with one_end, other_end:
        return (Guest(SPECS["6.12"], shared, "node1", 1, one_end),
                Guest(SPECS["6.1"], shared, "node2", 2, other_end))
