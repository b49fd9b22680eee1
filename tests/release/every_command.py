"""Gives each command of some build of whylat a job whose answer is known."""

import json

from rig.debian import tool
from rig.verdicts import blamed_ns, check_invariants
from rig.watching import fetch
from rig.work_requests import READS, counts
from tracing import SPIKES, check_sleeps_are_blamed, results_by_name


def bind_to_libraries(binary, folder):
    """Has a binary take its loader and its libraries from a folder. Its commands keep their own."""
    tool("patchelf", "--set-interpreter", folder / "ld-linux-x86-64.so.2", "--force-rpath",
         "--set-rpath", folder, "--no-default-lib", binary)
    return [binary]


def document_of(machine, whylat, command, *arguments):
    """`whylat` is the start of a command line that runs the build."""
    run = machine.run(*whylat, command, "--json", "-", *arguments, timeout=200)
    return json.loads(run.stdout)


def check_main_job(machine, whylat):
    spin = document_of(machine, whylat, "run", "--transport", "spin", "-D", 1)
    check_invariants(spin)
    assert blamed_ns(spin["results"][0], kind="timer") > 0
    check_trace(machine, whylat)


def check_trace(machine, whylat, *flags):
    traced = document_of(machine, whylat, "trace", "--top", 1500, *flags, "--",
                         machine.program("marked_loop"), "block", 1500, *SPIKES)
    (result,) = results_by_name(traced).values()
    assert result["latency"]["count"] == 1500
    check_sleeps_are_blamed(result)


def check_verbs(machine, whylat, *flags):
    document = document_of(machine, whylat, "run", "--op", "write", "-n", 100, *flags)
    check_invariants(document)
    assert document["transport"] == "verbs" and document["traced"]["local"]
    assert document["results"][0]["latency"]["count"] == 100
    return document


def check_trace_verbs(machine, whylat):
    traced = document_of(machine, whylat, "trace", "--verbs", "--", machine.program("verbs_cases"),
                         "extended", "count")
    assert counts(traced)["read"] == READS


def check_every_tracer(machine, whylat):
    """Between them, these load each BPF object."""
    loop = machine.program("marked_loop")
    check_main_job(machine, whylat)
    check_trace(machine, whylat, "-f", "handle_request")
    counted = document_of(machine, whylat, "count", "--", loop, "fault", 1, 0)
    assert counted["total"]["page_faults"] >= 4096
    profile = document_of(machine, whylat, "profile", "--by", "line", "--", loop, "none", 20000)
    assert any(row["file"] == "tests/programs/spin.h" for row in profile["lines"])

    looping = machine.spawn(loop, "block", 0)
    looping.wait_for("^tid")
    watch = machine.spawn(*whylat, "watch", "--marks", "-p", looping.pid, "--threshold", "15ms",
                          "--json", "-", "--listen", "127.0.0.1:0")
    port = watch.wait_for(r":(\d+)/metrics")[1]
    watch.wait_for("clock_nanosleep")
    if machine.name == "host":
        assert "whylat_" in fetch(int(port), "/metrics")[1]
    watch.stop(status=0)
    looping.stop()
