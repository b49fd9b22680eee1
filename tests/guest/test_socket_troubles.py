"""Delay and loss under `run` over TCP and UDP, planted with netem."""

import re

import pytest

from rig.verdicts import blamed_ns

pytestmark = pytest.mark.on("6.12")


def run_under(guest, trouble, *flags):
    guest.sh(f"tc qdisc add dev lo root netem {trouble}")
    guest.defer("tc qdisc del dev lo root")
    return guest.whylat_json("run", "--transport", *flags)


def count_in_kernel(guest, transport):
    if transport == "udp":
        return int(re.findall(r"dropped (\d+)", guest.sh("tc -s qdisc show dev lo").stdout)[0])
    names, values = re.findall(r"^Tcp: (.*)", guest.read("/proc/net/snmp"), re.M)
    return int(dict(zip(names.split(), values.split()))["RetransSegs"])


@pytest.mark.parametrize("transport, name", [("tcp", "retransmission"), ("udp", "lost datagram")])
def test_a_loss_is_named_and_counted(guest, transport, name):
    document = run_under(guest, "loss 2%", transport, "-n", 400, "--threshold", "150ms")
    (result,) = document["results"]
    assert result["latency"]["count"] == 400
    assert blamed_ns(result, kind="fabric", name=name) > result["excess_ns"] / 2
    counted = sum(counter["increase"] for counter in document["counters"]
                  if counter["name"] == f"{name}s")
    # The kernel's counts hold the warm-up too.
    assert 0 < counted <= count_in_kernel(guest, transport)


def test_a_path_that_is_always_slow_shows_in_the_median(guest):
    (result,) = run_under(guest, "delay 25ms", "udp", "-n", 30)["results"]
    top = result["typical"][0]
    assert (top["kind"], top["name"]) == ("fabric", "network") and top["ns"] >= 45_000_000


def test_a_flow_that_fills_a_queue_shows_in_the_loaded_median(guest):
    guest.sh("tc qdisc add dev lo root tbf rate 8mbit burst 70k limit 140k")
    guest.defer("tc qdisc del dev lo root")
    document = guest.whylat_json("run", "--transport", "udp", "--load", "-n", 8)
    idle, loaded = document["results"]
    assert loaded["latency"]["p50"] > 5 * idle["latency"]["p50"]
    assert loaded["typical"][0]["name"] == "network"
    assert 4e6 < int(document["facts"]["local"]["load_bits_per_second"]) < 9e6
