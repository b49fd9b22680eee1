"""`whylat profile` on Debian's kernels, and with what only a guest may have changed."""

import re

import pytest
from profiles import check_faults_alias_and_are_cured, hot_spots, hottest, named_share, rows


@pytest.mark.on("5.10", "6.1", "6.12", "arm64")
def test_stacks_and_the_vdso(guest):
    document = hot_spots(guest, "clock", 1e6, "-g", "-e", "cpu-clock")
    assert document["event"]["mechanism"] == "none"
    assert any("clock_gettime" in (row["symbol"] or "") for row in rows(document, object="[vdso]"))
    folded = [";".join(stack["frames"]) for stack in document["stacks"]]
    assert any(re.fullmatch(r"_start;.*;main;read_clock;clock_gettime;\w*clock_gettime", stack)
               for stack in folded)


@pytest.mark.on("5.10", "6.1", "arm64")
def test_page_faults(guest):
    check_faults_alias_and_are_cured(guest)


@pytest.mark.on("6.1")
def test_a_cpu_with_its_processes_modules_and_kernel_code(guest):
    program = guest.program("hot_spots")
    earlier = guest.spawn("taskset", "-c", 1, program, "threads", 200, "go")
    earlier.wait_for("ready")
    script = (f"touch go; taskset -c 0 {guest.program('overloads')} 100; "
              "taskset -c 1 ls -l /usr/include/net*")
    document = guest.whylat_json("profile", "--cpu", 1, "--annotate=20", "--", "sh", "-c", script)

    assert rows(document, "processes", pid=earlier.pid) and not rows(document, object="overloads")
    assert hottest(document, object="hot_spots") == "innermost"
    assert [row for row in document["rows"] if row["symbol"] and row["object"].startswith("[9p")]
    assert named_share(document, "[kernel]") >= 0.99
    assert rows(document, "listing", object="[kernel]")


@pytest.mark.on("6.12")
def test_throttling_and_hidden_symbols_are_reported(guest):
    guest.override("/proc/sys/kernel/perf_event_max_sample_rate", 250)
    guest.override("/proc/sys/kernel/kptr_restrict", 2)
    document = hot_spots(guest, "kernel", 3e5, "-c", 200000)

    assert document["event"]["name"] == "cpu-clock" and document["event"]["throttles"] > 0
    assert any("throttled" in caveat for caveat in document["caveats"])
    assert named_share(document, "[kernel]") == 0
    assert "kptr_restrict" in document["notes"][0]["text"]


@pytest.mark.on("6.12")
def test_hardware_events_are_refused_without_a_pmu(guest):
    assert "cpu-clock works" in guest.whylat("profile", "-e", "cycles", "true", status=1).stderr
    assert "PEBS" in guest.whylat("profile", "--mem", "true", status=1).stderr
