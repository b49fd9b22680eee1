"""The examples in contrib/ mark their loops through libwhylat-mark.so."""

import sys

import pytest
from rig.paths import BUILD, ROOT
from rig.verdicts import blamed_ns
from tracing import results_by_name

LIBRARY = {"LD_LIBRARY_PATH": BUILD}


@pytest.mark.parametrize("command", [(sys.executable, "-B", ROOT / "contrib/python/example.py"),
                                     (BUILD / "programs/marked_rust",)], ids=["Python", "Rust"])
def test_the_example_runs_alone_and_its_sleeps_are_found(host, command):
    host.run(*command, env=LIBRARY)
    document = host.whylat_json("trace", "--top", 1000, "--", *command, env=LIBRARY)
    result = results_by_name(document)["order"]
    assert result["latency"]["count"] == 1000
    asleep = {outlier["iteration"] for outlier in result["outliers"]
              if blamed_ns(outlier, kind="blocked") >= 15e6}
    assert {249, 499, 749, 999} <= asleep
