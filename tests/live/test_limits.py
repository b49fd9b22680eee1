"""A resource limit that is too low is named as the cause, in every command."""

import signal


def test_a_flight_command_gets_the_callers_limits(host):
    watch = host.spawn("prlimit", "--nofile=40:", "--memlock=65536:", host.binary, "watch", "--cpu",
                       0, "--flight-dir", "flight", "--exec", "/bin/cat", "--exec-arg",
                       "/proc/self/limits")
    watch.wait_for("watching")
    watch.signal(signal.SIGUSR1)
    watch.wait_for(r"Max open files +40 .*\nMax locked memory +65536 ")
