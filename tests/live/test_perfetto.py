"""--perfetto, read back by an independent decoder."""

import random
from collections import Counter

from made_up_runs import MS, ORIGIN, REMOTE, US, Run, Spike, periodic
from perfetto_reader import read_slices
from recording_format import KINDS, read_events, write_events


def export(host, recording, *flags):
    host.whylat("report", recording, "--perfetto", "trace", *flags)
    return read_slices(host.directory / "trace")


def on_track(slices, track):
    return [each for each in slices if each.track == track]


def test_both_hosts_lie_on_the_local_clock_although_the_peers_drifts(host):
    spikes = periodic(200 * MS, 50 * US, side=REMOTE)
    run = Run([*spikes, Spike(5 * MS, 300 * US, "timer", "tick")], peer="node2", ppm=100)
    slices = export(host, run.write(host.directory / "run"))
    assert {(each.host, each.track) for each in slices} == {
        *(("node1 (local)", track) for track in (
            "worst outliers", "their causes", "latency", "thread 10: iterations",
            "thread 10: clock gaps", "cpu 3")),
        *(("node2 (remote)", track) for track in (
            "thread 11: iterations", "thread 11: clock gaps", "cpu 4"))}
    for spike, span in zip(spikes, on_track(slices, "cpu 4"), strict=True):
        assert abs(span.start - (ORIGIN + spike.at + 100)) < 10
        assert abs(span.end - span.start - spike.ns) < 10
    worst = on_track(slices, "worst outliers")[1]
    assert (worst.name, worst.end - worst.start, worst.arguments["excess_ns"]) == (
        "#25,000 timer", 300200, 300 * US)
    assert max(each.arguments["value"] for each in on_track(slices, "latency")) == 300200


def test_a_passive_peer_is_placed_by_the_control_channel_or_left_out(host):
    span = dict(type="span", side=REMOTE, name="eth0", start=5 * MS, end=6 * MS)
    events = [*Run([], peer="node2").opening(), span]
    offset = dict(type="clock_offset", offset=ORIGIN, error=US)
    (placed,) = export(host, write_events(host.directory / "run", [[*events, offset]]))
    assert (placed.start, placed.end) == (ORIGIN + 5 * MS, ORIGIN + 6 * MS)
    write_events(host.directory / "run", [events])
    run = host.whylat("report", "run", "--perfetto", "trace")
    assert "lacks the peer" in run.stderr and not read_slices(host.directory / "trace")


def test_spans_keep_their_names_and_times_however_they_overlap(host):
    chance = random.Random(1)
    spans = [dict(type="span", name=f"span {i}", start=(start := ORIGIN + chance.randrange(300)),
                  end=start + chance.choice([0, 1, 5, 40, 200])) for i in range(1500)]
    slices = export(host, write_events(host.directory / "run", [[*Run([]).opening(), *spans]]))
    assert {each.name: (each.start, each.end) for each in slices} == {
        span["name"]: (span["start"], span["end"]) for span in spans}


def test_times_and_names_of_every_length_come_back(host):
    spans = [dict(type="span", name="n" * bits, start=2**bits - 1, end=2**bits)
             for bits in range(1, 62)]
    slices = export(host, write_events(host.directory / "run", [[*Run([]).opening(), *spans]]))
    assert [(each.name, each.start, each.end) for each in slices] == [
        (span["name"], span["start"], span["end"]) for span in spans]


def test_an_interrupt_nests_in_the_syscall_that_it_struck(host):
    spans = [dict(type="span", name=name, kind=KINDS.index(kind), start=ORIGIN, end=ORIGIN + ns,
                  address=24) for name, kind, ns in [("eth0", "irq", 5), ("read", "syscall", 9)]]
    slices = export(host, write_events(host.directory / "run", [[*Run([]).opening(), *spans]]))
    assert [(each.name, each.category, each.depth) for each in slices] == [
        ("read", "syscall", 0), ("eth0", "irq", 1)]
    assert slices[1].arguments == {"irq": 24}


def test_narrowing_cuts_the_trace_too(host):
    recording = Run(periodic(500 * MS, 50 * US, seconds=4), seconds=4).write(host.directory / "run")
    for flags, starts in [("--from 3s", [3001, 3501]), ("--outlier 2505000", [501])]:
        spans = on_track(export(host, recording, *flags.split()), "cpu 3")
        assert [(span.start - ORIGIN) // MS for span in spans] == starts


def test_a_live_trace_holds_every_span_and_iteration_of_the_recording(host):
    host.whylat("run", "--transport", "spin", "-D", "100ms", "--perfetto", "live",
                "--record", "run")
    live = read_slices(host.directory / "live")
    recorded = Counter((event["start"], event["end"])
                       for event in read_events(host.directory / "run")
                       if event["type"] in ("span", "gap", "iteration"))
    shown = Counter((each.start, each.end) for each in live
                    if each.track.startswith(("cpu", "thread")) and each.category != "sample")
    assert recorded and shown == recorded
    assert live == export(host, "run")


def test_long_texts_and_many_nested_spans_on_several_cpus_come_back_whole(host):
    """There are more than wait to be sorted at once, and each length field gets long too."""
    spans = []
    for i in range(12000):
        common = dict(type="span", cpu=i // 100 % 3)
        start = ORIGIN + 100 * i
        spans += [dict(name="inner", start=start + at, end=start + at + 5, **common)
                  for at in (10, 20)] + [dict(name="outer", start=start, end=start + 90, **common)]
    texts = ["x" * length for length in (90, 127, 128, 8000)]
    spans += [dict(type="span", name=text, stack=text, detail=text, start=ORIGIN, end=ORIGIN + 1,
                   cpu=9) for text in texts]
    slices = export(host, write_events(host.directory / "run", [[*Run([]).opening(), *spans]]))
    assert Counter((each.name, each.depth) for each in slices if each.track != "cpu 9") == {
        ("outer", 0): 12000, ("inner", 1): 24000}
    assert sorted((each.name, each.arguments["stack"]) for each in on_track(slices, "cpu 9")) == [
        (text, text) for text in texts]
