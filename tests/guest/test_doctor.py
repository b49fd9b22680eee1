"""doctor and the advice in guests, where their commands can be run to see that they work."""

import re

import pytest
from rig.machine import wait_until

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
SETTINGS = ("/proc/sys/vm/stat_interval /proc/sys/vm/compaction_proactiveness "
            "/proc/sys/kernel/timer_migration /proc/sys/kernel/sched_rt_runtime_us "
            "/proc/sys/kernel/watchdog_cpumask /sys/devices/virtual/workqueue/cpumask "
            "/sys/kernel/mm/transparent_hugepage/enabled")


def by_name(lines):
    return {line["name"]: line for line in lines}


def examine(guest, *arguments):
    """Without privilege, which spares the emulated CPU the verifier."""
    return guest.run(*NOBODY, guest.binary, "doctor", "--json", "-", *arguments).json()


def obey(guest, command):
    """A guest has no sudo, and needs none."""
    result = guest.sh(f'sudo() {{ "$@"; }}; {command}')
    assert not result.stderr, command


def restore_afterwards(guest):
    settings = guest.sh(f"grep . {SETTINGS} /proc/irq/*/smp_affinity_list").stdout
    # The kernel keeps some interrupts where they are.
    guest.defer("".join(f"echo {value} >{file} 2>&- || true\n" for file, value in
                        re.findall(r"^(.*?):(?:.*\[)?([^]\n]+)", settings, re.M)))


def interrupts_on_cpu_1(guest):
    return {line: int(count) for line, count in
            re.findall(r"^ *(\d+): +\d+ +(\d+)", guest.read("/proc/interrupts"), re.M)}


@pytest.mark.on("6.1", "6.12", stock_boot=True)
def test_each_command_mends_its_source(guest):
    restore_afterwards(guest)
    guest.override("/sys/kernel/mm/ksm/run", 1)
    guest.override("/proc/sys/kernel/numa_balancing", 1)
    examine(guest)  # must not spoil the next line, as a read of soft_watchdog would
    guest.override("/proc/sys/kernel/watchdog", 1)
    guest.defer("rmdir /sys/fs/cgroup/doctor")
    limited = guest.spawn("sh", "-ec", """cd /sys/fs/cgroup
        echo +cpu >cgroup.subtree_control; mkdir doctor; echo 50000 100000 >doctor/cpu.max
        echo $$ >doctor/cgroup.procs; echo ready; exec sleep 100""")
    limited.wait_for("ready")

    before = by_name(examine(guest, "--cpu", 1, "-p", limited.pid)["jitter"])
    commands = {name: line["command"] for name, line in before.items() if line["command"]}
    expected = ("irqs", "workqueues", "vmstat", "watchdog", "timer_migration", "ksm",
                "rt_throttling", "cpu_quota", "huge_pages", "compaction", "numa_balancing")
    assert [before[name]["text"] for name in expected if name not in commands] == []
    assert "boot with nohz_full=1" in before["tick"]["text"]
    assert "boot with rcu_nocbs=1" in before["rcu"]["text"]
    obey(guest, "\n".join(commands.values()))
    after = by_name(examine(guest, "--cpu", 1, "-p", limited.pid)["jitter"])
    assert [after[name] for name in commands if after[name]["state"] != "fine"] == []

    # Each of these reads takes several device interrupts. A line may fire once more as it moves.
    start = interrupts_on_cpu_1(guest)
    for _ in range(5):
        end = interrupts_on_cpu_1(guest)
    assert all(end[line] - start[line] <= 1 for line in start)


@pytest.mark.on("6.12")
def test_the_memlock_command_lifts_the_limit_of_its_shell(guest):
    memlock = by_name(examine(guest)["jitter"])["memlock"]
    assert memlock["state"] == "jitter"
    obey(guest, f'{memlock["command"]}; test "$(ulimit -l)" = unlimited')


@pytest.mark.on("nohz_full")
def test_a_nohz_full_cpu_is_chosen_and_found_quiet(guest):
    document = examine(guest)
    jitter = by_name(document["jitter"])
    assert document["cpus"] == "1"
    assert {jitter[name]["state"] for name in ("tick", "rcu", "workqueues", "timer_migration")} == {
        "fine"}
    assert jitter["isolation"]["state"] == "jitter"
    tick = by_name(examine(guest, "--cpu", 0)["jitter"])["tick"]
    assert (tick["state"], tick["command"]) == ("jitter", None)


@pytest.mark.on("6.1")
def test_tracing_and_the_port_are_as_the_kernel_and_libibverbs_have_them(guest):
    document = guest.whylat_json("doctor")
    tracing = by_name(document["tracing"])
    assert tracing["bpf"]["available"] and tracing["kernel_symbols"]["available"]
    assert not tracing["pmu"]["available"]
    events = guest.sh("ls /sys/kernel/tracing/events").stdout.split()
    assert tracing["ipi_senders"]["available"] == ("csd" in events)

    (port,) = document["ports"]
    assert (port["device"], port["netdev"], port["problem"]) == (guest.device, guest.link, None)
    listed = re.findall(r"GID\[ *(\d+)\]:\s+(?:::ffff:)?(\S+), (RoCE v\d)",
                        guest.run("ibv_devinfo", "-v").stdout)
    assert [(str(gid["index"]), gid["address"], gid["type"]) for gid in port["gids"]] == listed
    assert guest.address in [gid["address"] for gid in port["gids"]]


@pytest.mark.on("6.12")
def test_a_port_that_is_down_gets_the_command_that_raises_it(guest):
    def port():
        return next(port for port in examine(guest)["ports"] if port["device"] == "spare0")

    guest.sh("ip link add spare type dummy; rdma link add spare0 type rxe netdev spare")
    guest.defer("rdma link delete spare0; ip link delete spare")
    obey(guest, port()["command"])
    guest.sh("ip address add 198.51.100.1/24 dev spare")
    wait_until(lambda: not port()["problem"], "the port to come up")
    guest.defer("chmod 666 /dev/infiniband/uverbs*")
    guest.sh("chmod 600 /dev/infiniband/uverbs*")
    assert "this user may not open /dev/infiniband/uverbs" in port()["problem"]
