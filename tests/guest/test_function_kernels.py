"""Probes on the oldest kernel, which has no links, and on arm64; tests/live has the rest."""

import pytest
from function_calls import ELSEWHERE, LEFT, RETURNING, check_calls
from tracing import results_by_name

pytestmark = pytest.mark.on("5.10", "arm64")


@pytest.mark.parametrize("calls", [RETURNING, LEFT, ELSEWHERE],
                         ids=["tail-calls", "abandoned", "elsewhere"])
def test_every_way_out_of_a_function_is_timed_whole(guest, calls):
    check_calls(guest, calls)


def test_usdt_probes_of_children_have_semaphores_and_labels(guest):
    (result,) = results_by_name(guest.whylat_json(
        "trace", "--usdt", "shop:request__start,request__done", "--label", "arg0", "--top", 150,
        "--threshold", "19ms", "--", guest.program("usdt_server"), "once")).values()
    assert result["latency"]["count"] == 150
    assert [outlier["label"] for outlier in result["outliers"]].count("GET /slow\033[2J") == 3
