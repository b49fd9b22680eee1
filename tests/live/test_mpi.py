"""`trace --mpi` on real jobs, under Open MPI and MPICH."""

import csv
import json
import os
import signal
import tempfile
from pathlib import Path

import pytest
from accuracy.checks import most_errors
from accuracy.jobs import JOB_SCENARIOS, spike_of
from accuracy.scenarios import DECOY_TARGET, RIGHT_TARGETS
from accuracy.scoring import Score
from accuracy.stage import parse_windows
from perfetto_reader import read_slices
from rig.host import Host
from rig.jobs import FAMILIES, MELT, ON_OWN_NODES, Launcher, descendants
from rig.machine import wait_until
from rig.paths import ROOT
from rig.verdicts import blamed_ns, causes, check_job
from tracing import AS_NOBODY, share_with_everyone

pytest_plugins = ["browsers"]
IN_BOTH = pytest.mark.parametrize("family", FAMILIES)
# Rank 1 sleeps five times for 30 ms.
SLEEPS = ("allreduce", "sleep", 1, 200, 40, 30_000, 100)
SLEPT_NS = 5 * 30e6


def recordings(host):
    return sorted(host.directory.glob("whylat-*.wlr"))


def report_of(host, *arguments):
    document = host.whylat_json("report", *arguments)
    check_job(document)
    return document


def check_sleeper_is_blamed(document, **wanted):
    assert blamed_ns(document["job"], rank=1, kind="blocked", **wanted) > SLEPT_NS / 2


def test_the_rank_and_the_cause_are_right(host):
    pooled = Score()
    for scenario in JOB_SCENARIOS.values():
        score = scenario.play(host, 6)
        assert score.right + score.swamped, (scenario.name, *map(str, score.wrong))
        pooled += score
    assert pooled.judged > pooled.swamped
    assert len(pooled.wrong) <= most_errors(pooled.judged, 1 - RIGHT_TARGETS["jobs"]), "\n".join(
        map(str, pooled.wrong))
    assert len(pooled.fooled) <= most_errors(pooled.decoys, DECOY_TARGET)


@IN_BOTH
def test_nodes_are_joined_into_one_report_in_every_format(host, family):
    launcher = Launcher(host, family, wrapper=ON_OWN_NODES)
    document, result = launcher.trace([launcher.program(), *SLEEPS], "--record", "job.wlr",
                                      "--csv", "job.csv", "--perfetto", "job.pftrace")
    check_sleeper_is_blamed(document, host="node1")
    assert (document["job"]["ranks"], document["job"]["hosts"]) == (2, 2)
    (allreduce,) = (one for one in document["results"] if one["name"].startswith("MPI_Allreduce"))
    assert allreduce["latency"]["count"] == 200
    assert "allreduce (job.c:" in allreduce["name"]
    sleep = causes(allreduce, kind="blocked", rank=1)[0]
    assert sleep["call_site"] == f"before {allreduce['name']}"
    assert result.stdout.count("calls were late") == 1 and "\033" not in result.stdout
    assert not recordings(host)
    assert report_of(host, "job.wlr", "--top", 100_000) == document
    rows = csv.DictReader(host.read("job.csv").splitlines())
    assert {row["host"] for row in rows if row["rank"] == "1"} == {"node1"}
    slices = read_slices(host.directory / "job.pftrace")
    assert sum("rank 1: clock_nanosleep" in one.name for one in slices) >= 3
    narrowed = report_of(host, "job.wlr", "--cause", "rank 1: clock_nanosleep", "--from", "1ms")
    assert 3 <= narrowed["job"]["late_calls"] < 20


@IN_BOTH
@pytest.mark.parametrize("module", ["mpi", "mpi_f08"])
def test_a_fortran_program_is_timed_at_its_own_lines(host, family, module):
    launcher = Launcher(host, family)
    document, _ = launcher.trace([launcher.program(f"job_{module}")])
    check_sleeper_is_blamed(document, call_site="before MPI_Allreduce in main (job.F90:19)")


def test_mpi4py_is_timed(host):
    document, _ = Launcher(host).trace(["/usr/bin/python3", ROOT / "tests/mpi/job.py"])
    for call in ("MPI_Barrier", "MPI_Mprobe"):
        (result,) = (one for one in document["results"] if one["name"].startswith(call))
        assert blamed_ns(result, rank=1, kind="blocked") > SLEPT_NS / 2


def test_a_stopped_rank_of_lammps_is_named(host):
    (host.directory / "in.melt").write_text(MELT.format(cells=10, steps=1000))
    job = Launcher(host).spawn(["lmp", "-in", "in.melt", "-log", "none"], "--json", "job.json")
    job.wait_for(r"^ +100 ")
    (rank,) = (pid for pid in descendants(host, job.pid, "lmp")
               if "OMPI_COMM_WORLD_RANK=1\0" in host.read(f"/proc/{pid}/environ"))
    host.sh(f"kill -STOP {rank}; sleep 0.3; kill -CONT {rank}")
    job.wait()
    document = json.loads(host.read("job.json"))
    check_job(document)
    assert blamed_ns(document["job"], rank=1, kind="stopped") > 200e6
    assert any("LAMMPS_NS::" in result["name"] for result in document["results"])


def test_steady_imbalance_is_no_jitter(host):
    launcher = Launcher(host, "mpich")
    document, _ = launcher.trace([launcher.program(), "allreduce", "imbalance", 1, 300, 9, 1000, 0])
    (imbalance,) = document["job"]["imbalance"]
    assert imbalance["rank"] == 1 and 200e6 < imbalance["cost_ns"] < 400e6
    assert blamed_ns(document["job"], kind="code") < imbalance["cost_ns"] / 4


def test_a_call_that_is_slow_in_every_rank_is_the_librarys(host):
    launcher = Launcher(host, "mpich")
    document, result = launcher.trace([launcher.program(), "reduction", "inside", 1, 200, 40,
                                       30_000, 100])
    tops = [spike_of(window, document, None).top for window in parse_windows(result.stdout)]
    assert sum(top.kind == "fabric" for top in tops) >= 3, tops


@pytest.fixture
def open_host():
    """A preloaded library needs a path that its user can follow."""
    with tempfile.TemporaryDirectory() as folder:
        machine = Host(Path(folder))
        yield machine
        machine.clean_up()


def test_without_privilege_the_rank_and_its_call_site_are_named(open_host):
    host = open_host
    share_with_everyone(host, host.binary, host.build / "libwhylat-mpi.so",
                        host.program("mpich/job"))
    host.directory.chmod(0o777)
    result = host.run(*AS_NOBODY, "mpirun.mpich", "-n", 2, "./whylat", "trace", "--mpi", "--json",
                      "job.json", "--", "./job", *SLEEPS)
    document = json.loads(host.read("job.json"))
    (late,) = causes(document["job"], rank=1, kind="late")
    assert late["ns"] > SLEPT_NS / 2 and "allreduce (job.c:" in late["call_site"]
    assert "with privilege" in result.stdout


def start_stuck_job(host, trouble, ranks):
    launcher = Launcher(host, "mpich", ranks, ON_OWN_NODES)
    job = launcher.spawn([launcher.program(), "allreduce", trouble, 1, 20, 10, 0, 0])
    job.wait_for("stuck")
    return job


def await_report(host, holds):
    def look():
        result = host.whylat("report", "--json", "-", *recordings(host), status=None)
        document = result.json() if result.stdout else {}
        return "job" in document and holds(document["job"]) and document
    return wait_until(look, "the hang in the recordings")


def test_a_hung_job_that_is_killed_names_the_rank_that_never_arrived(host):
    job = start_stuck_job(host, "hang", 3)
    await_report(host, lambda job: job["waiting"] and job["waiting"][0]["count"] == 2
                 and any("doing" in absent for absent in job["absent"]))
    for pid in (*collectors_in(host), *descendants(host, job.pid, "job")):
        os.kill(pid, signal.SIGKILL)
    job.wait(status=None)
    document = report_of(host, *recordings(host))
    (waiting,), (absent,) = document["job"]["waiting"], document["job"]["absent"]
    assert (waiting["ranks"], waiting["never_arrived"]) == ("0,2", "1")
    assert (absent["rank"], absent["host"]) == (1, "node1") and "allreduce" in absent["last_call"]
    assert absent["doing"]["kind"] in ("code", "preempt")
    assert document["results"][0]["outliers"][0]["state"] == "open"
    without_one = report_of(host, *recordings(host)[::2])
    assert without_one["job"]["absent"][0]["last_call"] is None
    assert without_one["lost"]["reasons"]["processes"] == 1
    twice = host.whylat("report", *recordings(host), recordings(host)[0], status=1)
    assert twice.stderr.endswith("give each recording once\n")
    assert "cannot compare" in host.whylat("diff", *recordings(host)[:2], status=1).stderr
    assert "over budget" in host.whylat("report", *recordings(host), "--fail-above", "max=1h",
                                        status=3).stderr


def test_a_deadlock_shows_who_waits_for_whom(host):
    job = start_stuck_job(host, "deadlock", 2)
    document = await_report(host, lambda job: len(job["waiting"]) == 2)
    job.stop()
    assert {(one["ranks"], one["call"].split()[0], one["never_arrived"])
            for one in document["job"]["waiting"]} == {("0", "MPI_Allreduce", "1"),
                                                       ("1", "MPI_Recv", "0")}
    assert not document["job"]["absent"]


def test_an_aborted_job_keeps_its_status_and_its_recording(host):
    launcher = Launcher(host)
    launcher.spawn([launcher.program(), "allreduce", "abort", 1, 200, 100, 0, 0]).wait(status=7)
    wait_until(lambda: not collectors_in(host), "the collector's end")
    document = report_of(host, *recordings(host))
    assert not document["job"]["finished"] and document["job"]["calls"] >= 50
    (absent,) = document["job"]["absent"]
    assert absent["rank"] == 1 and absent["ended"] and absent["last_call"].startswith("MPI_Abort")


def test_a_job_ends_when_the_rank_that_started_the_collector_crashes(host):
    traced = f"{host.binary} trace --mpi -- {host.program('mpich/job')} allreduce crash 1 9 4 0 0"
    after_the_other = f"until [ -e first ]; do sleep 0.01; done; sleep 0.1; exec {traced}"
    assert host.run("mpirun.mpich", "-n", 1, "sh", "-c", after_the_other, ":", "-n", 1, "sh", "-c",
                    f"touch first; exec {traced}", status=None).returncode


def test_a_call_is_compared_with_those_of_its_size(host):
    launcher = Launcher(host)
    document, _ = launcher.trace([launcher.program(), "sizes", "none", 0, 400, 9, 0, 0])
    assert sum(cause["count"] for cause in causes(document["job"], kind="fabric")) < 30


def collectors_in(host):
    """They leave their launcher's family, but stay in its folder."""
    def is_ours(process):
        try:
            return ((process / "exe").readlink() == host.binary
                    and (process / "cwd").readlink() == host.directory)
        except OSError:
            return False
    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if is_ours(process)]


@pytest.mark.parametrize("flags, status", [((), 0), (("--fail-above", "max=1h"), 3)])
def test_a_collector_that_dies_costs_only_the_report(host, flags, status):
    launcher = Launcher(host, "mpich", wrapper=ON_OWN_NODES)
    job = launcher.spawn([launcher.program(), "allreduce", "none", 1, 1000, 9, 0, 500], *flags)
    wait_until(lambda: len(recordings(host)) == 2, "both collectors")
    for pid in collectors_in(host):
        os.kill(pid, signal.SIGKILL)
    assert "step " in job.wait(status=status).stdout


def test_one_collector_serves_all_ranks_of_a_node_and_keeps_a_budget(host):
    launcher = Launcher(host)
    job = launcher.spawn([launcher.program(), *SLEEPS], "--fail-above", "max=10ms")
    wait_until(lambda: recordings(host), "the collector")
    assert len(collectors_in(host)) == 1
    assert "over budget" in job.wait(status=3).stderr


def test_a_bad_output_does_not_fail_the_job(host):
    launcher = Launcher(host, "mpich")
    result = launcher.spawn([launcher.program(), *SLEEPS], "--json", "missing/job.json").wait()
    assert "calls were late" in result.stdout and "missing" in result.stderr
    check_sleeper_is_blamed(report_of(host, *recordings(host)))


@pytest.mark.parametrize("arguments, status, words", [
    (("--", "true"), 0, None),
    ((), 2, "give the command after --"),
    (("--", "mpirun", "-n", 2, "true"), 2, "the launcher comes first"),
    (("-f", "main", "--", "true"), 2, "goes with none of"),
    (("--", "./missing"), 127, "cannot run './missing'"),
])
def test_mistakes_are_named(host, arguments, status, words):
    process = host.spawn_whylat("trace", "--mpi", *arguments)
    assert (words or "") in process.wait(status=status).stderr
    if not status:
        wait_until(lambda: "never called MPI_Init" in process.stderr, "the collector's message")


@pytest.mark.parametrize("ranks, per_node, seed", [(3, 1, 1), (17, 4, 2), (256, 64, 3)])
def test_a_simulated_job_is_joined_exactly_whatever_its_clocks_say(host, ranks, per_node, seed):
    truth = {}
    spikes = host.run(host.program("simulated_job"), ranks, per_node, 40, seed).stdout
    for line in spikes.splitlines():
        rank, ns = map(int, line.split())
        truth[rank] = truth.get(rank, 0) + ns
    document = report_of(host, *sorted(host.directory.glob("node*.wlr")))
    assert {cause["rank"]: cause["ns"] for cause in document["job"]["causes"]} == truth
    assert all(cause["host"] == f"node{cause['rank'] // per_node * per_node}"
               for cause in document["job"]["causes"])
    assert document["job"]["unexplained_ns"] == document["lost"]["events"] == 0


def test_the_page_shows_the_ranks_against_time(host, browser):
    spikes = host.run(host.program("simulated_job"), 8, 4, 12, 1).stdout.splitlines()
    host.whylat("report", *host.directory.glob("node*.wlr"), "--html", "job.html")
    browser.open(host.directory / "job.html")
    heights = browser.evaluate("[...document.querySelectorAll('#ranks .delay')]"
                               ".map(mark => mark.getAttribute('transform').split(/[ )]/)[1])")
    assert len(heights) == len(spikes)
    assert len(set(heights)) == len({line.split()[0] for line in spikes})
    assert all(row["Cause"].startswith("hog") for row in browser.table("Causes of the job"))
