"""The machines behave alike, and each guest is what its name says."""

import re
import signal

import pytest

from rig.machine import RigError

HOST_AND_GUEST = pytest.mark.on("host", "6.12")


@HOST_AND_GUEST
def test_a_command_keeps_its_output_status_folder_and_environment(machine, tmp_path):
    result = machine.run("sh", "-c", 'seq 50000; echo "$A" >&2; echo kept >file; exit 7',
                         env={"A": "a b"}, status=7)
    assert result.stdout.split() == [str(number) for number in range(1, 50001)]
    assert result.stderr == "a b\n"
    assert (tmp_path / "file").read_text() == machine.read("file") == "kept\n"


@HOST_AND_GUEST
def test_a_wrong_status_and_a_hang_are_errors(machine):
    with pytest.raises(RigError, match="returned 1, not 0"):
        machine.run("false")
    sleeper = machine.spawn("sleep", 100)
    with pytest.raises(RigError, match="still runs"):
        sleeper.wait(timeout=0.1)
    assert sleeper.stop().returncode == -signal.SIGINT


@pytest.mark.on("5.10", "6.1", "6.12", "6.12-rt", "nohz_full", "tuned")
def test_a_guest_runs_the_kernel_of_its_name(guest):
    real_time = r"version 6\.12\..*PREEMPT_RT"
    expected = {"5.10": r"version 5\.10\.", "6.1": r"version 6\.1\.", "6.12-rt": real_time,
                "tuned": real_time}
    assert re.search(expected.get(guest.name, r"version 6\.12\."), guest.read("/proc/version"))
    assert guest.read("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc\n"
    assert guest.read("/sys/devices/system/cpu/online") == f"0-{guest.spec.cpus - 1}\n"
    if tickless := {"nohz_full": "1\n", "tuned": "1,3\n"}.get(guest.name):
        assert guest.read("/sys/devices/system/cpu/nohz_full") == tickless


def test_stock_perftest_runs_between_the_pair(pair):
    client, server = pair
    serving = server.spawn("ib_send_lat", "-F", "-n", 20)
    server.wait_for_listener(18515)
    assert "t_typical" in client.run("ib_send_lat", "-F", "-n", 20, server.address).stdout
    serving.wait()
