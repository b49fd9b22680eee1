"""`whylat trace --verbs` on the stand-in device."""

import json
import re

import pytest
from nic_runs import serve_perftest
from rig.standin import EFA, INFINIBAND, Nic
from rig.verdicts import blamed_ns
from rig.work_requests import (CHAIN, CHAINS, DEPTH, READS, counts, document_of, result_of,
                               start_trace, trace, untimed)
from verbs_runs import Table

BOTH = pytest.mark.parametrize("interface", ["classic", "extended"])
MS = 1_000_000


@pytest.fixture
def nic(fabric):
    return fabric.pair(Nic("nic0", INFINIBAND, "net0"))[0]


def trace_case(host, case, interface="classic"):
    document, output = trace(host, host.program("verbs_cases"), interface, case)
    return document, [json.loads(line) for line in re.findall(r"^\{.*", output, re.M)]


@BOTH
def test_every_request_is_timed(nic, interface):
    document, (own,) = trace_case(nic, "count", interface)
    assert counts(document) == {"read": READS, "write": CHAINS,
                                "unsignalled write": CHAINS * (CHAIN - 1)}
    reads = result_of(document, "read")
    assert reads["name"] == f"read, nic0 QP {own['qp']}"
    # The device takes 2 us, and the program's clock reads enclose ours.
    assert 2000 <= reads["latency"]["min"] <= reads["latency"]["p50"] <= 1.02 * own["median_ns"]
    assert not untimed(document)
    assert not any(r["open_count"] or r["abandoned_count"] for r in document["results"])


@BOTH
def test_a_pause_in_polling_is_told_from_the_fabric(nic, interface):
    document, plants = trace_case(nic, "plant", interface)
    judged = set()
    for plant in plants:
        (outlier,) = (outlier for outlier in result_of(document, "read")["outliers"]
                      if plant["from_ns"] <= outlier["start_ns"] <= plant["to_ns"])
        if outlier["incomplete"] or (plant["name"] == "fabric" and not plant["under_way_ns"]):
            continue
        judged.add(plant["name"])
        fabric_ns = blamed_ns(outlier, kind="fabric")
        if plant["name"] == "fabric":  # the program computed and slept meanwhile
            assert fabric_ns >= 0.99 * plant["under_way_ns"], outlier
        elif plant["name"] == "computes":
            # Among hundreds of events, the rest may be their unseen cost, and stays unexplained.
            own_ns = blamed_ns(outlier, name="not polling")
            is_stormy = blamed_ns(outlier) - own_ns > MS / 4
            assert not fabric_ns, outlier
            assert own_ns + is_stormy * outlier["unexplained_ns"] > 5 * MS, outlier
        else:
            assert not fabric_ns and blamed_ns(outlier, kind="blocked") > 5 * MS, outlier
    assert judged == {"fabric", "computes", "sleeps"}


def test_a_sleep_of_a_program_that_waits_for_events_proves_nothing(nic):
    document, _ = trace_case(nic, "events")
    reads = result_of(document, "read")
    assert reads["latency"]["count"] == 20 and reads["latency"]["max"] >= 20 * MS
    assert reads["unexplained_ns"] > 15 * MS
    assert not blamed_ns(reads, kind="fabric") and not blamed_ns(reads, kind="code")


def test_a_refused_request_never_began(nic):
    document, _ = trace_case(nic, "refuse")
    assert counts(document) == {"read": DEPTH} and not untimed(document)
    assert not result_of(document, "read")["abandoned_count"]


@BOTH
def test_failed_and_flushed_requests_are_abandoned(nic, interface):
    document, _ = trace_case(nic, "fail", interface)
    assert {r["name"].partition(",")[0]: r["abandoned_count"] for r in document["results"]} == {
        "read": 0, "write": 2, "unsignalled write": 2}


def test_a_request_that_its_program_leaves_is_abandoned(nic):
    reads = result_of(trace_case(nic, "leave")[0], "read")
    (left,) = (outlier for outlier in reads["outliers"] if outlier["state"] != "ended")
    assert (reads["abandoned_count"], reads["open_count"]) == (1, 0)
    assert blamed_ns(left, kind="fabric") > 19 * MS


def test_a_request_lasts_as_long_as_the_program_that_never_looks_for_it(nic):
    worst = result_of(trace_case(nic, "die")[0], "read")["outliers"][0]
    assert worst["state"] == "abandoned"
    assert blamed_ns(worst, kind="blocked", name="clock_nanosleep") > 200 * MS


def test_a_request_that_hangs_is_open(nic):
    # whylat passes its signal on to the shell, and the program outlives both.
    tracing = start_trace(nic, "sh", "-c", f"{nic.program('verbs_cases')} classic hang & wait")
    tracing.wait_for("hanging", interval=0.002)
    tracing.stop(status=None)
    reads = result_of(document_of(nic), "read")
    (hanging,) = (outlier for outlier in reads["outliers"] if outlier["state"] == "open")
    assert reads["open_count"] == 1 and blamed_ns(hanging, kind="fabric") > 19 * MS


def test_a_child_times_its_own_queue_pairs(nic):
    document, _ = trace_case(nic, "fork", "extended")
    assert [result["latency"]["count"] for result in document["results"]] == [READS, READS]
    assert untimed(document) == READS


@pytest.mark.parametrize("case, words", [
    ("bypass", "bypasses verbs: it writes"), ("idle", "posted no send"),
    ("", "opened no RDMA device")])
def test_it_says_why_there_is_nothing_to_time(nic, case, words):
    command = (nic.program("verbs_cases"), "classic", case) if case else ("true",)
    assert words in start_trace(nic, *command).wait(status=1).stderr


@pytest.mark.parametrize("kind, operation, flags, series, legs", [
    (INFINIBAND, "read", "", "read", 1), (INFINIBAND, "write", "--use_old_post_send", "write", 0),
    (EFA, "send", "-c SRD -x 0", "post to reply", 2)])
def test_it_agrees_with_perftest(fabric, kind, operation, flags, series, legs):
    client, server = fabric.pair(Nic("nic0", kind, "net0"))
    flags = f"-n 1000 {flags}"
    serving = serve_perftest(server, operation, flags)
    document, output = trace(client, "taskset", "-c", 1, f"ib_{operation}_lat", "-F",
                             *flags.split(), server.address)
    serving.wait()
    own_ns = 1000 * Table.parse(output).rows[0][4]
    median_ns = result_of(document, series)["latency"]["p50"]
    assert counts(document)[series] == 1000 and not untimed(document)
    # A send and the wait for its reply begin together, and each has stages of its own.
    assert not blamed_ns(result_of(document, operation), name="NIC, wire or the untraced peer")
    # perftest's time from post to post holds ours, and the stand-in takes 1 us each way.
    assert (2000 if legs else 1000) <= median_ns <= 1.1 * (legs or 2) * own_ns
