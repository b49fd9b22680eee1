"""Time that no kernel event claims goes to the function that made it."""

import shutil

from rig.advice import measure
from rig.steps import own_causes, trace_steps
from rig.verdicts import blamed_ns, causes


def test_a_rare_function_is_named_and_not_the_hot_path_after_it(host):
    measured = trace_steps(host, "rehash", steps=600)
    top = own_causes(measured)[0]
    assert (top["kind"], top["name"], top["sampled"]) == ("code", "rehash", True)
    assert "main;" in top["stack"], "the program has no frame pointers"
    assert measured.lost_ns("code", "hot_path") < top["ns"] / 10


def test_iterations_that_are_on_time_are_not_sampled(host):
    (result,) = trace_steps(host, "compute", steps=2000, threshold="5ms").document["results"]
    assert all(part["kind"] != "ipi" for part in result["typical"])
    recording = next(host.directory.glob("*.wlr"))
    host.whylat("report", recording, "--perfetto", "all.pftrace")
    assert (host.directory / "all.pftrace").read_bytes().count(b"samples of the slow code") < 100


def test_without_the_source_it_stays_unexplained(host):
    (result,) = measure(host, "trace", "--sources", "irq,fault,syscall", "--threshold", "2ms", "--",
                        host.program("slow_steps"), "rehash", 100).document["results"]
    assert not causes(result, kind="code") and result["unexplained_ns"] > 15e6


def test_a_stripped_program_is_told_so(host):
    shutil.copy(host.program("slow_steps"), host.directory / "bare")
    host.run("strip", "bare")
    measured = measure(host, "trace", "--user", "root", "--threshold", "2ms", "--", "./bare",
                       "rehash", 300)
    assert causes(measured.document["results"][0], kind="code", name="bare", detail="no symbols")
    assert any("debug package" in note["text"] for note in measured.document["notes"])


def test_a_probed_function_is_sampled(host):
    (result,) = measure(host, "trace", "-f", "rehash_first", "--threshold", "2ms", "--",
                        host.program("slow_steps"), "rehash", 600).document["results"]
    assert blamed_ns(result, kind="code", name="rehash") > blamed_ns(result, kind="code") / 2


def test_a_handler_is_named_by_its_signal_and_sender(host):
    top = own_causes(trace_steps(host, "signal", threshold="5ms"))[0]
    assert (top["kind"], top["name"], top["source"]) == ("signal", "SIGUSR1", "sender")
