"""`whylat trace --verbs` on Soft-RoCE, with the real libibverbs."""

import re
from pathlib import Path

import pytest
from rig.work_requests import (CHAIN, CHAINS, READS, SHARED_WRITES, counts, result_of, trace,
                               untimed)
from verbs_runs import PATIENT, Table, serve_perftest

COUNT = 200


@pytest.mark.on("6.12", "arm64")
def test_requests_are_timed_through_dlopen(guest):
    document, _ = trace(guest, guest.program("verbs_cases"), "extended", "count")
    assert counts(document) == {"read": READS, "write": CHAINS,
                                "unsignalled write": CHAINS * (CHAIN - 1)}


@pytest.mark.on("6.12")
@pytest.mark.parametrize("interface", ["classic", "extended"])
def test_threads_share_a_queue_pair(guest, interface):
    document, _ = trace(guest, guest.program("verbs_cases"), interface, "share")
    assert counts(document) == {"write": SHARED_WRITES, "unsignalled write": SHARED_WRITES}
    assert not untimed(document)


def agrees(ours_ns, own_us, least=0.6):
    """The program's time holds ours, and also its own work between two requests."""
    print(f"whylat {ours_ns / 1000:.1f} us, the program {own_us:.1f} us")
    return least <= ours_ns / 1000 / own_us <= 1.1


@pytest.mark.parametrize("operation, series, legs, least", [
    ("read", "read", 1, 0.6), ("send", "post to reply", 2, 0.6), ("write", "write", 2, 0.2)])
def test_requests_of_debians_perftest(pair, operation, series, legs, least):
    client, server = pair
    serving = serve_perftest(server, operation, "-n", COUNT)
    document, output = trace(client, f"ib_{operation}_lat", "-F", *PATIENT, "-n", COUNT,
                             server.address)
    serving.wait()
    assert counts(document)[series] == COUNT and not untimed(document)
    assert agrees(result_of(document, series)["latency"]["p50"],
                  legs * Table.parse(output).rows[0][4], least)


def test_requests_of_debians_fi_pingpong(pair):
    client, server = pair
    # A guest has no /etc/alternatives, through which libfabric finds this library.
    library = Path("/usr/lib/x86_64-linux-gnu/libpsm_infinipath.so.1")
    (client.directory / library.name).symlink_to(library.resolve())
    command = ("env", f"LD_LIBRARY_PATH={client.directory}",
               "fi_pingpong", "-p", "verbs", "-e", "msg", "-S", 64, "-I", COUNT)
    serving = server.spawn(*command)
    server.wait_for_listener(47592)
    document, output = trace(client, *command, server.address)
    serving.wait()
    replies = result_of(document, "post to reply")["latency"]
    assert replies["count"] >= COUNT and not untimed(document)
    assert agrees(replies["mean"], 2 * float(re.findall(r"^64 .*", output, re.M)[0].split()[6]))


def test_requests_of_debians_ucx_perftest(pair):
    client, server = pair
    command = ("ucx_perftest", "-t", "am_lat", "-x", "rc_verbs", "-d", "rxe0:1", "-n", COUNT,
               "-w", 0)
    serving = server.spawn(*command)
    server.wait_for_listener(13337)
    document, output = trace(client, *command, server.address)
    serving.wait()
    replies = result_of(document, "post to reply")["latency"]
    assert replies["count"] >= 0.9 * COUNT and not untimed(document)
    assert agrees(replies["p50"], 2 * float(re.findall(r"^Final:.*", output, re.M)[0].split()[2]))
