"""`whylat diff` on made-up runs, where it is known whether anything changed."""

import random
import re

import pytest
from made_up_runs import MS, SECOND, US, Run, Spike, periodic

TICKS = periodic(4 * MS, 10 * US, kind="timer", name="scheduler tick")
BACKUP = periodic(40 * MS, 300 * US, phase=2 * MS, kind="softirq", name="BLOCK")


def diff(host, before, after, *flags):
    before.write(host.directory / "before")
    after.write(host.directory / "after")
    return host.whylat_json("diff", "before", "after", *flags)


def changes_of(document):
    (result,) = document["results"]
    rows = {**result["figures"], **{cause["name"]: cause for cause in result["causes"]}}
    return {name: row["change"] for name, row in rows.items() if row["change"] != "noise"}


def test_a_cured_cause_shows_and_nothing_else_does(host):
    before = Run(TICKS + BACKUP, facts={"host.governor": "powersave", "date": "then"})
    after = Run(TICKS, facts={"host.governor": "performance", "date": "now"})
    document = diff(host, before, after)
    assert changes_of(document) == {"max": "lower", "lost": "lower", "BLOCK": "lower"}
    cured = document["results"][0]["causes"][0]
    assert (cured["name"], cured["before"]["value"], cured["after"]["value"]) == (
        "BLOCK", 25 * 300 * US, 0)
    assert document["setup"] == [{"side": "local", "key": "host.governor", "before": "powersave",
                                  "after": "performance"}]
    text = host.whylat("diff", "before", "after").stdout
    assert "2 figures better, 0 worse" in text and "powersave -> performance" in text
    assert set(changes_of(host.whylat_json("diff", "after", "before")).values()) == {"higher"}


def test_a_slower_loop_shows_in_the_median(host):
    changes = changes_of(diff(host, Run(TICKS), Run(TICKS, median=250)))
    assert changes["p50"] == changes["mean"] == "higher" and "scheduler tick" not in changes


def test_a_longer_run_of_the_same_is_no_change(host):
    longer = periodic(4 * MS, 10 * US, seconds=6, kind="timer", name="scheduler tick")
    assert changes_of(diff(host, Run(TICKS), Run(longer, seconds=6))) == {}


def burst(count, ns=800 * US, apart=MS, **details):
    return [Spike(501 * MS + i * apart + 100 * US, ns, **details) for i in range(count)]


def headline(host):
    return host.whylat("diff", "before", "after").stdout.splitlines()[0].partition(": ")[2]


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_spikes_prove_nothing_and_are_not_called_noise(host, count):
    spikes = burst(count, 18 * MS, 20 * MS)
    document = diff(host, Run([tick for tick in TICKS if not 500 * MS < tick.at < 570 * MS]
                              + spikes), Run(TICKS))
    assert changes_of(document) == {}
    assert headline(host) == document["headline"]
    assert re.fullmatch(r"lost time -\d\d% \(irq eth0 is gone\), but too few events show it: .*",
                        document["headline"])


@pytest.mark.parametrize("apart", [MS, 33 * MS])
def test_a_burst_is_found_and_a_trifle_beside_it_is_not(host, apart):
    ticks = periodic(4 * MS, 10 * US, seconds=8, kind="timer", name="scheduler tick")
    trifle = periodic(250 * MS, 5 * US, seconds=8, phase=MS + 50 * US, name="trifle")
    spikes = burst(60, 850 * US, apart, kind="softirq", name="BLOCK")
    document = diff(host, Run(ticks, seconds=8), Run(ticks + trifle + spikes, seconds=8))
    changes = changes_of(document)
    assert changes.pop("BLOCK") == "higher" and set(changes) == {"lost", "max"}
    assert headline(host).startswith("softirq BLOCK is new; lost time x 3.")


def test_a_cured_burst_opens_the_report(host):
    document = diff(host, Run(TICKS + burst(60)), Run(TICKS))
    assert changes_of(document) == {"eth0": "lower", "lost": "lower", "max": "lower"}
    assert headline(host) == "irq eth0 is gone; lost time -91%; 2 figures better, 0 worse"


def test_a_run_too_short_to_meet_a_cause_has_not_cured_it(host):
    rare = periodic(1100 * MS, 800 * US, seconds=16, phase=1502 * MS)
    assert changes_of(diff(host, Run(rare, seconds=16), Run([], seconds=1))) == {}


def test_where_an_unpinned_program_ran_is_no_setting(host):
    def setup(command):
        return diff(host, *(Run(TICKS, facts={"command": command, "host.cpus": cpus})
                            for cpus in ("1", "0-1")))["setup"]

    assert setup("run") and not setup("trace")


def test_pids_are_no_settings(host):
    before, after = (Run(TICKS, facts={"process.pid": pid, "headline": f"{name} (pid {pid})"})
                     for name, pid in (("db", "7"), ("db", "4411")))
    assert diff(host, before, after)["setup"] == []
    after.facts["headline"] = "web (pid 4411)"
    assert [setting["key"] for setting in diff(host, before, after)["setup"]] == ["headline"]


class Moved(Run):
    """In its first second the threshold is 500 us, and shorter iterations may go unrecorded."""

    keeps_all = False

    def opening(self):
        *facts, series = super().opening()
        return [*facts, series | {"threshold": 500 * US}]

    def iteration(self, at, spike):
        unrecorded = spike and at < SECOND and spike.ns < 500 * US and not self.keeps_all
        return [] if unrecorded else super().iteration(at, spike)

    def second(self, number):
        return [*list(super().opening())[-1:] * number, *super().second(number)]


def test_both_runs_are_compared_at_a_threshold_that_held(host):
    spikes = BACKUP + periodic(100 * MS, 700 * US, phase=3 * MS)
    moved = Moved(spikes)
    for keeps_all, threshold, names in [(False, 500 * US, {"eth0"}),
                                        (True, 5 * US, {"eth0", "BLOCK"})]:
        moved.keeps_all = keeps_all
        document = diff(host, Run(spikes), moved)
        (result,) = document["results"]
        assert result["threshold_ns"] == threshold and len(document["notes"]) == (not keeps_all)
        assert {cause["name"] for cause in result["causes"]} == names
        assert all(row["before"]["value"] == row["after"]["value"] for row in result["causes"])


def test_a_repeat_shares_the_threshold_too(host):
    Run(TICKS + BACKUP, threshold=50 * US).write(host.directory / "again")
    document = diff(host, Run(TICKS + BACKUP), Run(TICKS), "--also-before", "again")
    assert document["results"][0]["threshold_ns"] == 50 * US


def test_lost_records_do_not_pass_for_a_cure(host):
    class Forgetful(Run):
        def iteration(self, at, spike):
            return [] if spike in BACKUP else super().iteration(at, spike)

    document = diff(host, Run(TICKS + BACKUP), Forgetful(TICKS + BACKUP))
    assert not {"BLOCK", "lost"} & set(changes_of(document))
    assert "after has no evidence for 15.0 ms" in document["notes"][0]


def random_run(seed):
    """Bursts at random times, with a heavy tail."""
    chance = random.Random(seed)
    slots = {start + i for start in chance.choices(range(1990), k=chance.randint(55, 65))
             for i in range(chance.randint(1, 8))}
    return Run([Spike(slot * MS + 100 * US, min(int(10 * US * chance.paretovariate(1.5)), 800 * US))
                for slot in slots])


def test_runs_that_differ_only_by_chance_read_as_noise(host):
    paths = [random_run(seed).write(host.directory / str(seed)) for seed in range(12)]
    marked = [changes_of(host.whylat_json("diff", *pair)) for pair in zip(paths, paths[1:])]
    assert marked == [{}] * 11


def test_what_differs_between_repeats_is_noise(host):
    assert {"p50", "BLOCK"} <= set(changes_of(diff(host, Run(TICKS + BACKUP, median=250), Run([]))))
    Run(TICKS).write(host.directory / "again")
    for arguments, change in [("before after --also-before", "lower"),
                              ("after before --also-after", "higher")]:
        changes = changes_of(host.whylat_json("diff", *arguments.split(), "again"))
        assert changes["scheduler tick"] == change and not {"p50", "BLOCK"} & set(changes)


def test_a_higher_threshold_does_not_pass_for_a_cure(host):
    document = diff(host, Run(TICKS + BACKUP), Run(TICKS + BACKUP, threshold=50 * US))
    (result,) = document["results"]
    assert changes_of(document) == {} and result["threshold_ns"] == 50 * US
    assert [cause["name"] for cause in result["causes"]] == ["BLOCK"]
    raised = host.whylat_json("diff", "before", "after", "--threshold", "1ms")
    assert raised["results"][0]["causes"] == []


def test_turning_the_tracer_off_does_not_pass_for_a_cure(host):
    unseen = [Spike(spike.at, spike.ns, None) for spike in TICKS]
    document = diff(host, Run(TICKS), Run(unseen, traced=False))
    assert changes_of(document) == {} and "not compared" in document["notes"][0]


@pytest.mark.parametrize("kind, names, details, name", [
    ("preempt", ("kworker/3:1", "kworker/5:0H"), ("vmstat_update",) * 2, "kworker"),
    ("timer", ("scheduler tick",) * 2, ("tick_sched_timer", "tick_nohz_handler"), "scheduler tick"),
])
def test_a_cause_stays_itself_on_another_cpu_or_kernel(host, kind, names, details, name):
    before, after = (Run(periodic(40 * MS, 90 * US, kind=kind, name=each, detail=detail))
                     for each, detail in zip(names, details))
    (cause,) = diff(host, before, after)["results"][0]["causes"]
    assert (cause["name"], cause["change"]) == (name, "noise")


def record(host, name, command, *arguments):
    host.whylat(command, "--record", name, *arguments)
    return name


def test_the_counts_of_two_commands_compare_as_totals(host):
    files = [record(host, f"dd{blocks}", "count", "--", "dd", "if=/dev/zero", "of=/dev/null",
                    "bs=1", f"count={blocks}") for blocks in (3000, 1000)]
    (result,) = host.whylat_json("diff", *files)["results"]
    rows = {**result["figures"], **{cause["name"]: cause for cause in result["causes"]}}
    assert rows["read"]["before"]["value"] - rows["read"]["after"]["value"] == 2000
    assert [rows[name]["change"] for name in ("syscalls", "read", "openat")] == [
        "lower", "lower", "noise"]


def test_two_profiles_compare_by_function(host):
    files = [record(host, cause, "profile", "-e", "page-faults", "-c", 1, "--",
                    host.program("marked_loop"), cause, 10, 5) for cause in ("none", "fault")]
    (result,) = host.whylat_json("diff", *files)["results"]
    assert result["figures"]["total"]["change"] == "higher"
    grown = result["causes"][0]
    assert (grown["detail"], grown["change"]) == ("marked_loop", "higher")


@pytest.mark.parametrize("arguments, status, message", [
    ("run", 2, "name two recordings"), ("run run run", 2, "name two recordings"),
    ("run missing", 1, "cannot open missing"), ("run count", 1, "with one command"),
    ("count count --threshold 5us", 1, "--threshold needs"),
    ("count count", 1, "no result in common"),
])
def test_what_cannot_be_compared_is_refused(host, arguments, status, message):
    Run([]).write(host.directory / "run")
    Run([], facts={"command": "count"}).write(host.directory / "count")
    refusal = host.whylat("diff", *arguments.split(), "--json", "out", status=status)
    assert message in refusal.stderr and not (host.directory / "out").exists()


def test_a_median_that_moved_is_put_down_to_its_part(host):
    quick, slow = (Run([], peer="server", verbs=True, median=median * US, threshold=MS)
                   for median in (10, 50))
    assert re.search(r"rose by 40.0 us, and 40.0 us of that is fabric NIC or wire",
                     str(diff(host, quick, slow)["notes"]))
    assert "the median fell" in str(diff(host, slow, quick)["notes"])
    assert "the median" not in str(diff(host, slow, slow)["notes"])
