"""Code that a program compiles as it runs is named from its /tmp/perf-PID.map."""

import os

import pytest
from profiles import hottest, samples

NAME = "Book.match(int, long)"
CONTAINER = ("unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c",
             'mount -t tmpfs none /tmp && exec ./compiles_code')


@pytest.fixture
def pid(host):
    """Of a program with its own pids and its own /tmp, where its map is perf-1.map."""
    host.run("cp", host.program("compiles_code"), ".")
    container = host.spawn(*CONTAINER)
    container.wait_for("^compiled")
    return int(host.read(f"/proc/{container.pid}/task/{container.pid}/children"))


def test_profile_names_it_in_rows_and_stacks(host, pid):
    document = host.whylat_json("profile", "-g", "-p", pid, "-D", 0.3)
    assert hottest(document, object="[jit]") == hottest(document) == NAME
    assert any(stack["frames"][-1] == NAME for stack in document["stacks"])


def test_trace_names_it_in_samples(host, pid):
    run = host.whylat("trace", "-p", pid, "-D", 0.5, "--sample", "--json", "-")
    assert NAME in run.stdout


@pytest.mark.parametrize("spoil", [lambda path: os.chown(path, 65534, 65534),
                                   lambda path: os.utime(path, (0, 0))],
                         ids=["another user's", "an earlier process's"])
def test_a_map_that_is_not_its_own_is_not_believed(host, pid, spoil):
    spoil(f"/proc/{pid}/root/tmp/perf-1.map")
    document = host.whylat_json("profile", "-p", pid, "-D", 0.2)
    assert samples(document, "functions", object="[anon]") and NAME not in str(document)


def test_slow_compiled_code_is_never_put_on_its_caller(host, pid):
    def slow_code():
        document = host.whylat_json("trace", "-p", pid, "-D", 1)
        causes = [cause for cause in document["results"][0]["causes"] if cause["kind"] == "code"]
        return causes[0]["name"], str(document["notes"])

    assert slow_code()[0] == NAME
    os.unlink(f"/proc/{pid}/root/tmp/perf-1.map")
    name, notes = slow_code()
    assert name == "a JIT function" and "perf-PID.map" in notes
