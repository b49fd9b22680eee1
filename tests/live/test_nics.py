"""whylat on the NICs that clusters have, as the stand-in device imitates them."""

import re
import time

import pytest
from nic_runs import facts, measure, serve, serve_perftest, start, start_perftest
from rig import debian
from rig.standin import EFA, FIRST_IRQ, INFINIBAND, IRDMA, IRDMA_IWARP, ROCE, Nic
from verbs_runs import OPERATIONS, Table, counts, document_of

# The management port sorts first.
CLUSTER = (Nic("mlx5_0", ROCE, "eth0"), Nic("mlx5_1", INFINIBAND, "ib0"))
LEAD_IN = 64  # iterations that come before the counted ones
PORT_ERROR, COMMUNICATION_ESTABLISHED, SM_CHANGE = 10, 4, 13


def across(fabric, nics, *flags):
    client, server = fabric.pair(*nics)
    serving = serve(server, "--once")
    document = measure(client, server.address, *flags)
    serving.wait()
    return document


@pytest.mark.parametrize("operation", OPERATIONS)
def test_infiniband_carries_every_operation_with_perftests_ordering(fabric, operation):
    document = across(fabric, CLUSTER[1:], "--op", operation)
    assert counts(document) == [50] and document["results"][0]["latency"]["min"] >= 1900
    assert "gid" not in facts(document)
    assert set(fabric.log("register")) == {"strict" if operation == "write" else "relaxed"}


@pytest.mark.parametrize("operation", ["write", "read"])
def test_the_median_is_split_between_the_fabric_and_the_loops(fabric, operation):
    client, server = fabric.pair(*CLUSTER[1:])
    serve(server, "--once")
    run = start(client, "run", server.address, "-n 100000 --json - --op", operation)
    (result,) = document_of(run.wait())["results"]
    assert sum(part["ns"] for part in result["typical"]) == result["latency"]["p50"]
    # The stand-in takes 1 us each way. For a write it spends that inside the post.
    assert {part["kind"] for part in result["typical"]} <= {"fabric", "code"}
    assert result["typical"][0]["name"] == {"read": "NIC or wire", "write": "own code"}[operation]


def test_relaxed_ordering_can_be_turned_off_at_both_ends(fabric):
    document = across(fabric, CLUSTER[1:], "--op send --disable_pcie_relaxed")
    assert (facts(document)["relaxed_ordering"], set(fabric.log("register"))) == ("no", {"strict"})


@pytest.mark.parametrize("interface, flags, device", [
    ("ib0", "", "mlx5_1"), ("eth0", "", "mlx5_0"), ("ib0", "-R", "mlx5_1")])
def test_the_address_chooses_the_port(fabric, interface, flags, device):
    client, server = fabric.pair(*CLUSTER)
    serve(server)
    assert facts(measure(client, server.addresses[interface], flags))["device"] == f"{device}:1"
    assert set(fabric.log("queue pair")) == {device}


def test_two_namespaces_of_one_kernel_take_different_cpus(fabric):
    client, server = fabric.pair(*CLUSTER[:1])
    server.spawn_whylat("serve", "--once").wait_for("listening")
    document = client.whylat_json("run", server.address, "--transport", "udp", "-n", 50)
    assert facts(document)["cpu"] != document["facts"]["remote"]["cpu"]


def test_an_ipoib_address_chooses_its_rail(fabric):
    client, server = fabric.pair(*(Nic(f"mlx5_{n}", INFINIBAND, f"ib{n}") for n in range(3)))
    serve(server)
    measure(client, server.addresses["ib1"])
    assert set(fabric.log("queue pair")) == {"mlx5_1"}


def test_infiniband_wins_a_tie(fabric):
    client, server = fabric.pair(*CLUSTER)
    assert facts(measure(client))["link_type"] == "InfiniBand"
    assert f"whylat run {server.addresses['ib0']} " in serve(server).wait_for("whylat run.*")[0]


@pytest.mark.parametrize("node", [0, 1])
def test_the_loop_runs_on_the_node_of_the_chosen_port(fabric, node):
    client, _ = fabric.pair(Nic("mlx5_0", ROCE, "eth0", numa_node=1 - node),
                            Nic("mlx5_1", INFINIBAND, "ib0", numa_node=node))
    two_nodes = """for cpu in /sys/devices/system/cpu/cpu[01]; do
                       mount -t tmpfs none $cpu; mkdir $cpu/node${cpu##*cpu}; done
                   mount -t tmpfs none /sys/devices/system/node
                   for n in 0 1; do mkdir /sys/devices/system/node/node$n
                       echo $n >/sys/devices/system/node/node$n/cpulist; done"""
    client.sh(two_nodes)
    run = client.run("taskset", "-c", "0,1", client.binary, "run", "--no-trace", "-n", 5)
    assert f"on cpu {node}, peer" in run.stderr


def test_efa_works_without_a_flag(fabric):
    client, server = fabric.pair(Nic("rdmap0s6", EFA, "eth0"))
    serve(server)
    document = measure(client, server.address, "-n 500")
    assert (facts(document)["connection"], facts(document)["inline"]) == ("SRD", "32")
    assert counts(document) == [500]
    assert facts(measure(client, server.address, "--op send -c UD"))["connection"] == "UD"
    sizes = [result["message_bytes"] for result in measure(client, server.address, "-a")["results"]]
    assert sizes == [2 ** n for n in range(1, 14)]


@pytest.mark.parametrize("kind, connects_by_cm", [(IRDMA, "no"), (IRDMA_IWARP, "yes")])
@pytest.mark.parametrize("operation", ["write", "read"])
def test_irdma_works_without_a_flag(fabric, kind, connects_by_cm, operation):
    nics = (Nic("irdma0", kind, "eth0"), Nic("irdma1", kind, "eth1"))
    client, server = fabric.pair(*nics)
    serve(server)
    found = facts(measure(client, server.addresses["eth1"], "--op", operation))
    assert (found["rdma_cm"], found["inline"]) == (connects_by_cm,
                                                   "101" if operation == "write" else "0")
    assert set(fabric.log("queue pair")) == {"irdma1"}


@pytest.mark.parametrize("kind, flags, message", [
    (EFA, "--op write", "on EFA (-c SRD) whylat measures only sends"),
    (EFA, "--op send -c RC", "has only SRD and UD"),
    (EFA, "-R", "leave out -R"),
    (EFA, "-s 9000", "up to 8928 bytes"),
    (EFA, "-I 33", "at most 32 bytes inline"),
    (INFINIBAND, "--op send -c SRD", "only EFA has SRD"),
    (IRDMA, "-c UC", "has no UC queue pairs"),
    (IRDMA, "--op atomic", "has no atomic operations"),
    (IRDMA_IWARP, "--op send -c UD", "has only RC"),
])
def test_what_a_nic_lacks_is_named(fabric, kind, flags, message):
    client, _ = fabric.pair(Nic("nic0", kind, "net0"))
    assert message in start(client, "run", "--no-trace -n 5", flags).wait(status=1).stderr


@pytest.mark.parametrize("kind", [INFINIBAND, EFA, IRDMA], ids=lambda kind: kind.driver)
def test_events_take_the_vector_that_interrupts_the_loops_cpu(fabric, kind):
    client, _ = fabric.pair(Nic("nic0", kind, "net0"))
    client.change(f"/proc/irq/{FIRST_IRQ + 2}/effective_affinity_list", 1)
    assert facts(measure(client, "--op send -e"))["completion_vector"] == "2"
    assert sorted(fabric.log("vector")) == ["0", "2"]
    assert facts(measure(client, "--op send -e -X 3"))["completion_vector"] == "3"


def test_the_devices_events_and_counters_reach_the_report(fabric):
    names = ["rp_cnp_handled", "rx_out_of_buffer", "oos_drop_count"]
    client, _ = fabric.pair(Nic("nic0", ROCE, "eth0",
                                counters={f"hw_counters/{name}": 10 for name in names}))
    run = client.spawn_whylat("run", "--op", "read", "-D", 100, "--json", "-",
                              env={"LD_PRELOAD": client.program("libpausing_link.so")})
    run.wait_for("measuring")
    for event in (COMMUNICATION_ESTABLISHED, PORT_ERROR, SM_CHANGE, PORT_ERROR):
        fabric.raise_event(event)
    for name in names:
        client.change(f"/sys/class/infiniband/nic0/ports/1/hw_counters/{name}", 15)
    result = run.stop(status=0)
    rises = {counter["name"]: counter["increase"] for counter in document_of(result)["counters"]}
    assert [rises[name] for name in [*names, "rx_prio3_pause"]] == [5, 5, 5, 7]
    assert re.search(r"nic0:1 reported: event 10, event 13$", result.stderr, re.M)
    assert re.search(r"all jobs on the port: .*rx_prio3_pause \+7", result.stderr)


@pytest.mark.parametrize("foreign_retries, name", [(0, "retransmission"), (100, "NIC or wire")])
def test_a_retry_counter_names_a_wait_unless_it_rises_for_another_job(fabric, foreign_retries,
                                                                      name):
    counter = "hw_counters/local_ack_timeout_err"
    path = f"/sys/class/infiniband/nic0/ports/1/{counter}"
    client, _ = fabric.pair(Nic("nic0", INFINIBAND, "ib0", counters={counter: 0}))
    run = start(client, "run", "--op read -D 100 --threshold 100ms --json -")
    run.wait_for("measuring")
    for _ in range(LEAD_IN + 1):
        fabric.delay_a_completion(1)
    for count in range(foreign_retries):
        client.change(path, count + 1)
        time.sleep(0.02)
    fabric.delay_a_completion(150_000_000)
    client.change(path, foreign_retries + 1)
    (result,) = document_of(run.stop(status=0))["results"]
    assert [cause["name"] for cause in result["causes"] if cause["kind"] == "fabric"] == [name]


def launcher_of(release):
    return ("",) if release == "bookworm" else debian.perftest(release)


@pytest.mark.parametrize("release", ["bullseye", "bookworm", "trixie"])
@pytest.mark.parametrize("operation, flags", [("write", ""), ("send", "-R")])
def test_against_each_debians_perftest_server(fabric, release, operation, flags):
    client, server = fabric.pair(*CLUSTER)
    address = server.addresses["ib0"]
    serving = serve_perftest(server, operation, "-d mlx5_1", flags, launcher=launcher_of(release))
    document = measure(client, address, "--perftest --op", operation, flags)
    assert (counts(document), facts(document)["device"]) == ([49], "mlx5_1:1")
    assert Table.parse(serving.wait().stdout).rows[0][1] == 50


@pytest.mark.parametrize("release", ["bullseye", "bookworm", "trixie"])
@pytest.mark.parametrize("operation, flags", [("atomic", ""), ("write", "-R")])
def test_serving_each_debians_perftest_client(fabric, release, operation, flags):
    client, server = fabric.pair(*CLUSTER[1:])
    serving = serve(server, "--perftest --no-trace -n 50 --op", operation, flags)
    run = start_perftest(client, operation, flags, server.address, launcher=launcher_of(release))
    assert Table.parse(run.wait().stdout).rows[0][1] == 50
    serving.wait()


def test_against_perftest_on_efa(fabric):
    client, server = fabric.pair(Nic("rdmap0s6", EFA, "eth0"))
    serving = serve_perftest(server, "send", "-c SRD -x 0")
    assert counts(measure(client, server.address, "--perftest")) == [49]
    serving.wait()


def test_harmless_flags_of_perftest_are_taken(fabric):
    client, _ = fabric.pair(*CLUSTER)
    flags = "--no-trace -q 1 -o 1 -l 1 -t 1 --cpu_util --output latency -n 50 --json report"
    result = start(client, "run", flags).wait()
    mean_ns = int(re.search(r'"mean": *(\d+)', client.read("report"))[1])
    assert float(result.stdout) == pytest.approx(mean_ns / 2000, abs=0.001)
    assert client.whylat("run", "-h").stdout == client.whylat("run", "--help").stdout


@pytest.mark.parametrize("kind, only_its_event, name", [
    (ROCE, False, "NIC or wire"), (ROCE, True, "completion interrupt"),
    (IRDMA, True, "NIC, wire or completion interrupt")])
def test_timestamps_tell_a_late_event_from_a_slow_fabric(fabric, kind, only_its_event, name):
    client, server = fabric.pair(Nic("nic0", kind, "eth0"))
    serve(server, "--once")
    run = start(client, "run", server.address, "--op send -e -D 100 --threshold 20ms --json -")
    run.wait_for("measuring")
    for _ in range(6):
        time.sleep(0.05)
        fabric.delay_a_completion(30_000_000, only_its_event)
    document = document_of(run.stop())
    assert facts(document)["completion_timestamps"] == ("yes" if kind is ROCE else "no")
    named = [cause for cause in document["results"][0]["causes"] if cause["name"] == name]
    assert sum(cause["ns"] for cause in named) > 50_000_000, document["results"][0]["causes"]
    assert name == "completion interrupt" or named[0]["detail"].startswith("on the way")
