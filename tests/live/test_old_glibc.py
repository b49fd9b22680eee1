"""`make dist` links against glibc 2.28. This tells early when the code comes to need more."""

import re

from rig.paths import BUILD, ROOT

OLDEST = 28
# Before glibc 2.33, the linker took these from a static library.
ONCE_STATIC = {"stat", "fstat", "lstat", "fstatat", "mknod", "mknodat"}


def glibc_symbols(host, *arguments):
    """Each name, with the minor number of a version."""
    listing = host.run("nm", "--dynamic", *arguments).stdout
    return {(name, int(minor)) for name, minor in re.findall(r"(\w+)@+GLIBC_2\.(\d+)", listing)}


def test_every_call_is_in_glibc_2_28_or_in_compat(host):
    libraries = re.findall(r"/\S+/(?:lib[cm]\.so\.6|ld-linux\S+)",
                           host.run("ldd", host.binary).stdout)
    old = {name for name, minor in glibc_symbols(host, "--defined-only", *libraries)
           if minor <= OLDEST}
    filled_in = {name for header in (ROOT / "compat").rglob("*.h")
                 for name in re.findall(r"(\w+)\(", header.read_text())}
    used = {name for name, _ in glibc_symbols(host, "-u", host.binary, *BUILD.glob("*.so*"))}
    assert "pidfd_open" in used - old
    assert used - old - filled_in - ONCE_STATIC == set()
