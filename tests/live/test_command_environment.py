"""A wrapped command gets the environment that it would have had without whylat."""

import pytest
from tracing import AS_NOBODY, share_with_everyone

# The C library removes or rewrites all but the last three in a program with file capabilities.
VARIABLES = [
    "LD_LIBRARY_PATH=/opt/mpi/lib:/opt/a b", "LD_PRELOAD=libm.so.6", "LD_BIND_NOW=1", "TMPDIR=/tmp",
    "GLIBC_TUNABLES=glibc.rtld.dynamic_sort=1:glibc.malloc.mxfast=0:glibc.malloc.arena_max=2",
    "GCONV_PATH=/nowhere", "LOCPATH=", "TZDIR=/usr/share/zoneinfo", "MALLOC_ARENA_MAX=4",
    "HOSTALIASES=/a=b", "PATH=/usr/bin", "EMPTY=", "LINES=one\ntwo"]


@pytest.mark.parametrize("command", ["trace", "count", "profile"])
def test_file_capabilities_leave_the_environment_whole(host, command):
    share_with_everyone(host, host.binary)
    host.run("/usr/sbin/setcap", "cap_bpf,cap_perfmon+ep", "whylat")
    run = host.run(*AS_NOBODY, "env", "-i", *VARIABLES, "./whylat", command, "--", "env", "-0",
                   status=None)
    received = run.stdout.split("\0")[:-1]
    assert sorted(name for name in received if not name.startswith("WHYLAT_")) == sorted(VARIABLES)
