"""perftest's flags on the command line; none of this needs a device."""

import re

import pytest


@pytest.mark.parametrize("program", ["ib_write_lat", "ib_send_lat", "ib_read_lat", "ib_atomic_lat"])
def test_every_flag_of_perftest_is_known_or_refused_by_name(host, program):
    theirs = host.run(program, "--help", status=None).stdout
    heads = re.findall(r"^\s+(?:(-\w), )?(--[\w-]+)", theirs, re.MULTILINE)
    flags = {flag for head in heads for flag in head} - {"", "-h", "--help", "-V", "--version"}
    ours = host.whylat("run", "--help").stdout
    assert len(flags) > 50
    for flag in sorted(flags):
        if not re.search(rf" {flag}(?![\w-])", ours):
            # The second flag ends a run that the first has not.
            message = host.whylat("run", flag, "--sl=99", status=2).stderr
            assert re.search(r"perftest's -.* is not supported: |-S takes", message), flag


@pytest.mark.parametrize("arguments, message", [
    ("run -q 4", "perftest's -q (--qp) is not supported"),
    ("serve --use_cuda=0", "perftest's --use_cuda is not supported"),
    ("run -c XRC", "-c XRC is not supported"),
    ("run -c UD", "UD carries only sends"),
    ("run -c UC --op read", "reads and atomics need -c RC"),
    ("run -c UC -R", "rdma_cm cannot set up a UC connection"),
    ("run -e", "a write raises no event"),
    ("run -m 1500", "256, 512, 1024, 2048 or 4096"),
    ("run -u 32", "-u takes a whole number from 0 to 31"),
    ("run --transport shm -d mlx5_0", "--transport verbs"),
    ("run -H -D 1", "need a -n"),
    ("run --format perftest --json -", "cannot both go to stdout"),
    ("run --perftest", "needs the HOST"),
    ("run --perftest localhost -n 4", "at least 5"),
    ("run --perftest localhost -a -D 1", "-a with -n"),
    ("serve -U", "only with --perftest"),
])
def test_a_usage_error_names_the_fix(host, arguments, message):
    assert message in host.whylat(*arguments.split(), status=2).stderr


def test_another_transport_does_not_pass_for_rdma_in_the_table(host):
    table = host.whylat("run", "--transport", "spin", "--no-trace", "--format", "perftest").stdout
    assert "Non-RDMA Latency Test" in table
    assert re.search(r"^ 0 +1000 ", table, re.MULTILINE)
