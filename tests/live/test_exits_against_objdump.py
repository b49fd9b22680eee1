"""The places that whylat would probe in every function of a C library, against objdump."""

import re

import pytest

INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(?:repz |bnd |notrack )?(\S+)", re.M)
JUMPS = ("j", "b", "cb", "tb")


def check_exits(host, objdump, library):
    """Gives the share of functions whose exits are all known."""
    listing = host.run(objdump, "-d", "--no-show-raw-insn", library).stdout
    mnemonics = {int(address, 16): name for address, name in INSTRUCTION.findall(listing)}
    lines = host.run(host.program("list_exits"), library).stdout.splitlines()
    complete = 0
    for line in lines:
        name, *fields = line.rsplit(";", 3)
        (start, size, is_complete, entry), returns, jumps = (
            [int(number) for number in field.split()] for field in fields)
        assert entry in mnemonics, name
        assert all(mnemonics[address] == "ret" for address in returns), name
        assert all(mnemonics[address].startswith(JUMPS) for address in jumps), name
        own = {address for address in range(start, start + size) if mnemonics.get(address) == "ret"}
        complete += bool(is_complete and own <= set(returns))
    assert len(lines) > 2000
    return complete / len(lines)


@pytest.mark.parametrize("objdump, library", [
    ("objdump", "/lib/x86_64-linux-gnu/libc.so.6"),
    ("aarch64-linux-gnu-objdump", "/usr/aarch64-linux-gnu/lib/libc.so.6")])
def test_every_probe_is_on_a_return_or_a_jump(host, objdump, library):
    assert check_exits(host, objdump, library) > 0.95
