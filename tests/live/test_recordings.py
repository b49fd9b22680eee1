"""--record, and what becomes of a recording when things go wrong."""

import json
import os
import re
import shutil
import signal
import stat

import pytest
from made_up_runs import MS, ORIGIN, US, Run, Spike, periodic
from recording_format import chunk, encode, file_header, read_chunks, read_events
from rig.machine import wait_until
from rig.verdicts import check_invariants
from tracing import AS_NOBODY, NOBODY, share_with_everyone

SPIN = ("run", "--transport", "spin")
BRIEF = (*SPIN, "-n", 1000, "--no-trace")
OPENING = encode(Run([]).opening())


@pytest.mark.parametrize("command", [
    "run --transport spin -D 200ms --top 7",
    "run --transport shm -D 200ms",
    "trace -- ./marked_loop block 1500 700",
    "count -- ./marked_loop fault 100 50",
    "profile -- ./marked_loop fault 5000 50",
])
def test_a_replay_equals_the_live_report_without_privileges_or_the_program(host, command):
    share_with_everyone(host, host.binary, host.program("marked_loop"))
    name, *flags = command.split()
    live = host.whylat(name, "--record", "run.wlr", "--json", "live.json", "--csv", "live.csv",
                       *flags, env={"SUDO_UID": NOBODY, "SUDO_GID": NOBODY})
    (host.directory / "marked_loop").unlink()
    replay = host.run(*AS_NOBODY, "./whylat", "report", "run.wlr", "--json", "-")
    document = replay.json()
    assert document == json.loads(host.read("live.json"))
    assert document.get("results") or document.get("processes") or document["rows"]
    assert replay.stderr in live.stdout + live.stderr
    host.run(*AS_NOBODY, "./whylat", "diff", "run.wlr", "run.wlr")
    host.whylat("report", "run.wlr", "--csv", "replay.csv")
    assert host.read("replay.csv") == host.read("live.csv")


def test_a_recording_is_private_and_named_after_its_host_and_pid(host):
    run = host.spawn("sh", "-c", 'umask 0; exec "$@"', "sh", host.binary, *BRIEF, "--record",
                     "%h-%p-100%%.wlr")
    run.wait()
    path = host.directory / f"{os.uname().nodename}-{run.pid}-100%.wlr"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    info = host.whylat("report", "--info", path).stdout
    assert re.search(r"format 2, whole.*transport +spin", info, re.S)
    share_with_everyone(host, host.binary)
    assert "private" in host.run(*AS_NOBODY, "./whylat", "report", path.name, status=1).stderr


def test_nothing_is_overwritten_unasked_or_by_a_run_that_fails(host):
    path = host.directory / "run.wlr"
    path.write_text("precious")
    assert "--overwrite" in host.whylat(*BRIEF, "--record", path, status=1).stderr
    host.whylat("count", "--record", path, "--overwrite", "--", "./missing", status=127)
    assert path.read_text() == "precious"
    host.whylat("count", "--record", "new.wlr", "--", "./missing", status=127)
    assert not (host.directory / "new.wlr").exists()
    host.whylat(*BRIEF, "--record", path, "--overwrite")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert host.whylat_json("report", path)["results"][0]["latency"]["count"] == 1000


def test_a_recording_passes_through_a_pipe(host):
    flags = " ".join(map(str, BRIEF))
    piped = host.sh(f"{host.binary} {flags} --record - | {host.binary} report - --json -")
    assert piped.json()["results"][0]["latency"]["count"] == 1000


def test_fail_above_gates_a_live_run_which_is_still_recorded(host):
    host.whylat(*BRIEF, "--fail-above", "p50=1s")
    over = host.whylat(*BRIEF, "--fail-above", "max=1ns", "--record", "run.wlr", status=3)
    assert "over budget" in over.stderr and "p50" in over.stdout
    assert not host.whylat("report", "run.wlr").stderr


def test_a_running_recording_is_guarded_and_outlives_kill_9(host):
    path = host.directory / "run.wlr"
    run = host.spawn_whylat(*SPIN, "-D", 100, "--record", path)
    run.wait_for("measuring")
    second = host.whylat(*BRIEF, "--record", path, "--overwrite", status=1)
    assert "another process is recording" in second.stderr
    wait_until(lambda: path.stat().st_size > 16 and
               any(event["type"] == "latency" for event in read_events(path)), interval=0.2)
    run.stop(signal.SIGKILL)
    replay = host.whylat("report", path, "--json", "-")
    check_invariants(replay.json())
    assert replay.json()["results"][0]["latency"]["count"] > 0 and "cut short" in replay.stderr


def test_a_full_disk_ends_the_recording_but_not_the_measurement(host):
    run = host.spawn("unshare", "-m", "sh", "-ec",
                     'mkdir disk; mount -t tmpfs -o size=16m none disk; exec "$@"', "sh",
                     host.binary, *SPIN, "-D", 100, "--record", "disk/run.wlr", "--json", "-")
    run.wait_for("measuring")
    disk = f"/proc/{run.pid}/cwd/disk"
    with open(f"{disk}/run.wlr", "rb") as written:
        wait_until(lambda: (data := os.pread(written.fileno(), 1 << 24, 0))
                   and list(read_chunks(data)))
        host.run("dd", "if=/dev/zero", f"of={disk}/filler", "bs=64k", status=1)
        run.wait_for("No space left on device")
        assert run.stop(status=1).json()["results"][0]["latency"]["count"] > 0
        with open(host.directory / "kept.wlr", "wb") as kept:
            shutil.copyfileobj(written, kept)
    replay = host.whylat("report", "kept.wlr", "--json", "-")
    check_invariants(replay.json())
    assert "cut short" in replay.stderr


def test_a_cut_or_damaged_recording_reports_its_whole_chunks(host):
    path = Run(periodic(100 * MS, 9 * US, seconds=3), seconds=3).write(host.directory / "run.wlr")
    data = path.read_bytes()
    second_end = [end for end, _ in read_chunks(data)][1]

    def outliers(contents, *flags):
        path.write_bytes(contents)
        document = host.whylat_json("report", path, *flags)
        assert "only its first part" in str(document["notes"])
        return document["results"][0]["outlier_count"]

    assert [outliers(data[:second_end + extra]) for extra in (-1, 0, 60)] == [10, 20, 20]
    assert outliers(data[:second_end + 60] + b"oops" + data[second_end + 64:], "--salvage") == 20
    refusal = host.whylat("report", path, status=1)
    assert f"damaged at byte {second_end}" in refusal.stderr and "--salvage" in refusal.stderr


def test_the_figures_of_a_cut_recording_go_on_past_its_last_snapshot(host):
    run = Run([Spike(5 * MS, 20 * US), Spike(1500 * MS, 700 * US)])
    events = [*run.opening(), *run.second(0), *run.second(1)]
    (host.directory / "cut").write_bytes(file_header() + chunk(0, encode(events[:-2])))
    document = host.whylat_json("report", "cut", "--fail-above", "max=100us", status=3)
    whole = host.whylat_json("report", run.write(host.directory / "whole"))
    assert document["results"][0]["latency"] == whole["results"][0]["latency"]
    assert "estimated from a sample" in str(document["notes"])


@pytest.mark.parametrize("contents, message", [
    (b"", "is empty"),
    (b"PERFILE2" + bytes(100), "not a whylat recording"),
    (file_header(3) + chunk(0, OPENING), "has format 3"),
    (file_header()[:12], "cut short inside its header"),
    (file_header() + chunk(0, OPENING)[:-1], "before the end of its first chunk"),
    (file_header() + chunk(0, OPENING) + chunk(2, OPENING), "missing or out of order"),
    (file_header() + chunk(0, OPENING, claimed_bytes=2**31), "over the limit"),
    (file_header() + chunk(0, OPENING, claimed_bytes=2**20), "over 32 times"),
    (file_header() + chunk(0, OPENING, claimed_bytes=50), "does not unpack"),
    (file_header() + chunk(0, OPENING + b"\x04"), "malformed event"),
    (file_header() + chunk(0, OPENING) + chunk(1, b"", kind=b"DONE") + b"x", "follows its end"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_file_is_refused_with_the_reason(host, contents, message):
    (host.directory / "bad").write_bytes(contents)
    refusal = host.whylat("report", "bad", status=1)
    assert message in refusal.stderr and not refusal.stdout


@pytest.mark.parametrize("path, message", [
    ("/dev/zero", "not a whylat recording"), (".", "Is a directory"), ("missing", "No such file")])
def test_what_is_no_file_is_refused_at_once(host, path, message):
    assert message in host.whylat("report", path, status=1).stderr


def test_additions_of_a_newer_whylat_are_passed_over_and_owned_up_to(host):
    run = Run([Spike(5 * MS, 50 * US, None)], seconds=1)
    new_kind = dict(type="span", kind=200, start=ORIGIN + 5 * MS, end=ORIGIN + 6 * MS, tid=10)
    new_type, new_field = b"\x7a\x03\x01\x02\x01x", b"\x18\x80\x01\x07"
    block = encode([*run.opening(), new_kind, *run.second(0)]) + new_type + new_field
    (host.directory / "new").write_bytes(file_header() + chunk(0, b"index", kind=b"NEXT")
                                         + chunk(1, block) + chunk(2, b"", kind=b"DONE"))
    replay = host.whylat("report", "new", "--json", "-")
    assert "2 events that only a newer whylat understands" in replay.stderr
    assert replay.json()["results"][0]["outliers"][0]["incomplete"]
