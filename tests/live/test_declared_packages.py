"""scripts/install-packages names all that `make check` needs, whatever else this host has."""

import sys

import pytest
from rig.paths import ROOT
from rig.tools import programs_that_tests_run


def run_narrowed(host, *command, without=(), status=0):
    return host.run("unshare", "--mount", sys.executable, "-m", "rig.narrowed", *without, "--",
                    *command, env={"PYTHONPATH": ROOT / "tests"}, timeout=200, status=status)


@pytest.mark.timeout(200)
def test_every_tool_starts_with_only_the_declared_packages(host):
    programs = programs_that_tests_run()
    assert {"ip", "strace", "depmod", "chromedriver"} <= set(programs)
    run_narrowed(host, sys.executable, "-m", "rig.tools", host.directory, *programs)


def test_a_package_that_is_only_recommended_is_hidden(host):
    result = run_narrowed(host, "/usr/bin/make", "-C", ROOT, "lint-javascript", "PATH=/usr/bin",
                          "FILES=user/output/html/page/main.js",
                          without=["node-chalk", "node-text-table"], status=2)
    assert "Cannot find module" in result.stderr
