"""The stand-in device itself, with Debian's perftest at both ends."""

import pytest
from nic_runs import serve_perftest, start_perftest
from rig.standin import EFA, INFINIBAND, IRDMA, IRDMA_IWARP, Nic
from verbs_runs import Table


@pytest.mark.parametrize("kind, operation, flags, least_us", [
    (INFINIBAND, "write", "", 1), (INFINIBAND, "atomic", "", 2),
    (EFA, "send", "-c SRD -x 0", 1), (IRDMA_IWARP, "read", "-R", 2)])
def test_perftest_runs_on_it(fabric, kind, operation, flags, least_us):
    client, server = fabric.pair(Nic("nic0", kind, "net0"))
    serving = serve_perftest(server, operation, flags)
    output = start_perftest(client, operation, flags, server.address).wait().stdout
    serving.wait()
    ((_, count, _, _, median, *_),) = Table.parse(output).rows
    assert count == 50 and median >= 0.9 * least_us


@pytest.mark.parametrize("kind, flags", [(EFA, "-c RC"), (IRDMA, "-c UC -I 0"), (IRDMA, "-I 102")])
def test_it_refuses_what_the_nic_refuses(fabric, kind, flags):
    client, server = fabric.pair(Nic("nic0", kind, "net0"))
    serve_perftest(server, "send", flags)
    refused = start_perftest(client, "send", flags, server.address).wait(status=1)
    assert "Unable to create QP" in refused.stderr
