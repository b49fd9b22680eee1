"""Runs an installed whylat on a throwaway copy of this host's system, with the checkout gone."""

import json
import shlex
import shutil

from rig.paths import BUILD, ROOT
from rig.verdicts import blamed_ns, check_invariants
from tracing import SPIKES, check_sleeps_are_blamed, results_by_name

# What is written to these goes to memory, in a mount namespace that ends with the script.
PRIVATE_SYSTEM = """
mkdir layers; mount -t tmpfs none layers
for folder in usr etc var; do
    layer=layers/$folder
    mkdir $layer $layer.work
    mount -t overlay -o lowerdir=/$folder,upperdir=$layer,workdir=$layer.work none /$folder
done
mount -t tmpfs none /run
export PATH=/usr/local/bin:/usr/sbin:/usr/bin
"""
MAIN_JOB = f"""
whylat run --transport spin -D 1 --record run.wlr >run.txt
whylat report run.wlr --json run.json --html run.html >/dev/null
sed -i 's|"whylat/mark.h"|<whylat/mark.h>|' marked_loop.c
cc -D_GNU_SOURCE -O1 -o marked_loop marked_loop.c
whylat trace --top 1500 --json trace.json -- ./marked_loop block 1500 {" ".join(map(str, SPIKES))}
mpirun.mpich -n 2 whylat trace --mpi --json job.json -- ./job allreduce sleep 1 100 40 30000 100
whylat trace --verbs -- cat /proc/self/maps >maps.txt || : # It has timed nothing.
man whylat-trace >man.txt
bash -c '. /usr/share/bash-completion/bash_completion; __load_completion whylat; complete -p whylat'
zsh -fc 'print $^fpath/_whylat(N)' | grep -q _whylat
"""


def check_main_job(host, install, remove, timeout=100):
    hide = "".join(f"mount -t tmpfs none {shlex.quote(str(folder))}\n" for folder in (BUILD, ROOT))
    for name in ("marked_loop.c", "spin.h"):
        shutil.copy(ROOT / "tests/programs" / name, host.directory)
    shutil.copy(host.program("mpich/job"), host.directory)
    script = "\n".join([PRIVATE_SYSTEM, install, hide, MAIN_JOB, remove])
    host.run("unshare", "--mount", "--propagation=private", "sh", "-exc", script, timeout=timeout)

    replayed = json.loads(host.read("run.json"))
    check_invariants(replayed)
    assert blamed_ns(replayed["results"][0], kind="timer") > 0
    assert replayed["results"][0]["causes"][0]["kind"] in host.read("run.txt")
    assert "<script" in host.read("run.html")
    check_sleeps_are_blamed(results_by_name(json.loads(host.read("trace.json")))["request"])
    assert blamed_ns(json.loads(host.read("job.json"))["job"], rank=1, kind="blocked") > 0
    assert "/lib/whylat/libwhylat-verbs.so" in host.read("maps.txt")
    assert "--function" in host.read("man.txt")
