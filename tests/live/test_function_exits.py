"""`whylat trace --function` times a call however it ends, and does not change the program."""

import pytest
from function_calls import EXITS, NAP_NS, REST_NS, check_calls, trace_case


@pytest.mark.parametrize("function, case, count, abandoned", EXITS)
def test_every_way_out_is_timed_whole(host, function, case, count, abandoned):
    check_calls(trace_case(host, function, case)[1], count, abandoned)


@pytest.mark.parametrize("function, case", [("libc:dlsym", "finds_next"),
                                            ("libc:wcslen", "measures")])
def test_dlsym_finds_its_caller_and_an_ifunc_is_resolved(host, function, case):
    assert trace_case(host, function, case)[1]["latency"]["count"] == 10


def test_a_tail_call_from_an_unknown_caller_is_timed_whole_or_counted_as_lost(host):
    document, result = trace_case(host, "tail_plt", "tail_by_pointer")
    untimed = document["lost"]["reasons"]["untimed"]
    assert result["latency"]["count"] + untimed == 10
    assert result["latency"]["min"] >= NAP_NS


def test_a_longjmp_that_no_probe_sees_does_not_stretch_the_call(host):
    result = trace_case(host, "jumps_unseen", "jumps_unseen")[1]
    assert (result["latency"]["count"], result["abandoned_count"]) == (10, 10)
    assert result["latency"]["min"] < REST_NS / 2
