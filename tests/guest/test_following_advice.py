"""Doing what whylat advises removes the cause that it named, and `whylat diff` shows that."""

import dataclasses
import re

import pytest

from accuracy.stage import LOOP_CPU, MS
from rig.guest import Guest
from rig.verdicts import causes

PERIOD = f"period={40 * MS}"


def record(guest, name):
    return guest.whylat_json("run", "--transport", "spin", "--cpu", LOOP_CPU, "-D", 1,
                             "--threshold", "20us", "--record", f"{name}.wlr")


def advice_on(document, word):
    (advice,) = (advice for advice in document["advice"] if word in advice["text"])
    return advice


def follow(guest, advice):
    guest.sh(f'sudo() {{ "$@"; }}; {advice["command"]}')


def change_of(host, **culprit):
    (result,) = host.whylat_json("diff", "before.wlr", "after.wlr")["results"]
    (change,) = causes(result, **culprit)
    return change


@pytest.mark.on("6.12")
def test_a_task_and_an_irq_go_when_they_are_moved(guest, host):
    guest.override("/proc/irq/4/smp_affinity_list", LOOP_CPU)
    # PREEMPT_RT takes a longer storm for a stuck line, and polls that from a timer on any CPU.
    size = 300 if guest.name == "6.12-rt" else 1500
    # The writer spins until its handler has run, so it must rank below a handler thread.
    for arguments in (("hog", "name=batch-job", f"cpu={LOOP_CPU}", f"length={12 * MS}"),
                      ("serial", "path=/dev/ttyS0", f"size={size}", f"delay={20 * MS}",
                       "priority=10")):
        guest.spawn(guest.program("inject"), *arguments, PERIOD).wait_for("ready")
    before = record(guest, "before")
    follow(guest, advice_on(before, "batch-job"))
    follow(guest, advice_on(before, "ttyS0"))
    record(guest, "after")

    for culprit in ({"kind": "preempt", "name": "batch-job"}, {"kind": "irq", "name": "ttyS0"}):
        change = change_of(host, **culprit)
        assert change["change"] == "lower"
        assert change["after"]["value"] == 0


@pytest.mark.on("6.12", stock_boot=True)
def test_the_tick_goes_after_the_advised_boot(guest, host, tmp_path):
    advice = advice_on(record(guest, "before"), "boot with nohz_full")
    arguments = re.search(r"boot with (\S+)", advice["text"])[1]
    with Guest(dataclasses.replace(guest.spec, kernel_arguments=arguments), tmp_path) as rebooted:
        record(rebooted, "after")

    change = change_of(host, kind="timer", name="scheduler tick")
    assert change["change"] == "lower"
