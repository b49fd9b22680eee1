"""whylat on arm64, whose emulated CPU is also the only one here with a hardware PMU."""

import pytest
from profiles import check_split, hot_spots, split_command
from rig.verdicts import blamed_ns, check_invariants


@pytest.mark.on("arm64")
@pytest.mark.parametrize("operation", ["write", "send", "read", "atomic"])
def test_verbs_over_soft_roce(guest, operation):
    document = guest.whylat_json("run", "--op", operation, "-D", "300ms")
    check_invariants(document)
    assert document["transport"] == "verbs" and document["results"][0]["latency"]["count"] > 0
    assert document["traced"]["local"]


@pytest.mark.on("arm64")
def test_a_sampled_loop_is_explained(guest):
    document = guest.whylat_json("run", "--transport", "spin", "-D", 1, "--sample")
    check_invariants(document)
    (result,) = document["results"]
    assert document["facts"]["local"]["sample.event"] == "cycles"
    assert any(row["object"] == "whylat" and row["symbol"] for row in result["samples"]["rows"])
    assert blamed_ns(result, kind="timer") > 0


@pytest.mark.on("arm64")
def test_doctor_finds_the_pmu(guest):
    offers = {row["name"]: row["available"] for row in guest.whylat_json("doctor")["tracing"]}
    assert offers["pmu"] and not offers["precise_sampling"]


@pytest.mark.on("arm64-icount")
def test_cycles_and_instructions_overflow(guest):
    """Here an instruction takes one cycle and one nanosecond."""
    cycles = guest.whylat_json("profile", "--", *split_command(guest, 40))
    check_split(cycles)
    assert (cycles["event"]["name"], cycles["event"]["precise"]) == ("cycles", 0)
    assert cycles["core"]["gigahertz"] == pytest.approx(1, rel=0.05)
    assert cycles["core"]["instructions_per_cycle"] == pytest.approx(1, rel=0.05)

    # QEMU notices an overflow of instructions only at the next access to the PMU: the cycles'.
    counted = guest.whylat_json("profile", "-e", "instructions/period=200000/pp", "-e",
                                "cycles/period=30000/", "--", *split_command(guest, 40))
    check_split(counted)
    assert counted["event"]["mechanism"] == "none"
    assert counted["weight"] == pytest.approx(counted["event"]["counted"], rel=0.02)
    assert any("instructions are not time" in caveat for caveat in counted["caveats"])


@pytest.mark.on("arm64-icount")
def test_multiplexing_is_reported(guest):
    document = hot_spots(guest, "unsized", 5e7, "-e", ",".join(["instructions"] * 8), "-c", 1000000)
    assert document["event"]["multiplexed"]
    assert any("took turns" in caveat for caveat in document["caveats"])
