"""`whylat count` on each kernel, and where it takes control of the whole machine."""

import json
import re

import pytest

X86_KERNELS = ("5.10", "6.1", "6.12", "6.12-rt")


def calls(counts):
    return counts["syscalls_by_name"].get("getppid", 0)


def named(document, comm):
    return [process for process in document["processes"] if process["comm"] == comm]


def assert_reconciled(document):
    rows = document["verify"]["rows"]
    assert [row for row in rows if row["verdict"] == "differs"] == []
    assert document["verify"]["agrees"] and document["exact"]
    return {row["row"]: row for row in sorted(rows, key=lambda row: row["high"])}


def interrupts_in_proc(text, row):
    return sum(map(int, re.search(rf"^ *{row}:([ \d]+) ", text, re.MULTILINE)[1].split()))


@pytest.mark.on("host", *X86_KERNELS)
def test_all_agrees_with_proc_interrupts(machine):
    subject = machine.program("count_subject")
    nmi = "" if machine.name == "host" else "echo l >/proc/sysrq-trigger; ls /usr/share/doc >list"
    before = machine.read("/proc/interrupts")
    document = machine.whylat_json(
        "count", "-a", "--verify", "--", "sh", "-c",
        f"cat /proc/interrupts >first; {subject} threads 10; {subject} spin 100; {nmi}\n"
        "cat /proc/interrupts >last")
    after = machine.read("/proc/interrupts")
    first, last = (machine.read(machine.directory / name) for name in ("first", "last"))

    rows = assert_reconciled(document)
    assert rows["TLB"]["verdict"] == "untraceable" and "CAL" in rows["TLB"]["reason"]
    # The same from reads of our own, and for the sums over processes.
    sources = document["total"]["interrupts_by_source"]
    for row, names in {"LOC": ["local_timer"], "RES": ["reschedule"], "NMI": ["nmi"],
                       "CAL": ["call_function", "call_function_single"]}.items():
        inner, outer = (interrupts_in_proc(end, row) - interrupts_in_proc(start, row)
                        for start, end in ((first, last), (before, after)))
        assert inner <= sum(sources.get(name, 0) for name in names) <= outer
    assert sources["local_timer"] > 0
    if machine.name != "host":
        assert sources["nmi"] > 0
        assert any(name.startswith("virtio") for name in sources)


@pytest.mark.on("host", *X86_KERNELS, "arm64")
def test_known_programs_read_exactly(machine):
    exact, subject = machine.program("count_exact"), machine.program("count_subject")
    narrow = exact if machine.name == "arm64" else machine.program("count_exact32")
    document = machine.whylat_json("count", "--time", "--", "sh", "-ec", f"""
        {subject} traps 25
        {subject} exec-from-thread 40 {exact} 2 0 0
        {narrow} 123 0 0
        {exact} 1000 300 0""")
    assert document["exact"], document["inexact_reason"]
    by_calls = {calls(process): process for process in document["processes"]}

    assert [process["traps_by_name"] for process in named(document, "count_subject")] == \
        [{"illegal_instruction": 25}]
    assert by_calls[42]["comm"] == "count_exact"
    assert by_calls[123]["comm"] == narrow.name and by_calls[123]["syscalls_by_name"]["exit"] == 1
    assert by_calls[1000]["time_ns"]["page_faults"] > 0

    alone = machine.whylat_json("count", "--", exact, 1000, 300, 0)
    assert alone["exact"]
    assert alone["total"]["syscalls_by_name"] == {"getppid": 1000, "exit": 1}
    # Its start: one fault for the code, and up to two for the stack.
    assert 301 <= alone["total"]["user"]["page_faults"] <= 303


@pytest.mark.on("6.12")
def test_ticks_match_cpu_time_on_a_quiet_machine(guest):
    result = guest.whylat("count", "--json", "count.json", "--", "taskset", "-c", 1,
                          guest.program("count_subject"), "spin", 1000)
    seconds, hz = map(float, result.stdout.split())
    document = json.loads((guest.directory / "count.json").read_text())
    (spinner,), (sleeper,) = named(document, "spinner"), named(document, "sleeper")
    # An emulated CPU that its host keeps waiting loses ticks, so only this bound is firm.
    assert 0 < spinner["interrupts_by_source"]["local_timer"] <= 1.1 * seconds * hz
    assert sleeper["cpu_ns"] < spinner["cpu_ns"] / 4


@pytest.mark.on("6.12")
def test_pid_namespace_and_pid_reuse(guest):
    exact = guest.program("count_exact")
    again = "echo 499 >/proc/sys/kernel/ns_last_pid"
    guest.run("unshare", "--pid", "--fork", "--mount-proc", guest.binary, "count", "--json",
              "count.json", "sh", "-ec", f"{again}; {exact} 11 0 0; {again}; {exact} 22 0 0; :")
    document = json.loads((guest.directory / "count.json").read_text())
    assert sorted((process["pid"], calls(process)) for process in named(document, "count_exact")) \
        == [(500, 11), (500, 22)]


@pytest.mark.on("6.12")
def test_a_cgroup_and_a_cpu(guest):
    exact = guest.program("count_exact")
    guest.sh("mkdir -p /sys/fs/cgroup/counted/below")
    script = f"""taskset -c 0 {exact} 111 0 0
                 echo $$ >/sys/fs/cgroup/counted/below/cgroup.procs
                 taskset -c 1 {exact} 222 0 0; :"""
    for scope, expected in ((("--cgroup", "counted"), 222), (("--cpu", 0), 111)):
        document = guest.whylat_json("count", *scope, "--", "sh", "-ec", script)
        assert max(map(calls, named(document, "count_exact"))) == expected
        assert sum(map(calls, named(document, "count_exact"))) == expected
    guest.sh("rmdir /sys/fs/cgroup/counted/below /sys/fs/cgroup/counted")


@pytest.mark.on("6.12")
def test_without_a_pmu_it_says_so_and_counts(guest):
    result = guest.whylat("count", "--calibrate", "--json", "-", guest.program("count_exact"),
                          5, 0, 0)
    assert "cannot calibrate" in result.stderr and "no PMU" in result.json()["no_pmu_reason"]
    assert result.json()["total"]["instructions"] is None
    assert calls(result.json()["total"]) == 5


@pytest.mark.on("1cpu")
def test_a_shared_line_counts_once(guest):
    assert re.search(r"virtio\d+, virtio\d+", guest.read("/proc/interrupts"))
    document = guest.whylat_json("count", "-a", "--verify", "--time", "--", "sh", "-c",
                                 "ls -l /usr/share/doc >list")
    shared = [row for row in assert_reconciled(document).values()
              if ", " in (row["description"] or "")]
    assert 0 < sum(row["traced"] for row in shared) == sum(
        count for name, count in document["total"]["interrupts_by_source"].items() if "," in name)


@pytest.mark.on("arm64")
def test_arm64_agrees_with_proc_interrupts(guest):
    document = guest.whylat_json("count", "-a", "--verify", "--", guest.program("count_subject"),
                                 "threads", 10)
    rows = assert_reconciled(document)
    assert rows["IPI0"]["traced"] + rows["IPI1"]["traced"] > 0
    assert document["total"]["interrupts_by_source"]["arch_timer"] > 0


@pytest.mark.on("arm64-icount")
def test_instructions_of_a_loop_of_known_length(guest):
    exact = guest.program("count_exact")
    short = guest.whylat_json("count", "--", exact, 0, 0, "00000000")["total"]
    document = guest.whylat_json("count", "--calibrate", "--", exact, 0, 0, 50_000_000)
    total, overcount = document["total"], document["overcount"]

    assert total["user"]["interrupts"] > 10 and total["cycles"] > 0
    assert total["instructions"] - short["instructions"] == 100_000_000
    assert overcount["calibrated"] and overcount["per_interrupt"] == 0
    assert overcount["check"]["interrupts"] > 100 and overcount["check"]["page_faults"] == 1024
    assert overcount["check"]["residual"] == 0


@pytest.mark.on("arm64-icount")
def test_an_interrupt_does_not_move_the_start_or_the_end_of_a_count(guest):
    outcomes = guest.run(guest.program("count_edges"), 2000).stdout
    assert re.fullmatch(r"[1-9]\d* instructions: 2000 times\n", outcomes)
