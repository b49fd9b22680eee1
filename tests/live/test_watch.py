"""`whylat watch` on this host, with causes that the tests inject into their own processes."""

import json
import os
import re
import signal
import socket
import subprocess

import pytest

from rig.host import free_port
from rig.machine import wait_until
from rig.verdicts import blamed_ns, causes, check_invariants
from rig.watching import Watcher, fetch, stop_for


@pytest.fixture
def sleeper(host):
    return host.spawn("sleep", 1000)


def test_a_stop_reaches_the_line_the_metrics_the_recordings_and_the_command(host, sleeper):
    watcher = Watcher(host, "-p", sleeper.pid, "--threshold", "40ms", "--flight-dir", "flight",
                      "--flight-after", "100ms", "--record", "all.wlr", "--exec", "/usr/bin/env",
                      "--exec-arg", "WORD=$HOME; x", env={"WHYLAT_TOKEN": "hush-hush"})
    stop_for(sleeper, host, 0.1)
    incident = watcher.wait_for_incident(kind="stopped")
    assert (incident["comm"], incident["tid"]) == ("sleep", sleeper.pid)
    assert incident["causes"][0]["pid"] == os.getpid()
    stopped_ns = blamed_ns(incident, kind="stopped")
    assert stopped_ns >= 0.05e9
    assert blamed_ns(incident) + incident["unexplained_ns"] == incident["duration_ns"]

    path = watcher.process.wait_for(r"^WHYLAT_RECORDING=(.+)$")[1]
    assert watcher.metric("whylat_lost_seconds_total", kind="stopped") == \
        pytest.approx(stopped_ns / 1e9)
    assert watcher.metric("whylat_latency_seconds_bucket", le="0.032768") == 0
    assert watcher.metric("whylat_latency_seconds_count") == watcher.stop()["incidents"]
    told = watcher.process.stderr
    assert "WHYLAT_KIND=stopped\n" in told and "WORD=$HOME; x\n" in told and "hush-hush" not in told

    assert os.stat(path).st_mode & 0o777 == 0o600
    for recording in (path, "all.wlr"):
        document = host.whylat_json("report", recording)
        check_invariants(document)
        assert document["results"][0]["outliers"][0]["causes"] == incident["causes"]


def test_a_preempting_task_is_named_and_counted(host):
    victim = host.spawn("taskset", "-c", 1, "nice", host.program("count_exact"), 0, 0, 10**13)
    watcher = Watcher(host, "--cpu", 1, "--threshold", "1ms")
    host.spawn("taskset", "-c", 1, host.program("watch_subject"), "gaps", 60_000)
    wait_until(lambda: any(incident["tid"] == victim.pid for incident in
                           watcher.incidents(kind="preempt", name="watch_subject")), interval=0.1)
    watcher.wait_for_metric("whylat_interrupts_total", comm="count_exact", source="local_timer")
    # These ticks are far below the threshold, and never left the kernel.
    assert watcher.metric("whylat_interruption_seconds_bucket", kind="timer", le="0.000064") > 0
    assert watcher.samples("whylat_syscalls_total") == []
    assert "1" not in re.search(r"Cpus_allowed_list:\s(.*)",
                                host.read(f"/proc/{watcher.process.pid}/status"))[1].split(",")


@pytest.mark.parametrize("cause, kind", [("block", "blocked"), ("preempt", "preempt")])
def test_marked_spans_and_a_target_that_ends(host, cause, kind):
    program = host.spawn(host.program("marked_loop"), cause, 0)
    program.wait_for("tid")
    watcher = Watcher(host, "--marks", "-p", program.pid, "--threshold", "5ms", "--syscalls")
    assert watcher.wait_for_incident(kind=kind)["series"] == "request"
    watcher.wait_for_metric("whylat_latency_seconds_count", 1000, series="request")
    program.stop(signal.SIGKILL)
    watcher.process.wait_for(f"process {program.pid} has ended")
    wait_until(lambda: watcher.metric("whylat_target_up") == 0)
    assert watcher.stop()["type"] == "summary"


def test_a_short_wait_for_the_cpu_is_not_put_on_the_long_syscall_around_it(host):
    program = host.spawn("taskset", "-c", 1, host.program("marked_loop"), "block", 0)
    program.wait_for("tid")
    host.spawn(host.program("inject"), "hog", "name=hog", "cpu=1", "priority=99",
               "period=1700000", "length=1000000")
    watcher = Watcher(host, "--marks", "-p", program.pid, "--threshold", "16ms", "--syscalls")
    wait_until(lambda: any(cause["kind"] == "preempt" and cause["name"] == "hog"
                           for incident in watcher.incidents(kind="blocked")
                           for cause in incident["causes"]), "a wait behind the hog", interval=0.1)


def test_a_storm_is_shed_and_long_incidents_still_show(host, sleeper):
    storm = host.spawn(host.program("watch_subject"), "turns", 0)
    watcher = Watcher(host, "-p", storm.pid, "-p", sleeper.pid, "--threshold", "4us", "--rate", 2)
    watcher.wait_for_metric("whylat_spans_shed_total", 1000)
    watcher.wait_for_metric("whylat_losses_total", 1000, reason="shed")
    # A ring that has just overflowed can lose any span, so one stop may not be enough.
    wait_until(lambda: stop_for(sleeper, host, 0.5) or watcher.incidents(kind="stopped"))
    assert watcher.metric("process_resident_memory_bytes") < 32 << 20
    summary = watcher.stop()
    assert summary["lost"]["events"] >= 1000
    assert summary["incidents"] - summary["suppressed"] == len(watcher.lines()) - 1
    assert summary["suppressed"] > 0


def test_every_span_of_a_storm_is_counted_up_to_the_end(host):
    calls = 1_000_000
    host.whylat("watch", "--syscalls", "--marks", "--threshold", "8ns", "--record", "storm", "--",
                host.program("syscall_mix"), calls)
    lost = host.whylat_json("report", "storm")["lost"]
    assert lost["reasons"]["shed"] > 0
    assert lost["generated"] + lost["reasons"]["shed"] >= calls


def test_a_storm_of_an_event_loops_waits_is_shed_like_any_other(host):
    server = host.spawn("/usr/bin/python3", "-c", """if True:
        import os, select
        waits = select.epoll()
        waits.register(os.eventfd(1), select.EPOLLIN)
        while waits.poll():
            os.getppid()""")
    watcher = Watcher(host, "-p", server.pid, "--event-loop", "--threshold", "8ns", "--rate", 1)
    watcher.wait_for_metric("whylat_spans_shed_total", 1_000_000)
    text = watcher.scrape()
    assert watcher.sum_of(text, "whylat_spans_total") < watcher.sum_of(
        text, "whylat_spans_shed_total") / 12


def test_endless_hostile_names_fill_neither_the_metrics_nor_memory(host):
    renamer = host.spawn(host.program("watch_subject"), "turns", 250)
    watcher = Watcher(host, "-p", renamer.pid, "--max-series", 32, "--rate", 1,
                      env={"WHYLAT_DEBUG": 1})
    watcher.wait_for_metric("whylat_lost_seconds_total", cause="(other)")
    assert len(watcher.samples("whylat_lost_seconds_total")) < 32 + 16
    subprocess.run(["promtool", "check", "metrics"], input=watcher.scrape().encode(), check=True)
    watcher.process.wait_for("a session ends", timeout=100)
    watcher.wait_for_metric("whylat_incidents_total", watcher.metric("whylat_incidents_total") + 9)


def test_sigusr1_saves_within_the_quota_and_spares_other_files(host, sleeper):
    folder = host.directory / "flight"
    folder.mkdir()
    others = [folder / "notes.wlr", folder / "flight-plan.wlr"]
    old = [folder / f"flight-2020010{day}T000000.000000Z.wlr" for day in (1, 2, 3)]
    for path in others + old:
        path.write_bytes(bytes(30 << 10))
    watcher = Watcher(host, "-p", sleeper.pid, "--flight-dir", "flight", "--flight-quota", "59K")
    watcher.process.signal(signal.SIGUSR1)
    saved = watcher.process.wait_for(r"saved (.+)")[1]
    assert set(map(str, folder.iterdir())) == {*map(str, others), str(old[2]), saved}
    assert "saved on request" in host.whylat("report", saved).stdout


def test_a_stuck_scraper_and_a_stuck_reader_hold_up_nothing(host, sleeper):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    watcher = Watcher(host, "-p", sleeper.pid, "--json", f"/proc/{os.getpid()}/fd/{writer}")
    with socket.create_connection(("127.0.0.1", watcher.port)) as silent, \
            socket.create_connection(("127.0.0.1", watcher.port)) as deaf:
        silent.sendall(b"GET /metr")
        deaf.sendall(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 200)
        stop_for(sleeper, host, 0.05)
        watcher.process.wait_for(r"interruption of sleep\[\d+\]: .*stopped SIGSTOP from")
        watcher.wait_for_metric("whylat_failures_total", kind="line")
        assert fetch(watcher.port, "/")[0] == 404
        assert fetch(watcher.port, "/metrics", "POST")[0] == 405
        assert "its reader is behind" in watcher.process.stop(status=0).stderr
    os.close(reader)
    os.close(writer)


def test_kill_9_leaves_nothing_in_the_kernel(host, sleeper):
    watcher = Watcher(host, "-p", sleeper.pid)
    descriptors = host.sh(f"cat /proc/{watcher.process.pid}/fdinfo/* || true").stdout
    for kind in ("link", "prog", "map"):
        ours = set(map(int, re.findall(rf"^{kind}_id:\s+(\d+)", descriptors, re.MULTILINE)))
        assert ours
        watcher.process.stop(signal.SIGKILL)
        wait_until(lambda: not ours & {entry.get("id") for entry in json.loads(
            host.run("/usr/sbin/bpftool", "--json", kind, "show", status=None).stdout)})


def test_the_probe_waits_for_its_peer_and_reconnects(host):
    port = free_port()
    env = {"WHYLAT_TOKEN": "shared"}
    watcher = Watcher(host, "--probe", "127.0.0.1", "--threshold", "50ms", "--record", "all.wlr",
                      "--", "--transport", "shm", "-p", port, env=env, ready="probe is down")
    for _ in range(2):
        measured = watcher.metric("whylat_latency_seconds_count", series="probe")
        server = host.spawn_whylat("serve", "--listen", "127.0.0.1", "-p", port, env=env)
        watcher.wait_for_metric("whylat_latency_seconds_count", measured + 20, series="probe")
        assert watcher.metric("whylat_target_up") == 1
        server.signal(signal.SIGKILL, group=True)
        wait_until(lambda: watcher.metric("whylat_target_up") == 0, interval=0.1)
    measured = watcher.metric("whylat_latency_seconds_count")
    watcher.stop()
    results = host.whylat_json("report", "all.wlr")["results"]
    # A report also counts the round trip that the peer's death left open, if that was an outlier.
    unended = [outlier for result in results for outlier in result["outliers"]
               if outlier["state"] != "ended"]
    assert len(results) >= 2
    assert sum(result["latency"]["count"] for result in results) == measured + len(unended)


def test_json_lines_are_added_to_their_file(host, sleeper):
    for _ in range(2):
        result = host.whylat("watch", "-p", sleeper.pid, "-D", "10ms", "--json", "log")
        assert re.search(r"^\d+ incidents?", result.stdout, re.MULTILINE)
    lines = [json.loads(line) for line in host.read("log").splitlines()]
    assert [line["command"] for line in lines if line["type"] == "summary"] == ["watch"] * 2
    assert not any(causes(line, kind="blocked", name="clock_nanosleep")
                   for line in lines if "causes" in line)


@pytest.mark.parametrize("arguments, status, message", [
    (("--probe", "127.0.0.1", "--marks"), 2, "start another watch"),
    (("--cpu", 8000), 2, "there is no CPU 8000"),
    (("--threshold", 5), 2, "with its unit"),
    (("--listen", 9747), 2, "ADDRESS:PORT"),
    (("--exec", "/bin/true"), 2, "need --flight-dir"),
    (("-f", "main"), 2, "need -p PID"),
    (("--probe", "127.0.0.1", "--", "-n", 5), 2, "without an end"),
    (("-p", 2**30), 1, "there is no process"),
    (("--cgroup", "no/such"), 1, "not a version 2 cgroup"),
    (("--flight-dir", "/dev/null/x"), 1, "cannot keep flight recordings"),
    (("--flight-dir", ".", "--exec", "echo hello"), 1, "no shell"),
])
def test_bad_input(host, arguments, status, message):
    assert message in host.whylat("watch", *arguments, status=status).stderr
