"""doctor on this host, which it only reads."""

import os
import re

import pytest


def by_name(lines):
    return {line["name"]: line for line in lines}


def test_the_facts_are_those_of_the_host_and_the_text_has_every_command(host):
    cpu = max(os.sched_getaffinity(0))
    document = host.whylat_json("doctor", "--cpu", cpu)
    assert (document["schema"], document["command"]) == (1, "doctor")
    assert (document["kernel"], document["cpus"]) == (os.uname().release, str(cpu))
    assert int(document["facts"]["host.stat_interval"]) == int(
        host.read("/proc/sys/vm/stat_interval"))
    assert all(by_name(document["tracing"])[name]["available"]
               for name in ("bpf", "irqs", "timers", "scheduling", "syscalls", "faults"))

    text = host.whylat("doctor", "--cpu", cpu).stdout
    sources = [line for line in document["jitter"] if line["state"] == "jitter"]
    assert re.search(rf"^{len(sources)} sources? of jitter", text, re.M)
    for line in sources:
        assert re.search(rf"^  {line['name']} ", text, re.M)
        if line["command"] and line["name"] != "irqs":  # irqbalance may move them meanwhile
            assert f"$ {line['command']}\n" in text


def test_it_writes_no_file_and_attaches_nothing(host):
    host.run("strace", "-f", "-o", "calls", "-e", "trace=%file,bpf,perf_event_open,ioctl",
             host.binary, "doctor")
    calls = host.read("calls")
    assert "BPF_PROG_LOAD" in calls
    assert not re.findall(r"O_WRONLY|O_RDWR|O_CREAT|mkdir|unlink|mount\(|BPF_RAW_TRACEPOINT_OPEN|"
                          r"PERF_EVENT_IOC_SET_BPF|BPF_LINK_CREATE.* = \d", calls)


def test_without_privilege_it_says_what_tracing_needs_and_judges_the_rest(host):
    document = host.run("setpriv", "--bounding-set=-all", "--inh-caps=-all", host.binary, "doctor",
                        "--json", "-").json()
    tracing = by_name(document["tracing"])
    assert not tracing["bpf"]["available"] and "CAP_BPF" in tracing["bpf"]["text"]
    assert tracing["scheduling"]["available"]
    assert by_name(document["jitter"])["tick"]["state"] != "unavailable"


def test_a_process_brings_its_own_cpus(host):
    cpu = min(os.sched_getaffinity(0))
    sleeper = host.spawn("taskset", "-c", cpu, "sh", "-c", "echo ready; exec sleep 100")
    sleeper.wait_for("ready")
    document = host.whylat_json("doctor", "-p", sleeper.pid)
    assert (document["cpus"], document["facts"]["process.pid"]) == (str(cpu), str(sleeper.pid))


@pytest.mark.parametrize("arguments, status, message", [
    (["--cpu", "8000"], 1, "cpu 8000 is not online; choose from 0"),
    (["--cpu", "x"], 2, "--cpu takes"),
    (["3"], 2, "name CPUs with --cpu"),
    (["-p", "2147483647"], 1, "there is no process 2147483647"),
    (["--json", "--all"], 2, "--json takes a file name"),
    (["--json", "missing/doctor.json"], 1, "missing/doctor.json"),
])
def test_bad_input_gets_its_cause(host, arguments, status, message):
    result = host.whylat("doctor", *arguments, status=status)
    assert message in result.stderr and not result.stdout
