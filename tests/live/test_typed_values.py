"""Numbers and times in flags, as people type them."""

import pytest


@pytest.mark.parametrize("count, threshold", [("10K", "5\u03bcs"), ("10,000", "5 \u00b5s\r")])
def test_typed_values_give_what_clean_ones_do(host, count, threshold):
    (result,) = host.whylat_json("run", "--transport", " Spin", "--no-trace", "-n", count,
                                 "--threshold", threshold)["results"]
    assert (result["latency"]["count"], result["threshold_ns"]) == (10000, 5000)


@pytest.mark.parametrize("arguments, message", [
    ("run -n 1.000", "a point starts a fraction"),
    ("run --threshold 1,5ms", "a comma groups three digits"),
    ("trace -p 412,977", "could be a list"),
    ("doctor --pid 412,977", "could be a list"),
])
def test_an_ambiguous_value_is_named(host, arguments, message):
    assert message in host.whylat(*arguments.split(), status=2).stderr


def test_a_list_of_budgets_keeps_its_grouped_numbers(host):
    run = ("run", "--transport", "spin", "--no-trace", "-n", 100, "--fail-above")
    host.whylat(*run, "P50 = 1,000 ms, Max=60,000,000\u03bcs")
    assert "limit of 1 ns" in host.whylat(*run, "p50=1,000ms,max=1ns", status=3).stderr
