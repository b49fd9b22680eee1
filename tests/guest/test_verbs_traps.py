"""What people report against RDMA latency tools ends in a result, or in a message with the fix."""

import re

import pytest
from verbs_runs import (NOBODY, PORT, Table, counts, document_of, measure, refusal, serve,
                        serve_perftest, start)

pytestmark = pytest.mark.on("6.12")
MTU = 1024
USABLE_GID = r"give a usable one: .*\b1 \(RoCE v2, 192\.0\.2\.\d\)"


@pytest.mark.parametrize("index", [9, 100000])
def test_an_empty_or_out_of_range_gid_lists_the_usable_ones(guest, index):
    assert re.search(rf"GID {index} is empty or out of range; .*{USABLE_GID}",
                     refusal(guest, "-x", index))


def test_a_gid_of_the_wrong_family_lists_the_usable_ones(pair):
    client, server = pair
    serve(server, "-x 0")
    message = refusal(client, server.address)
    assert re.search(rf"GID 0 \(RoCE v2, fe80:.* differs in its IP .*{USABLE_GID}", message)
    assert "fe80" not in message.partition("usable one")[2]


def test_a_device_or_port_that_does_not_exist_lists_those_that_do(guest):
    for flags in ("-d mlx5_0", "-i 2"):
        assert "this host has rxe0:1 (RoCE, ACTIVE)" in refusal(guest, flags)


def test_no_device_names_the_fix(guest):
    hidden = "mount -t tmpfs none /sys/class/infiniband; exec \"$0\" run --transport verbs"
    result = guest.run("unshare", "--mount", "sh", "-ec", hidden, guest.binary, status=1)
    assert "no RDMA device" in result.stderr and "rdma link add" in result.stderr


@pytest.mark.parametrize("operation", ["write", "send", "read"])
def test_sizes_around_the_mtu(guest, operation):
    for size in (MTU - 1, MTU, MTU + 1):
        document = measure(guest, "--op", operation, "-s", size)
        assert document["facts"]["local"]["mtu"] == str(MTU)
        assert counts(document) == [20]


def test_a_datagram_fills_the_mtu_and_no_more(guest):
    assert counts(measure(guest, "--op send -c UD -s", MTU)) == [20]
    assert f"MTU of {MTU} bytes" in refusal(guest, "--op send -c UD -s", MTU + 1)


def test_different_mtus_at_the_two_ends(pair):
    client, server = pair
    server.override(f"/sys/class/net/{server.link}/mtu", 1000)
    server.run("sh", "-c", "until ibv_devinfo | grep -q 'active_mtu.*512'; do :; done")
    serving = serve(server, "--once")
    document = measure(client, server.address, "-s 3000")
    assert (document["facts"]["local"]["mtu"], counts(document)) == ("512", [20])
    serving.wait()
    serving = serve_perftest(server, "send", "-n 20 -s 3000")
    document = measure(client, server.address, "--perftest --op send -s 3000")
    assert document["facts"]["local"]["mtu"] == "512"
    serving.wait()


def test_an_inline_size_above_the_limit_names_the_limit(guest):
    limit = int(re.search(r"at most (\d+) bytes inline, not 4000", refusal(guest, "-I 4000"))[1])
    assert measure(guest, "-I", limit, "-s", limit)["facts"]["local"]["inline"] == str(limit)
    assert f"at most {limit} bytes" in refusal(guest, "-I", limit + 1)


def test_a_low_memlock_limit_names_the_amount_needed(guest):
    def run_with(kib, status):
        return guest.run("prlimit", f"--memlock={kib * 1024}", *NOBODY, guest.binary, "run",
                         "--op", "read", "-s", "128K", "-n", 5, "--no-trace", status=status)

    message = run_with(64, status=1).stderr
    assert "only 64 KiB" in message
    assert "RC read" in run_with(int(re.search(r"ulimit -l (\d+)", message)[1]), status=0).stdout


def take_link_down(guest):
    # Once its link has been down, Soft-RoCE no longer carries rdma_cm's messages.
    guest.defer(f"""ip link set {guest.link} up; rdma link delete {guest.device}
                    rdma link add {guest.device} type rxe netdev {guest.link}
                    chmod 666 /dev/infiniband/*""")
    guest.sh(f"ip link set {guest.link} down")


def test_a_port_that_is_down(guest):
    take_link_down(guest)
    assert re.search("port rxe0:1 is DOWN; .*bring its network interface up",
                     refusal(guest, "--transport verbs"))


@pytest.mark.parametrize("peer", ["whylat", "perftest"])
def test_a_port_that_goes_down_ends_the_run_with_its_results(pair, peer):
    client, server = pair
    if peer == "whylat":
        serving = serve(server, "--once")
    else:
        serve_perftest(server, "read")
    run = start(client, "run", server.address, "--no-trace --op read -D 100 --timeout 5 --json -",
                "-u 17", "--perftest" if peer == "perftest" else "")
    run.wait_for("measuring")
    packets = f"/sys/class/infiniband/{client.device}/ports/1/hw_counters/rcvd_pkts"
    client.sh(f"n=$(cat {packets}); until [ $(cat {packets}) -gt $((n + 10)) ]; do :; done")
    take_link_down(client)
    result = run.wait(timeout=20, status=1)
    assert "port rxe0:1 went down" in result.stderr
    assert counts(document_of(result))[0] > 0
    if peer == "whylat":
        serving.wait(timeout=20, status=1)


@pytest.mark.parametrize("flags", ["", "--perftest", "--perftest -R"])
def test_a_port_in_use_is_named(guest, flags):
    serve_perftest(guest, "write", "-R" if "-R" in flags else "")
    message = start(guest, "serve", flags).wait(status=1).stderr
    assert re.search(rf"port {PORT} .*Address already in use.* -p", message)


def test_a_peer_of_the_other_kind_is_named(guest):
    serving = serve_perftest(guest, "write")
    assert "--perftest" in refusal(guest, guest.address)
    serving.stop()
    serving = serve(guest)
    assert "if it is 'whylat serve'" in refusal(guest, guest.address, "--perftest")
    serving.stop()
    serving = serve(guest, "--perftest")
    assert "--perftest" in refusal(guest, guest.address)
    assert "the peer is whylat" in serving.wait(status=1).stderr


def test_ends_that_were_given_different_connections(guest):
    serve(guest, "-c UC")
    assert "the server and the client differ in -c" in refusal(guest, guest.address)


def test_a_duration_gives_the_full_tail(guest):
    result = start(guest, "run", "--no-trace --op read -D 300ms --format perftest").wait()
    table = Table.parse(result.stdout)
    assert table.heading.split()[:5] == ["#bytes", "#iterations", "t_avg[usec]", "tps", "average"]
    ((size, _, mean, per_second, low, high, median, _, p99, p99_9),) = table.rows
    assert size == 2 and low <= median <= p99 <= p99_9 <= high
    assert per_second == pytest.approx(1e6 / mean, rel=0.01)
