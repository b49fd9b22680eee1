"""A recording holds both ends of a run between two kernels with two clocks."""

from perfetto_reader import read_slices

PORT = 18531
TOKEN = {"WHYLAT_TOKEN": "recorded-pair-0123456789"}


def test_a_replay_on_a_third_machine_equals_the_live_report(pair, host):
    client, server = pair
    server.spawn_whylat("serve", "-p", PORT, env=TOKEN)
    server.wait_for_listener(PORT)
    live = client.whylat_json("run", server.address, "-p", PORT, "--op", "send", "-n", 10,
                              "--threshold", "1us", "--record", "run.wlr", env=TOKEN)
    assert live["results"][0]["outlier_count"] > 0
    assert host.whylat_json("report", "run.wlr", "--perfetto", "trace") == live
    slices = read_slices(host.directory / "trace")
    assert {each.host for each in slices if each.track.startswith("cpu")} == {
        "node1 (local)", "node2 (remote)"}
