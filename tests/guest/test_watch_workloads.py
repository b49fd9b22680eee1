"""`watch` says which cgroup, container, pod or Slurm job it was that a delay hit."""

import json

import pytest
from rig.watching import Watcher, stop_for

MOUNT = "/sys/fs/cgroup"
JOB = "/fleet/slurmstepd.scope/job_4711"
POD_UID = "8c1e9f4a-3b2d-4e6f-9a7b-1c2d3e4f5a6b"
CONTAINER = (f"/fleet/kubepods-burstable-pod{POD_UID.replace('-', '_')}.slice"
             f"/cri-containerd-{'0123456789abcdef' * 4}.scope")
ODD = '/fleet/a "quoted\\ name'
SHORT_LIVED = "/fleet/short"


def started_in(guest, cgroup, script):
    process = guest.spawn("sh", "-c", 'mkdir -p "$0"; echo $$ >"$0/cgroup.procs"; echo moved; '
                          + script, MOUNT + cgroup)
    process.wait_for("moved")
    return process


@pytest.mark.on("6.12")
def test_incidents_and_counts_go_to_their_workload(guest):
    guest.defer(f"find {MOUNT}/fleet -depth -type d -exec rmdir {{}} +")
    rank, server, odd = (started_in(guest, cgroup, "while :; do :; done")
                         for cgroup in (JOB + "/step_0/user/task_0", CONTAINER, ODD))
    watcher = Watcher(guest, "--threshold", "200ms", "--cgroup", MOUNT + "/fleet")
    started_in(guest, SHORT_LIVED, "/bin/true").wait()
    for process in (rank, server, odd):
        stop_for(process, guest, 0.3)
    watcher.wait_for_incident(after=2, kind="stopped")
    keys = ("cgroup", "container_id", "pod_uid", "slurm_job")
    assert {line["tid"]: [line[key] for key in keys]
            for line in watcher.incidents(kind="stopped")} == {
        rank.pid: [JOB, None, None, "4711"],
        server.pid: [CONTAINER, "0123456789ab", POD_UID, None],
        odd.pid: [ODD, None, None, None]}
    watcher.wait_for_metric("whylat_workload_events_total", cgroup=SHORT_LIVED, kind="fault")
    text = watcher.scrape()
    for labels in ({"slurm_job": "4711", "cgroup": JOB}, {"pod_uid": POD_UID, "cgroup": CONTAINER},
                   {"cgroup": '/fleet/a \\"quoted\\\\ name'}):
        assert watcher.sum_of(text, "whylat_workload_incidents_total", kind="stopped",
                              **labels) == 1
        assert watcher.sum_of(text, "whylat_workload_lost_seconds_total", kind="stopped",
                              **labels) >= 0.3
        assert watcher.sum_of(text, "whylat_workload_events_total", kind="timer", **labels) > 0


@pytest.mark.on("6.12")
def test_a_cgroup_namespace_hides_no_part_of_a_path(guest):
    """As in a pod: whylat runs in another container of it, with the host's cgroup mount."""
    guest.defer(f"find {MOUNT}/fleet -depth -type d -exec rmdir {{}} +")
    rank, server = (started_in(guest, cgroup, "while :; do :; done") for cgroup in (JOB, CONTAINER))
    watch = started_in(guest, CONTAINER.replace("0123", "3210"), f"exec unshare --cgroup "
                       f"{guest.binary} watch --json - --rate 0 --threshold 200ms --cgroup fleet")
    watch.wait_for("watching")
    for process, expected in [(rank, [JOB, None]), (server, [CONTAINER, POD_UID])]:
        stop_for(process, guest, 0.3)
        line = json.loads(watch.wait_for(rf'^.*"tid": ?{process.pid}\b.*\n')[0])
        assert [line["cgroup"], line["pod_uid"]] == expected
