"""On a bare Debian 12, `make deps FOR=test` installs all that `make check` needs."""

import pytest
from rig.narrowed import declared_packages
from rig.roots import CHECKOUT, Root
from rig.tools import programs_that_tests_run


@pytest.mark.timeout(1800)
def test_every_tool_starts_in_a_bare_root(host):
    root = Root("check", "12", recipe=declared_packages())
    root.copy_checkout()
    root.sh(host, f"""
        cd {CHECKOUT}
        make deps FOR=test
        PYTHONPATH=tests python3 -m rig.tools /mnt {" ".join(programs_that_tests_run())}
    """, timeout=1700)
