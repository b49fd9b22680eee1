"""`whylat profile` on this host: shares, targets, events, stacks, code and formats."""

import csv
import io
import json
import re
import signal

import pytest
from profiles import (SPLIT, THREE_POINTS, address_of, check_faults_alias_and_are_cured,
                      check_split, hot_spots, hottest, named_share, rows, samples, shares_of_split,
                      split_command, split_of, stacks_ending_in)
from rig.machine import wait_until


def test_a_split_reads_as_it_is_and_as_perf_reads_it(host):
    """Both tools sample the same run."""
    perf = ("perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", 3989)
    document = host.whylat_json("profile", "--", *perf, "--", *split_command(host, 400))
    report = host.run("perf", "report", "--stdio", "-q", "-F", "period,dso").stdout
    by_perf = {name: int(period) for period, name in re.findall(r"(\d+) +(\S+)", report)}

    check_split(document)
    assert split_of(document) == pytest.approx(shares_of_split(by_perf), abs=THREE_POINTS)
    assert named_share(document, *SPLIT) >= 0.99
    assert document["schema"] == 1 and document["lost"]["events"] == 0
    for table in ("rows", "functions", "objects", "processes"):
        assert samples(document, table) == document["samples"]
        assert sum(row["share"] for row in document[table]) == pytest.approx(1, abs=0.01)


def test_the_text_says_what_was_obtained(host):
    text = host.whylat("profile", "-e", "cpu-clock:ppp", "--by", "address,line", "--rows", 3, "--",
                       *split_command(host, 30)).stdout
    assert "about 4,000 a second; precision: none\n0 lost; not throttled; not multiplexed" in text
    assert re.search(r"count +%self +%cum +address +symbol\+offset<object>\n"
                     r" +[\d,]+ +[\d.]+% +[\d.]+% +0x[0-9a-f]{16}  own_work\S*\+0x\w+<split>", text)
    assert re.search(r"100\.00% +[\d,]+ more", text)
    assert re.search(r"split_work\.h:\d+<split>", text)


def test_a_running_process_and_its_later_threads(host):
    target = host.spawn(host.program("hot_spots"), "threads", 100, "go")
    target.wait_for("ready")
    profile = host.spawn_whylat("profile", "-p", target.pid, "-g", "--json", "-")
    profile.wait_for("sampling")
    (host.directory / "go").touch()
    document = profile.wait().json()

    assert [process["pid"] for process in document["processes"]] == [target.pid]
    for frames in stacks_ending_in(document, "innermost"):
        assert frames[-3:] == ["thread_main", "middle", "innermost"]
        assert "[incomplete]" not in frames


def test_a_time_limit_or_ctrl_c_leaves_the_process_running(host):
    target = host.spawn(host.program("hot_spots"), "calls", 60000)
    timed = host.whylat_json("profile", "-p", target.pid, "-D", "300ms")
    assert timed["duration_ns"] >= 300e6 and hottest(timed, object="hot_spots") == "innermost"
    profile = host.spawn_whylat("profile", "-p", target.pid)
    profile.wait_for("sampling")
    assert f"profile of pid {target.pid}" in profile.stop(status=0).stdout
    assert target.poll() is None


def test_the_commands_status_passes_through(host):
    assert "samples of" in host.whylat("profile", "--", "sh", "-c", "exit 7", status=7).stdout
    assert "not found" in host.whylat("profile", "--", "no-such-command", status=127).stderr


def test_several_events_and_their_data_addresses(host):
    program = host.program("hot_spots")
    document = hot_spots(host, "fault", 1000, "-e", "page-faults:u,cpu-clock", "-e",
                         f"mem:{address_of(program, 'table'):#x}/1:w:u", "--by", "address,data")
    clock, watchpoint = document["other_events"]

    assert [row["count"] for row in rows(document, symbol="touch_table")] == [250] * 4
    assert document["samples"] == document["event"]["counted"]
    assert samples(document, "regions", symbol="table", region="hot_spots") == 1000
    assert all(row["offset"] % 4096 == 0 for row in rows(document, "data", symbol="table"))
    assert rows(document, "regions", region="[anon]")
    assert clock["event"]["name"] == "cpu-clock" and not clock["data"]
    assert [(row["symbol"], row["count"]) for row in watchpoint["data"]] == [("table", 1)]


def test_a_fixed_period_aliases_on_faults(host):
    check_faults_alias_and_are_cured(host)


def test_a_fixed_period_aliases_on_a_watchpoint(host):
    event = ("-e", f"mem:{address_of(host.program('hot_spots'), 'watched'):#x}/8:w:u", "-c", 12)
    fixed = hot_spots(host, "fence", 500, *event, "--fixed-period")
    varied = hot_spots(host, "fence", 500, *event)

    assert [row["count"] for row in fixed["rows"]] == [500, 500]
    assert [(block["reason"], block["instructions"]) for block in fixed["uneven"]] == [
        ("aliasing", 24)]
    assert len(varied["rows"]) == 24 and not varied["uneven"]
    assert varied["weight"] == pytest.approx(24 * 500, rel=0.2)


def test_annotation_has_the_counts_and_skid_is_named(host):
    document = hot_spots(host, "fence", 5e6, "--annotate=1", "-F", 10000)
    listing = document["listing"]
    fence = next(line for line in listing if line["instruction"] in ("mfence", "dmb sy"))

    assert ({line["offset"]: line["count"] for line in listing if line["count"]} ==
            {row["offset"]: row["count"] for row in rows(document, symbol="fenced_stores")})
    assert fence["file"].endswith("hot_spots.c")
    (block,) = rows(document, "uneven", symbol="fenced_stores")
    assert block["reason"] == "skid" and fence["instruction"] in block["explanation"]


def test_spin_loops_are_marked(host):
    document = hot_spots(host, "spin", 5e6)
    assert rows(document, object="hot_spots")[0]["spin"]
    assert {row["symbol"] for row in rows(document, object="hot_spots", spin=True)} == {"spin_wait"}
    assert any("spin loops" in caveat for caveat in document["caveats"])


def test_stacks_need_no_frame_pointers(host):
    for frames in stacks_ending_in(hot_spots(host, "calls", 100, "-g"), "innermost"):
        assert frames[0] == "_start"
        assert frames[-4:] == ["main", "outermost", "middle", "innermost"]


def test_stacks_pass_through_signals_and_into_the_kernel(host):
    for frames in stacks_ending_in(hot_spots(host, "signal", 100, "-g"), "innermost"):
        assert frames[-2] == "handler" and "in_signal" in frames
    document = hot_spots(host, "kernel", 5e5, "-g", "-e", "cpu-clock:k")
    assert all(row["kernel"] for row in document["rows"])
    assert any(re.search("main;call_kernel;getppid;.*sys_getppid", ";".join(stack["frames"]))
               for stack in document["stacks"])


def test_every_format_replays_the_same(host):
    def formats(prefix):
        return [word for kind in ("json", "csv", "folded")
                for word in (f"--{kind}", f"{prefix}.{kind}")]

    live = host.whylat("profile", "--record", "p.wlr", *formats("live"), "--annotate", "--by",
                       "address,function,object,line,process,data", "-e", "cpu-clock,page-faults",
                       "--", *split_command(host, 30))
    assert host.whylat("report", *formats("replay"), "p.wlr").stdout == live.stdout
    for kind in ("json", "csv", "folded"):
        assert host.read(f"live.{kind}") == host.read(f"replay.{kind}")

    document = json.loads(host.read("live.json"))
    total = document["samples"] + document["other_events"][0]["samples"]
    table = csv.DictReader(io.StringIO(host.read("live.csv")))
    assert sum(int(row["count"]) for row in table) == total
    assert sum(int(line.split()[-1]) for line in host.read("live.folded").splitlines()) == total


def test_samples_and_losses_add_up(host):
    """whylat is stopped while the faults come, so that its ring must overflow."""
    target = host.spawn("sh", "-c", "echo ready; until [ -e go ]; do sleep 0.01; done; "
                        f"exec {host.program('hot_spots')} fault 1024")
    target.wait_for("ready")
    profile = host.spawn_whylat("profile", "-p", target.pid, "-e", "page-faults", "--ring-size",
                                "4K", "--json", "-")
    profile.wait_for("sampling")
    profile.signal(signal.SIGSTOP)
    wait_until(lambda: " T " in host.read(f"/proc/{profile.pid}/stat"), "whylat to stop")
    (host.directory / "go").touch()
    target.wait()
    document = profile.stop(signal.SIGCONT, status=0).json()

    assert document["lost"]["events"] == document["event"]["lost"] > 500
    assert document["samples"] + document["event"]["lost"] == document["event"]["counted"]
    assert any("--ring-size" in caveat for caveat in document["caveats"])


@pytest.mark.parametrize("arguments, status, message", [
    ((), 2, "say what to profile"),
    (("-e", "cycels", "true"), 2, "'cycels' is no event"),
    (("-c", 5, "-F", 5, "true"), 2, "not both"),
    (("--by", "colour", "true"), 2, "one of address, function"),
    (("--cpu", 0, "-p", 1), 2, "not both"),
    (("-F", "2e9", "true"), 1, "perf_event_max_sample_rate"),
    (("-e", "cpu-clock", "-c", 20, "true"), 1, "in nanoseconds"),
    (("-e", "cycles", "--fixed-period", "true"), 1, "add -c"),
    (("--cpu", 8000), 1, "CPU 8000 is not online"),
    (("-e", ",".join(f"mem:{0x1000 * n:#x}:w" for n in range(1, 9)), "true"), 1, "debug registers"),
])
def test_bad_requests_are_explained(host, arguments, status, message):
    result = host.whylat("profile", *arguments, status=status)
    assert message in result.stderr and not result.stdout
