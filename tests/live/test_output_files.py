"""No output destroys a file, and none can be read by other users."""

import json
import os
import re
import signal
import stat
import threading

import pytest
from made_up_runs import MS, US, Run, periodic
from rig.machine import wait_until
from tracing import AS_NOBODY, NOBODY, share_with_everyone

SPIN = ("run", "--transport", "spin", "--no-trace")
BRIEF = (*SPIN, "-n", 1000)
REPORT_FORMATS = ("--json", "--csv", "--html", "--perfetto")
UNDER_SUDO = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}
OLD = "precious\n"


@pytest.fixture
def folder(host):
    """Holds the recording a.wlr, and the file `old`."""
    Run(periodic(10 * MS, 9 * US, seconds=2), seconds=2).write(host.directory / "a.wlr")
    (host.directory / "old").write_text(OLD)
    return host.directory


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def drafts(folder):
    return sorted(folder.rglob("*.part"))


def in_own_mounts(host, script, **options):
    return host.run("unshare", "-m", "sh", "-ec", script, host.binary, **options)


@pytest.mark.parametrize("command, flags", [
    (BRIEF, (*REPORT_FORMATS, "--record")),
    (("report", "a.wlr"), REPORT_FORMATS),
    (("report", "a.wlr", "a.wlr"), ("--json", "--csv", "--html")),
    (("diff", "a.wlr", "a.wlr"), ("--json", "--csv")),
    (("count",), ("--json", "--csv", "--html", "--record")),
    (("profile",), ("--json", "--csv", "--html", "--folded", "--record")),
    (("watch", "--cpu", 0, "-D", "100ms"), ("--json", "--record")),
], ids=["run", "report", "ranking", "diff", "count", "profile", "watch"])
def test_every_output_is_private_and_the_sudo_users(host, folder, command, flags):
    outputs = [word for flag in flags for word in (flag, "out" + flag)]
    wrapped = ("-D", "200ms", "--", "sh", "-c", "while :; do :; done")
    host.run("sh", "-c", 'umask 0; exec "$@"', "sh", host.binary, *command, *outputs,
             *(wrapped if command[0] in ("count", "profile") else ()), env=UNDER_SUDO, status=None)
    for flag in flags:
        status = (folder / ("out" + flag)).stat()
        assert (stat.S_IMODE(status.st_mode), status.st_uid) == (0o600, int(NOBODY)), flag
        assert status.st_size
    assert not drafts(folder)


def test_a_replaced_file_becomes_private_and_keeps_its_owner_and_its_link(host, folder):
    (folder / "real").mkdir()
    target = folder / "real/report.json"
    target.write_text(OLD)
    target.chmod(0o644)
    os.chown(target, 1234, 4321)
    (folder / "latest").symlink_to("real/report.json")
    with open(target) as early_reader:
        host.whylat("report", "a.wlr", "--json", "latest", env=UNDER_SUDO)
        assert early_reader.read() == OLD
    assert (folder / "latest").is_symlink() and json.loads(target.read_text())["results"]
    assert (mode_of(target), target.stat().st_uid, target.stat().st_gid) == (0o600, 1234, 4321)


@pytest.mark.parametrize("command", [
    "report a.wlr --json a.wlr", "report a.wlr --html ./link", "report link --csv hard",
    "report - --perfetto a.wlr < a.wlr", "report a.wlr --json - >> a.wlr",
    "report b.wlr a.wlr --json a.wlr", "diff b.wlr a.wlr --json a.wlr",
    "diff b.wlr b.wlr --also-after a.wlr --csv link"])
def test_no_output_replaces_an_input(host, folder, command):
    recorded = (folder / "a.wlr").read_bytes()
    (folder / "b.wlr").write_bytes(recorded)
    (folder / "link").symlink_to("a.wlr")
    os.link(folder / "a.wlr", folder / "hard")
    refusal = host.run("sh", "-c", f"{host.binary} {command} --overwrite", status=1)
    assert "the input of this command" in refusal.stderr
    assert (folder / "a.wlr").read_bytes() == recorded


@pytest.mark.parametrize("command", [
    ("trace", "--", "sleep", 0.7), ("trace", "--", "./missing"), ("count", "--", "./missing"),
    ("profile", "--", "./missing"), (*SPIN, "--cpu", 8000),
    ("watch", "--cpu", 0, "--listen", "127.0.0.1:0", "--flight-dir", "old/x")],
    ids=["no-marks", "trace", "count", "profile", "run", "watch"])
def test_a_run_that_fails_replaces_nothing(host, folder, command):
    recorded = (folder / "a.wlr").read_bytes()
    assert host.whylat(command[0], "--record", "a.wlr", "--overwrite", "--json", "old",
                       *command[1:], status=None).returncode
    assert (folder / "a.wlr").read_bytes() == recorded and (folder / "old").read_text() == OLD
    assert not drafts(folder)


def test_a_watch_that_cannot_trace_replaces_nothing(host, folder):
    share_with_everyone(host, host.binary)
    os.chown(folder / "old", int(NOBODY), -1)
    refusal = host.run(*AS_NOBODY, "./whylat", "watch", "--cpu", 0, "--record", "old",
                       "--overwrite", status=1)
    assert "needs root" in refusal.stderr
    assert (folder / "old").read_text() == OLD and not drafts(folder)


def test_a_killed_run_leaves_the_old_recording_whole_and_its_own_readable(host, folder):
    recorded = (folder / "a.wlr").read_bytes()
    run = host.spawn_whylat(*SPIN, "-D", 100, "--record", "a.wlr", "--overwrite", "--json", "old")
    run.wait_for("measuring")
    (draft,) = drafts(folder)

    def count():
        replay = host.whylat("report", draft, "--json", "-", status=None)
        return replay.stdout and sum(each["latency"]["count"] for each in replay.json()["results"])

    wait_until(count, interval=0.2)
    second = host.whylat(*BRIEF, "--record", "a.wlr", "--overwrite", status=1)
    assert "another process is recording" in second.stderr
    run.stop(signal.SIGKILL)
    assert (folder / "a.wlr").read_bytes() == recorded and (folder / "old").read_text() == OLD
    host.whylat(*BRIEF, "--record", "a.wlr", "--overwrite")
    assert host.whylat_json("report", "a.wlr")["results"][0]["latency"]["count"] == 1000
    assert drafts(folder) == [draft] and mode_of(draft) == 0o600 and count()


@pytest.mark.parametrize("command", [
    *(f"report a.wlr {flag} disk/out" for flag in REPORT_FORMATS),
    "report a.wlr --html mounted", "diff a.wlr a.wlr --json disk/out",
    "run --transport spin -n 1000 --no-trace --overwrite --record disk/out"])
def test_a_full_disk_leaves_the_old_file_whole(host, folder, command):
    result = in_own_mounts(host, f"""
        mkdir disk; mount -t tmpfs -o size=16k none disk; cp old disk/out
        touch mounted; mount --bind disk/out mounted
        cat /dev/zero > disk/filler 2> /dev/null || :
        status=0; "$0" {command} > /dev/null || status=$?
        cat disk/out; ls disk; exit $status""", status=1)
    assert "No space left" in result.stderr
    assert result.stdout == OLD + "filler\nout\n" and not drafts(folder)


def test_a_size_limit_keeps_the_old_recording_and_names_the_part_of_the_new(host, folder):
    run = host.spawn("prlimit", "--fsize=30000", host.binary, "run", "--transport", "spin", "-D",
                     100, "--record", "old", "--overwrite")
    run.wait_for("File too large")
    kept = re.search(r"old is unchanged; what was recorded is in (\S+)", run.stop(status=1).stderr)
    assert (folder / "old").read_text() == OLD and drafts(folder) == [folder / kept[1]]


def test_a_full_disk_costs_no_flight_recording(host, folder):
    name = "flight-20200101T000000.000000Z.wlr"
    watch = host.spawn("unshare", "-m", "sh", "-ec", f"""
        mkdir disk; mount -t tmpfs -o size=64k none disk; head -c 64k /dev/zero > disk/{name}
        exec "$0" watch --cpu 0 --flight-dir disk --flight-quota 64K""", host.binary)
    watch.wait_for("watching")
    watch.signal(signal.SIGUSR1)
    watch.wait_for("No space left")
    wait_until(lambda: os.listdir(f"/proc/{watch.pid}/cwd/disk") == [name])


@pytest.mark.parametrize("output", [
    "/dev/stdout >> old", "/dev/stderr 2>> old", "/dev/fd/7 7>> old", "/proc/self/fd/7 7>> old",
    "old >> old", "link 7>> old", "/proc/$$/fd/8"])
def test_a_descriptor_that_appends_goes_on_appending(host, folder, output):
    (folder / "link").symlink_to("/dev/fd/7")
    mode = mode_of(folder / "old")
    host.sh(f"exec 8>> old; {host.binary} report a.wlr --json {output}; echo end >> old")
    text = (folder / "old").read_text()
    assert text.startswith(OLD) and json.loads(text[len(OLD):-len("end\n")])["results"]
    assert mode_of(folder / "old") == mode


def test_pipes_and_devices_are_written_and_not_replaced(host, folder):
    os.mkfifo(folder / "pipe")
    os.mknod(folder / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    received = []
    reader = threading.Thread(target=lambda: received.append((folder / "pipe").read_text()),
                              daemon=True)
    reader.start()
    host.whylat(*BRIEF, "--json", "pipe", "--record", "null", "--csv", "null")
    reader.join()
    assert json.loads(received[0])["results"]
    assert (folder / "pipe").is_fifo() and (folder / "null").is_char_device()


@pytest.mark.parametrize("mounts", [
    "mount --bind old shut/out", "mount --bind shut shut; mount -o remount,bind,ro shut; "
    "mount --bind old shut/out"], ids=["mount-point", "read-only-folder"])
def test_a_file_that_cannot_be_renamed_over_is_still_replaced(host, folder, mounts):
    in_own_mounts(host, f'mkdir shut; touch shut/out; {mounts}; "$0" report a.wlr --json shut/out',
                  env={"TMPDIR": folder})
    assert json.loads((folder / "old").read_text())["results"]
    assert mode_of(folder / "old") == 0o600 and not drafts(folder)


@pytest.mark.parametrize("outputs, words", [
    ("--json missing/x", "No such file"), ("--json .", "Is a directory"),
    ("--json dangling", "a link to nowhere, which does not exist"),
    ("--json loop", "Too many levels"), ("--json /dev/fd/3", "not open for writing"),
    ("--json /dev/fd/0", "not open for writing"), ("--json x --html ./x", "both name"),
    ("--record x --csv x", "both name"), ("--json " + "x" * 256, "too long")])
def test_a_bad_name_fails_before_the_measurement(host, folder, outputs, words):
    (folder / "dangling").symlink_to("nowhere")
    (folder / "loop").symlink_to("loop")
    before = os.listdir(folder)
    refusal = host.run("sh", "-c", f"{host.binary} {' '.join(SPIN)} {outputs} < old", status=1)
    assert words in refusal.stderr and "measuring" not in refusal.stderr
    assert os.listdir(folder) == before


def test_the_longest_name_will_do(host, folder):
    host.whylat("report", "a.wlr", "--json", "x" * 255)
    assert json.loads((folder / ("x" * 255)).read_text())["results"]
