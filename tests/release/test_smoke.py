"""For `make smoke`, which is what `make check` runs on other systems than Debian 12."""

from every_command import check_every_tracer


def test_each_command_explains_a_known_delay(host):
    check_every_tracer(host, [host.binary])
