"""iWARP, on the kernel's software device siw."""

import shutil

import pytest
from rig import debian
from verbs_runs import counts, measure, refusal, serve, serve_perftest


@pytest.fixture
def iwarp(guest):
    """The guest, with siw0 in place of its Soft-RoCE device."""
    shutil.copy(debian.siw_module(guest.spec.kernel()), guest.directory)
    guest.sh("modprobe -a libcrc32c iw_cm; insmod siw.ko")
    guest.sh("echo driver siw >/etc/libibverbs.d/siw.driver")
    guest.defer(f"""rdma link delete siw0; rmmod siw
                    rdma link add {guest.device} type rxe netdev {guest.link}
                    chmod 666 /dev/infiniband/*""")
    guest.sh(f"rdma link delete {guest.device}; rdma link add siw0 type siw netdev {guest.link}")
    return guest


@pytest.mark.on("6.1")
def test_iwarp_works_without_a_flag(iwarp):
    for flags in ("", "--op send -e", "--op read -s 64K"):
        document = measure(iwarp, flags)
        assert (document["facts"]["local"]["link_type"], counts(document)) == ("iWARP", [20])
    assert "has no atomic operations" in refusal(iwarp, "--op atomic")
    serving = serve(iwarp, "--once")
    assert counts(measure(iwarp, iwarp.address)) == [20]
    serving.wait()
    serving = serve_perftest(iwarp, "send", "-R -n 20")
    assert counts(measure(iwarp, iwarp.address, "--perftest -R --op send")) == [19]
    serving.wait()
