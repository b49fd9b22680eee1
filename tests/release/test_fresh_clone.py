"""The last commit, cloned, built and installed as a user would, runs without its sources."""

import shlex

import pytest
from installed import check_main_job
from rig.paths import ROOT

LIMIT = 900


@pytest.mark.timeout(LIMIT)
def test_a_fresh_clone_installs_and_runs(host):
    install = f"""
        git clone -q {shlex.quote(ROOT.as_uri())} clone
        env -i PATH="$PATH" make -s -C clone -j"$(nproc)" install
        rm -r clone
    """
    check_main_job(host, install, remove="", timeout=LIMIT)
