"""Hosts with stand-in RDMA devices (tests/standin), as namespaces of this host."""

import ipaddress
import mmap
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Optional

from .host import Host
from .machine import Argument, Process, wait_until
from .paths import BUILD

COMPLETION_VECTORS = 4
FIRST_IRQ = 900


@dataclass(frozen=True)
class Kind:
    """A NIC as sysfs shows it."""

    driver: str
    node_type: str
    link_layer: str
    vector_name: str  # of a completion vector's interrupt


INFINIBAND = Kind("mlx5_core", "1: CA", "InfiniBand", "mlx5_comp{}@pci:0000:3b:00.0")
ROCE = Kind("mlx5_core", "1: CA", "Ethernet", "mlx5_comp{}@pci:0000:3b:00.0")
EFA = Kind("efa", "7: unspecified", "Unknown", "efa-comp{}@pci:0000:00:06.0")
IRDMA = Kind("ice", "1: CA", "Ethernet", "irdma-0000:18:00.0-CEQ-{}")
IRDMA_IWARP = Kind("ice", "4: RNIC", "Ethernet", "irdma-0000:18:00.0-CEQ-{}")


@dataclass(frozen=True)
class Nic:
    name: str
    kind: Kind
    interface: Optional[str] = None
    numa_node: int = -1
    counters: Mapping[str, int] = field(default_factory=dict)  # by their paths in the port


def _write(folder: Path, files: Mapping[str, object]) -> None:
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")


class StandInHost(Host):
    """Its commands have their own network, and see its NICs in /sys/class."""

    def __init__(self, fabric: "Fabric", number: int, nics: tuple[Nic, ...]) -> None:
        super().__init__(fabric.host.directory)
        self.name = f"stand-in-{number}"
        self.number = number
        self.fabric = fabric
        self.root = fabric.folder / self.name
        self.addresses = {nic.interface: f"192.0.2.{8 * index + number}"
                          for index, nic in enumerate(nics) if nic.interface}
        self.address = next(iter(self.addresses.values()), "127.0.0.1")
        for index, nic in enumerate(nics):
            self._describe(nic, index)
        mounts = "".join(f"mount --bind {self.root}/{path} /{path}\n"
                         for path in ("sys/class", "sys/kernel/irq", "proc/irq"))
        self.holder = fabric.host.spawn(
            "unshare", "--mount", "--net", "sh", "-ec",
            f"{mounts}ip link set lo up; echo ready; exec sleep infinity")
        self.holder.wait_for("ready", interval=0.002)

    def _describe(self, nic: Nic, index: int) -> None:
        kind = nic.kind
        guid = bytes([2, 0, 0, 0, self.number, index + 1, 0, 0])
        link_local = b"\xfe\x80" + bytes(6) + guid
        gids = [guid + bytes(8) if kind.node_type == "4: RNIC" else link_local]
        port: dict[str, object] = {
            "state": "4: ACTIVE", "rate": "100 Gb/sec (4X EDR)", "link_layer": kind.link_layer,
            "lid": hex(16 * self.number + index if kind is INFINIBAND else 0), **nic.counters}
        if kind in (ROCE, IRDMA) and nic.interface:
            gids.append(ipaddress.IPv6Address(f"::ffff:{self.addresses[nic.interface]}").packed)
            for slot in range(len(gids)):
                port[f"gid_attrs/types/{slot}"] = "RoCE v2"
                port[f"gid_attrs/ndevs/{slot}"] = nic.interface
        for slot, gid in enumerate(gids):
            port[f"gids/{slot}"] = gid.hex(":", 2)
        device = self.root / "sys/class/infiniband" / nic.name
        _write(device / "ports/1", port)
        _write(device, {"node_type": kind.node_type, "device/numa_node": nic.numa_node})
        (device / "device/driver").symlink_to(f"../../bus/pci/drivers/{kind.driver}")
        for vector in range(COMPLETION_VECTORS):
            irq = FIRST_IRQ + COMPLETION_VECTORS * index + vector
            _write(device, {f"device/msi_irqs/{irq}": "msix"})
            _write(self.root, {f"sys/kernel/irq/{irq}/actions": kind.vector_name.format(vector),
                               f"proc/irq/{irq}/effective_affinity_list": 0})
        if nic.interface:
            address = bytes([0, 0, 1, 7]) + link_local if kind is INFINIBAND else guid[:6]
            _write(self.root / "sys/class/net" / nic.interface,
                   {"address": address.hex(":"), f"device/infiniband/{nic.name}": ""})

    def change(self, path: str, value: object) -> None:
        """Rewrites one of its files in /sys or /proc, so that a reader never finds it empty."""
        with open(self.root / path.lstrip("/"), "r+") as file:
            file.write(f"{value}\n")
            file.truncate()

    def _start(self, argv: list[str], env: dict[str, str]) -> Process:
        return super()._start(
            ["nsenter", f"--target={self.holder.pid}", "--mount", "--net", "--wd", *argv],
            {"LD_LIBRARY_PATH": str(BUILD / "standin"), "STANDIN_FABRIC": str(self.fabric.folder),
             **env})

    def read(self, path: Argument) -> str:
        return super().read(re.sub("^/proc/net/", f"/proc/{self.holder.pid}/net/", str(path)))


class Fabric:
    """Joins stand-in hosts. It is a context manager, and ends all that they have started."""

    def __init__(self, directory: Path) -> None:
        self.host = Host(directory)
        # In memory, because writing a file back to a disk makes its pages fault again.
        self.folder = Path(tempfile.mkdtemp(prefix="whylat-standin-", dir="/dev/shm"))
        self._hosts: list[StandInHost] = []

    def __enter__(self) -> "Fabric":
        return self

    def __exit__(self, *_: object) -> None:
        for host in [*self._hosts, self.host]:
            host.clean_up()
        shutil.rmtree(self.folder)

    def pair(self, *nics: Nic) -> tuple[StandInHost, StandInHost]:
        """A client and a server with the same NICs, and a link for each interface."""
        client, server = self._hosts = [StandInHost(self, number, nics) for number in (1, 2)]
        client.sh("\n".join(f"ip link add {name} type veth peer {name} netns {server.holder.pid}"
                            for name in client.addresses))
        for host in self._hosts:
            host.sh("\n".join(f"ip address add {address}/29 dev {name}; ip link set {name} up"
                              for name, address in host.addresses.items()))
        return client, server

    def log(self, what: str) -> list[str]:
        """What the devices were asked for: "queue pair", "register", "vector" or "listen"."""
        path = self.folder / "log-0"
        return re.findall(rf"^{what} (.*)", path.read_text() if path.exists() else "", re.M)

    def wait_for_cm_listener(self) -> None:
        wait_until(lambda: self.log("listen"), "an rdma_cm listener")

    def delay_a_completion(self, ns: int, only_its_event: bool = False) -> None:
        """Returns once the request is in flight."""
        with open(self.folder / "state-0", "r+b") as file, mmap.mmap(file.fileno(), 16) as state, \
                memoryview(state).cast("Q") as delays:
            delays[only_its_event] = ns
            wait_until(lambda: not any(delays), "the next request", interval=0.001)

    def raise_event(self, event_type: int) -> None:
        """Gives an enum ibv_event_type to every device that is open."""
        for path in self.folder.glob("async-*"):
            with open(path, "r+b", buffering=0) as fifo:
                fifo.write(bytes([event_type]))
