"""whylat/mark.h: exact counts in awkward programs, and no harm from any tracer."""

import re
import signal

import pytest
from rig.machine import wait_until
from rig.paths import ROOT
from rig.verdicts import blamed_ns
from tracing import counts_of, results_by_name

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror")
EXAMPLE = """
#include <whylat/mark.h>
int main(void)
{
    struct whylat_span span = whylat_begin("a");
    whylat_end(&span);
    WHYLAT_SCOPE("b");
    return 0;
}
"""


def trace_case(host, *case):
    run = host.whylat("trace", "--json", "-", "--", host.program("marked_cases"), *case)
    return run.json(), run.stderr


@pytest.mark.parametrize("compiler", [
    "gcc -std=c99", "clang -std=c17 -O2", "gcc -std=c99 -DWHYLAT_DISABLE", "gcc -static",
    "g++ -xc++ -std=c++11 -Wold-style-cast", "clang++ -xc++ -std=c++20 -Wold-style-cast",
])
def test_the_header_builds_strictly_with_nothing_to_link(host, compiler):
    (host.directory / "example.c").write_text(EXAMPLE)
    host.run(*compiler.split(), *STRICT, f"-I{ROOT}/include", "example.c", "-o", "example")
    host.run("./example")


@pytest.mark.parametrize("case, counts", [
    ("forks", {"parent": 10, "across": 1, "child": 400}),
    ("nested", {"outer": 200, "inner": 600, "last": 200}),
    ("misuse", {"twice": 1, "errno": 1, "abandoned": 0, "moved": 0}),
])
def test_every_span_counts_once(host, case, counts):
    assert counts_of(trace_case(host, case)[0]) == counts


def test_each_thread_gets_its_own_verdict(host):
    result = results_by_name(trace_case(host, "threads")[0])["worker"]
    assert result["latency"]["count"] == 1600
    sleepers = {outlier["tid"] for outlier in result["outliers"]
                if blamed_ns(outlier, kind="blocked") >= 20e6}
    assert len(sleepers) == 16


def test_ended_threads_hand_their_memory_on(host):
    document, output = trace_case(host, "thread-churn")
    assert counts_of(document) == {"worker": 40000}
    assert int(re.search(r"^(\d+)$", output, re.M)[1]) < 16 << 20  # 400 rings would take 70 MiB


def test_scopes_end_when_an_exception_leaves_them(host):
    document = host.whylat_json("trace", "--", host.program("marked_scope"))
    assert counts_of(document) == {"check": 200, "refuse": 20}


def test_names_go_by_their_text_and_stay_text(host):
    document, output = trace_case(host, "names")
    assert counts_of(document) == {**{f"name {n}": 2 for n in range(300)},
                                   "x" * 119: 1, "(unnamed)": 1, '\033[2J"\\xff': 1}
    assert "\033" not in output


def test_a_marked_library_can_be_loaded_and_unloaded(host):
    document, _ = trace_case(host, "plugin", host.program("libmarked_plugin.so"))
    assert counts_of(document) == {"plugin": 3, "shared": 4}


def test_a_file_that_takes_the_descriptors_number_stays_untouched(host):
    file = host.directory / "own"
    file.write_text("the program's")
    document, output = trace_case(host, "closed-descriptor", file)
    assert counts_of(document) == {"before": 10}
    assert document["lost"]["events"] >= 7 and "could not measure some spans" in output
    assert file.read_text() == "the program's"


def test_measured_spans_make_no_syscall_and_no_fault(host):
    run = host.whylat("trace", "--json", "-", "--threshold", "1h", "--", "strace", "-o", "calls",
                      host.program("marked_cases"), "traps")
    assert counts_of(run.json()) == {"hot": 2_000_100}
    assert re.search(r"^getrusage\(.*\ngetrusage\(", host.read("calls"), re.M)
    assert int(re.search(r"^(\d+)$", run.stderr, re.M)[1]) <= 2  # its code's pages, at most


def test_a_program_that_overwrites_its_marks_cannot_break_the_tracer(host):
    document, output = trace_case(host, "scribble")
    assert "sane" in [result["name"] for result in document["results"]]
    assert "has overwritten the memory of its marks" in output


@pytest.mark.parametrize("limit", ["ulimit -f 0", "ulimit -f 16", "ulimit -n 3", "exec >&- <&-"])
def test_a_program_at_its_limits_runs_on(host, limit):
    script = f"({limit}; exec ./example); echo status $?"
    (host.directory / "example.c").write_text(EXAMPLE)
    host.run("gcc", "-static", f"-I{ROOT}/include", "example.c", "-o", "example")
    assert "status 0" in host.whylat("trace", "--", "sh", "-c", script, status=None).stdout


def wait_for_states(program, *states):
    wait_until(lambda: program.stdout.split() == list(states), f"the states {states}")


def test_tracers_come_go_and_are_killed(host):
    program = host.spawn(host.program("marked_cases"), "state")
    wait_for_states(program, "off")

    killed = host.spawn_whylat("trace", "-p", program.pid)
    wait_for_states(program, "off", "on")
    killed.stop(signal.SIGKILL)
    wait_for_states(program, "off", "on", "off")

    first = host.spawn_whylat("trace", "--json", "-", "-p", program.pid)
    wait_for_states(program, "off", "on", "off", "on")
    second = host.spawn_whylat("trace", "-p", program.pid)
    second.wait_for("another whylat is reading")
    second.stop(status=1)
    assert counts_of(first.stop(status=0).json())["forked"] == 3
    wait_for_states(program, "off", "on", "off", "on", "off")
    assert program.poll() is None
