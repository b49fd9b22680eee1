"""contrib/slurm, and the labels of `watch`, under a real Slurm."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from accuracy.clusters import SLURM_CONF, slurm_cluster
from rig.guest import Guest
from rig.host import Host
from rig.machine import wait_until
from rig.paths import BUILD, ROOT
from rig.specs import SPECS
from rig.verdicts import blamed_ns, check_job
from rig.watching import Watcher
from tracing import AS_NOBODY

ODD = "a b; $(touch ran) * %h"
pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def site():
    """A folder that a user can reach, with whylat as docs/install.md sets it up."""
    with tempfile.TemporaryDirectory(prefix="whylat-") as folder:
        host = Host(Path(folder))
        for file in (host.binary, BUILD / "libwhylat-mpi.so", host.program("openmpi/job"),
                     ROOT / "contrib/slurm/whylat.sbatch"):
            shutil.copy(file, folder)
        # Not the program's own name: proctrack/linuxproc misses a process with a space in that.
        (host.directory / ODD).symlink_to(host.directory)
        (host.directory / "work").mkdir()
        shutil.chown(host.directory / "work", "nobody")
        host.directory.chmod(0o755)
        host.run("/usr/sbin/setcap", "cap_bpf,cap_perfmon+ep", "whylat")
        yield host


def submit(site, inside, *arguments):
    """Gives the sbatch that waits for job 1."""
    return site.spawn(*inside, *AS_NOBODY, "env", "-C", "work", f"PATH={site.directory}:/usr/bin",
                      "SLURM_MPI_TYPE=pmix", "sbatch", "--wait", "-n", 2, "--job-name", ODD,
                      "../whylat.sbatch", f"../{ODD}/job", *arguments)


def report_of(site):
    document = json.loads(site.read("work/whylat-1/report.json"))
    check_job(document)
    assert "<script" in site.read("work/whylat-1/report.html")
    assert {path.name for path in site.directory.glob("work/*")} == {"slurm-1.out", "whylat-1"}
    return document["job"]


def test_a_users_job_gets_its_late_rank_and_the_cause(site):
    with slurm_cluster(site) as inside:
        # Rank 1 sleeps five times for 30 ms.
        submit(site, inside, "allreduce", "sleep", 1, 200, 40, 30_000, 100).wait(timeout=200)
    assert blamed_ns(report_of(site), rank=1, kind="blocked") > 5 * 30e6 / 2
    assert "clock_nanosleep" in site.read("work/slurm-1.out")
    site.whylat("report", "work/whylat-1/job.wlr")


def test_a_cancelled_job_gets_the_rank_that_never_arrived(site):
    def has_hung():
        parts = site.directory.glob("work/whylat-1/whylat-*.wlr")
        return "never arrived" in site.whylat("report", *parts, status=None).stdout

    with slurm_cluster(site) as inside:
        submit(site, inside, "allreduce", "hang", 1, 20, 10, 0, 0)
        try:
            wait_until(has_hung, "the hang", interval=1)
        finally:  # The job's processes would outlive the cluster.
            site.run(*inside, "scancel", 1)
            wait_until(lambda: not site.run(*inside, "squeue", "-h").stdout, "the job's end",
                       interval=0.5)
            print(site.read("work/slurm-1.out"))
    (waiting,) = report_of(site)["waiting"]
    assert (waiting["ranks"], waiting["never_arrived"]) == ("0", "1")


def test_watch_labels_a_delay_with_its_job(tmp_path):
    settings = SLURM_CONF.format(folder="/run/slurm").replace("linuxproc", "cgroup")
    # Its own guest, since slurmd leaves the cgroups changed.
    with Guest(SPECS["6.12"], tmp_path, "localhost") as guest:
        guest.sh("mkdir /etc/slurm /etc/alternatives /run/slurm /sys/fs/cgroup/system.slice")
        for link in Path("/etc/alternatives").glob("slurm*"):
            guest.run("ln", "-s", link.resolve(), link)
        guest.write("/etc/slurm/slurm.conf", settings + "MessageTimeout=60")
        guest.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes")
        guest.spawn("sh", "-ec", """
            cd /run/slurm; mungekey -k key
            munged -Ff --key-file key -S munge --pid-file munge.pid --seed-file seed &
            until munge -n -S munge; do sleep 0.1; done
            slurmctld -D & slurmd -D; wait""").wait_for("slurmd started", timeout=200)
        watcher = Watcher(guest, "--threshold", "200ms")
        job = guest.spawn("srun", "sh", "-c", 'echo "job $SLURM_JOB_ID $$"; while :; do :; done')
        number, pid = job.wait_for(r"^job (\d+) (\d+)", timeout=200).groups()
        guest.sh(f"kill -STOP {pid}; sleep 0.5; kill -CONT {pid}")

        incident = watcher.wait_for_incident(kind="stopped")
        assert (incident["tid"], incident["slurm_job"]) == (int(pid), number)
        assert re.fullmatch(rf"/system.slice/\S*slurmstepd.scope/job_{number}", incident["cgroup"])
        watcher.wait_for_metric("whylat_workload_lost_seconds_total", 0.4, slurm_job=number,
                                kind="stopped")
