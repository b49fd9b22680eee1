"""Advice that changes only the test's own processes: following it removes the cause."""

import os
import re

import pytest

from accuracy.stage import MS
from rig.advice import LOOP_CPU, measure, obey, spin, trace
from rig.paths import ROOT


def start_injector(host, *arguments):
    injector = host.spawn(host.program("inject"), *arguments, "name=batch-job", f"cpu={LOOP_CPU}",
                          f"period={10 * MS}")
    injector.wait_for("ready")
    return injector


def undisturbed(host, *arguments):
    return trace(host, *arguments, real_time=True)


def test_every_remedy_is_followed_in_a_test_and_has_its_row_in_the_manual():
    remedies = set(re.findall(r"^ +REMEDY\((\w+),", (ROOT / "user/advice/remedy.c").read_text(),
                              re.M))
    tests = "".join(path.read_text() for path in ROOT.glob("tests/*/test_*.py"))
    assert remedies == set(re.findall(r"^def test_following_(\w+)\(", tests, re.M))
    assert remedies == set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/advice.md").read_text(),
                                      re.M))


@pytest.mark.parametrize("kind, arguments", [("preempt", ["hog", f"length={2 * MS}"]),
                                             ("timer", ["timer", "size=4000"])])
def test_following_move_task(host, kind, arguments):
    injector = start_injector(host, *arguments)
    before = spin(host)
    assert before.lost_ns(kind, "batch-job") > 0
    obey(host, before.advice("move_task", "batch-job", f"batch-job (pid {injector.pid})"))
    assert spin(host).lost_ns(kind, "batch-job") == 0


def test_following_pin_apart(host):
    cpus = os.sched_getaffinity(0)
    # A rival on every CPU, so that the loop meets one wherever the scheduler puts it.
    rivals = [host.spawn(host.program("inject"), "hog", f"name=rival-{cpu}", f"cpu={cpu}",
                         f"period={10 * MS}", f"length={2 * MS}") for cpu in cpus]
    for rival in rivals:
        rival.wait_for("ready")
    before = trace(host, "none", pinned=False)
    assert "pin_apart" in [advice["remedy"] for advice in before.all_advice("rival")]
    for rival in rivals:
        host.run("taskset", "-a", "-cp", 0, rival.pid)
    assert trace(host, "none").lost_ns("preempt", "rival") == 0


def test_following_stop_task(host):
    """As under mpirun, each process is pinned, and together they use every CPU."""
    def ranks():
        return measure(host, "trace", "--", "sh", "-c", "".join(
            f"taskset -c {cpu} {host.program('advised_loop')} none 0.5 & "
            for cpu in os.sched_getaffinity(0)) + "wait")

    injector = start_injector(host, "hog", f"length={2 * MS}")
    before = ranks()
    before.advice("stop_task", "batch-job", f"batch-job (pid {injector.pid})")
    for advice in before.all_advice("batch-job") + before.document["advice"]:
        assert not re.search(r"\bpin\b|any CPU", advice["text"])
    injector.stop()
    assert ranks().lost_ns("preempt", "batch-job") == 0


def test_following_spread_threads(host):
    trace(host, "threads").advice("spread_threads", "helper")
    assert trace(host, "threads", "advised").lost_ns("preempt", "helper") == 0


def test_following_keep_mappings(host):
    # Where a shootdown is slow, a step holds only one, and they would raise their own threshold.
    before = trace(host, "unmap", real_time=True, threshold="15us")
    before.advice("keep_mappings", "TLB", "helper")
    after = trace(host, "unmap", "advised", real_time=True, threshold="15us")
    assert after.lost_ns("ipi", "TLB") < before.lost_ns("ipi", "TLB") / 20


def test_following_touch_first(host):
    before = undisturbed(host, "first-touch")
    before.advice("touch_first", "fault")
    after = undisturbed(host, "first-touch", "advised")
    assert after.lost_ns("fault") < before.lost_ns("fault") / 20


def test_following_avoid_fork(host):
    before = undisturbed(host, "fork")
    before.advice("avoid_fork", "fault")
    assert [advice["remedy"] for advice in before.all_advice("fault")
            if advice["kind"] == "fault"] == ["avoid_fork"]
    assert before.lost_ns("fault", "copy-on-write after fork") > 0.9 * before.lost_ns("fault")
    after = undisturbed(host, "fork", "advised")
    assert after.lost_ns("fault") < before.lost_ns("fault") / 20


def test_a_copy_of_the_zero_page_is_not_blamed_on_a_fork(host):
    measured = undisturbed(host, "zero-page")
    measured.advice("touch_first", "fault")
    assert measured.lost_ns("fault", "fork") < measured.lost_ns("fault") / 20


def test_a_sleep_gets_no_advice(host):
    measured = measure(host, "trace", "--threshold", "1ms", "--", host.program("troubled_loop"),
                       "sleep", 10, 20 * MS, 10 * MS)
    assert measured.lost_ns("blocked") > 0
    assert "blocked" not in [advice["kind"] for advice in measured.all_advice("blocked")]
