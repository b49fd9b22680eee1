"""`whylat trace --function` times a call however it ends, and does not change the program."""

import pytest
from function_calls import ELSEWHERE, LEFT, NAP_NS, REST_NS, RETURNING, check_calls, trace_cases
from rig.verdicts import blamed_ns
from tracing import counts_of, results_by_name


@pytest.mark.parametrize("calls", [RETURNING, LEFT, ELSEWHERE],
                         ids=["tail calls", "abandoned", "coroutines and children"])
def test_every_way_out_is_timed_whole(host, calls):
    check_calls(host, calls)


def test_static_cxx_may_throw(host):
    check_calls(host, {"qsort": LEFT["libc:qsort"], "jumps_out": LEFT["jumps_out"]},
                program="function_exits_static")


def test_dlsym_finds_its_caller_and_an_ifunc_is_resolved(host):
    document = trace_cases(host, ["libc:dlsym", "libc:wcslen"], "finds_next", "measures")
    assert counts_of(document) == {"libc:dlsym": 10, "libc:wcslen": 10}


def test_a_tail_call_from_an_unknown_caller_is_timed_whole_or_counted_as_lost(host):
    document = trace_cases(host, ["tail_plt"], "tail_by_pointer")
    latency = results_by_name(document)["tail_plt"]["latency"]
    assert latency["count"] + document["lost"]["reasons"]["untimed"] == 10
    assert latency["min"] >= NAP_NS


def test_a_longjmp_that_no_probe_sees_does_not_stretch_the_call(host):
    result = results_by_name(trace_cases(host, ["jumps_unseen"], "jumps_unseen"))["jumps_unseen"]
    assert (result["latency"]["count"], result["abandoned_count"]) == (10, 10)
    assert result["latency"]["min"] < REST_NS / 2


def test_a_call_that_hangs_is_open_and_fails_a_budget(host):
    tracer = host.spawn_whylat("trace", "--json", "-", "-f", "hangs", "--threshold", "1ms",
                               "--fail-above", "max=10ms", "-D", 0.5, "--",
                               host.program("function_exits"), "hangs")
    result = results_by_name(tracer.wait(status=3).json())["hangs"]
    (outlier,) = result["outliers"]
    assert (outlier["state"], result["open_count"]) == ("open", 1)
    assert blamed_ns(outlier, kind="blocked") >= REST_NS


def test_stripped_go_grows_stacks_changes_threads_and_panics(host):
    results = results_by_name(host.whylat_json(
        "trace", "-f", "main.handle", "-f", "main.fails", "--label", "arg0", "--threshold", "1ms",
        "--", host.program("goroutines")))
    for name, count, abandoned in ("main.handle", 200, 0), ("main.fails", 10, 10):
        result = results[name]
        assert (result["latency"]["count"], result["abandoned_count"]) == (count, abandoned)
        assert result["latency"]["min"] >= 2e6
    assert {outlier["label"] for outlier in results["main.handle"]["outliers"]} == {"/orders"}


def test_rust_may_panic(host):
    document = host.whylat_json("trace", "-f", "book::add", "--", host.program("panics"))
    result = results_by_name(document)["book::add"]
    assert (result["latency"]["count"], result["abandoned_count"]) == (10, 5)
    assert NAP_NS <= result["latency"]["min"] and result["latency"]["p50"] < REST_NS
