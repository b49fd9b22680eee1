"""`whylat doctor --self-test` on this host."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from accuracy.stage import favour
from rig.machine import wait_until

ROWS = ["task", "task on peer", "timer", "softirq", "IPI", "stop signal", "page faults", "syscall",
        "sleep", "lock", "task elsewhere"]


def family_of(process):
    """The pids in its session."""
    return [int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat")
            if re.search(rf"\) [^Z] \d+ \d+ {process.pid} ", read_if_there(stat))]


def read_if_there(path):
    try:
        return path.read_text()
    except OSError:
        return ""


def test_every_verdict_is_right_and_the_table_says_what_the_json_does(host, tmp_path):
    doctor = host.spawn("nice", "-n", -20, host.binary, "doctor", "--self-test", "--json", "d.json")
    favour(doctor)
    text = doctor.wait(timeout=110).stdout
    rows = json.loads((tmp_path / "d.json").read_text())["self_test"]

    assert [(row["name"], row["result"]) for row in rows] == [(name, "right") for name in ROWS]
    for row in rows:
        assert row["right"] >= 8 and (row["right"] + row["wrong"] + row["swamped"]) % 20 == 0
        assert re.search(rf"^{row['name']}  .* {row['right']} +{row['wrong']} +{row['swamped']} ",
                         text, re.M)
    assert os.uname().release in text and text.endswith("11 of 11 right\n")
    assert family_of(doctor) == []


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 1), (signal.SIGKILL, -signal.SIGKILL)])
def test_nothing_is_left_running_when_it_is_ended(host, number, status):
    doctor = host.spawn_whylat("doctor", "--self-test")
    wait_until(lambda: any(read_if_there(Path(f"/proc/{pid}/comm")) == "injector\n"
                           for pid in family_of(doctor)), "an injector")
    assert not doctor.stop(number, status=status).stdout
    wait_until(lambda: not family_of(doctor), "its processes to end", timeout=10)


def test_without_privilege_it_refuses_at_once(host):
    result = host.run("setpriv", "--bounding-set=-all", "--inh-caps=-all", host.binary, "doctor",
                      "--self-test", status=1)
    assert "--self-test needs the tracer" in result.stderr and "CAP_BPF" in result.stderr


@pytest.mark.parametrize("arguments", [["-p", 1], ["--cpu", "0-1"]])
def test_it_takes_one_cpu_and_no_process(host, arguments):
    assert "its own loop" in host.whylat("doctor", "--self-test", *arguments, status=2).stderr
