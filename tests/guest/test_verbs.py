"""The verbs loop on Soft-RoCE: every operation, connection and flag, in one guest and in two."""

import json
import re

import pytest
from accuracy.stage import Window, parse_windows
from rig.verdicts import blamed_ns, causes
from verbs_runs import OPERATIONS, Table, counts, document_of, measure, serve, start

ON_BOTH_KERNELS = pytest.mark.on("6.1", "6.12")
ON_ONE_KERNEL = pytest.mark.on("6.12")
HOG_NS = 100_000_000


def was_timed(window, result):
    """The loop leads in untimed, and pauses for a collector that shares its CPU."""
    return result["start_ns"] < window.start and not any(
        window.overlap(Window(pause["start_ns"], pause["end_ns"])) > 0
        for pause in result["pauses"])


def explain_hog(client, *flags, victim=None):
    """A traced run during which a real-time task takes the CPU of `victim`'s loop."""
    victim = victim or client
    for count in (2, 4, 8):
        run = start(client, "run", "-D 100 --cpu 1 --threshold 50ms --json -", *flags)
        run.wait_for("measuring")
        hog = victim.run(victim.program("inject"), "hog", "name=hog", "cpu=1", "priority=50",
                         f"count={count}", f"length={HOG_NS}", f"period={3 * HOG_NS}")
        document = document_of(run.stop(status=0))
        if victim is not client or any(was_timed(window, document["results"][0])
                                       for window in parse_windows(hog.stdout)):
            break
    return document


@ON_BOTH_KERNELS
@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_runs_and_is_explained(guest, operation):
    document = explain_hog(guest, "--op", operation)
    facts = document["facts"]["local"]
    assert re.match(rf"rxe0:1  RC {operation}  .*MTU 1024  GID \d+ \(RoCE v2, 192.0.2.1\)",
                    facts["headline"])
    assert blamed_ns(document["results"][0], kind="preempt", name="hog", side="local") > HOG_NS / 2


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_is_explained_between_two_hosts(pair, operation):
    client, server = pair
    serving = serve(server, "--cpu 1")
    # The CPU at the far end of a read or an atomic has no part in it.
    side = "remote" if operation in ("write", "send") else "local"
    document = explain_hog(client, server.address, "--op", operation,
                           victim=server if side == "remote" else client)
    serving.stop()
    (result,) = document["results"]
    assert {cause["side"] for cause in causes(result, kind="preempt", name="hog")} == {side}
    assert blamed_ns(result, kind="preempt", name="hog") > HOG_NS / 2


@ON_ONE_KERNEL
def test_a_late_wake_up_after_a_completion_event_is_explained(guest):
    # Or the hog may hold up the device's worker instead, and there is no event to wake up for.
    guest.confine_workqueues(0)
    document = explain_hog(guest, "--op send -e")
    assert document["facts"]["local"]["headline"].count("events") == 1
    assert blamed_ns(document["results"][0], kind="preempt", name="hog", side="local") > HOG_NS / 2


@ON_ONE_KERNEL
@pytest.mark.parametrize("flags, headline", [
    ("--op write -c UC", "UC write"),
    ("--op send -c UC", "UC send"),
    ("--op send -c UD", "UD send"),
    ("--op write -R", "RC write .* rdma_cm"),
    ("--op read -R -e", "RC read .* rdma_cm  events"),
    ("--op send -c UD -R -e", "UD send .* rdma_cm  events"),
    ("--op atomic -A CMP_AND_SWAP -e -X 1", "RC atomic .* events"),
    ("--op send -I 0 -r 2 -s 64K -m 256 -F", "RC send  inline 0  MTU 256"),
    ("-d rxe0 -i 1 -x 1 --pkey_index 0", "rxe0:1 .* GID 1 "),
])
def test_connections_and_flags(guest, flags, headline):
    document = measure(guest, flags)
    assert re.search(headline, document["facts"]["local"]["headline"])
    assert counts(document) == [20]


def resources(guest, kind):
    """Those of processes, as the kernel lists them."""
    listed = json.loads(guest.run("rdma", "-j", "resource", "show", kind).stdout)
    return [resource for resource in listed if "pid" in resource]


@ON_ONE_KERNEL
def test_the_kernel_sees_the_queue_pairs_and_buffers_that_were_asked_for(guest):
    run = start(guest, "run", "--no-trace -D 100 --interval 10ms -c UC -s 1000 --json -",
                "-S 3 --tclass 96 -u 20")
    run.wait_for("measuring")
    assert [(qp["type"], qp["state"]) for qp in resources(guest, "qp")] == [("UC", "RTS")] * 2
    assert [mr["mrlen"] for mr in resources(guest, "mr")] == [1000] * 4
    assert document_of(run.stop(status=0))["facts"]["local"]["traffic_class"] == "96"
    assert resources(guest, "qp") == resources(guest, "mr") == []


@ON_ONE_KERNEL
def test_all_sizes_of_a_datagram_end_at_the_mtu(guest):
    output = start(guest, "run", "--no-trace --op send -c UD -m 256 -a -n 5 --format perftest")
    rows = Table.parse(output.wait().stdout).rows
    assert [row[:2] for row in rows] == [[2 ** power, 5] for power in range(1, 9)]


@pytest.mark.parametrize("flags", ["--op send -c UD", "--op write -R", "--op send -c UD -R"])
def test_the_server_follows_its_client(pair, flags):
    client, server = pair
    serving = serve(server, "--once")
    assert counts(measure(client, server.address, flags)) == [20]
    serving.wait()


def test_ipv6_and_host_names(pair):
    client, server = pair
    for number, guest in enumerate(pair, start=1):
        address = f"2001:db8::{number}/64 dev {guest.link}"
        guest.sh(f"ip address add {address} nodad")
        guest.defer(f"ip address delete {address}")
    client.sh("cp /etc/hosts /tmp/hosts; echo 2001:db8::2 far-end >>/etc/hosts")
    client.defer("cp /tmp/hosts /etc/hosts")
    serve(server)
    for flags in ("far-end", "2001:db8::2 -R", f"{server.address} --ipv6"):
        assert measure(client, flags)["facts"]["local"]["gid"].endswith("(RoCE v2, 2001:db8::1)")
