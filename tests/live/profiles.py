"""What the tests of `whylat profile` share, here and in the guests."""

import subprocess

import pytest

SPLIT = {"split": 0.6, "libsplit_linked.so": 0.3, "libsplit_plugin.so": 0.1}
THREE_POINTS = 0.03


def hot_spots(machine, mode, amount, *options):
    program = machine.program("hot_spots")
    return machine.whylat_json("profile", *options, "--", program, mode, amount)


def split_command(machine, rounds):
    return machine.program("split"), machine.program("libsplit_plugin.so"), rounds


def rows(section, table="rows", **wanted):
    return [row for row in section[table] if wanted.items() <= row.items()]


def samples(section, table="rows", **wanted):
    return sum(row["count"] for row in rows(section, table, **wanted))


def hottest(section, **wanted):
    """The name of the function with the most samples."""
    return rows(section, "functions", **wanted)[0]["symbol"]


def shares_of_split(weights):
    """Among the three objects: what the kernel does meanwhile depends on the machine's load."""
    total = sum(weights[name] for name in SPLIT)
    return {name: weights[name] / total for name in SPLIT}


def split_of(section):
    return shares_of_split({row["object"]: row["weight"] for row in section["objects"]})


def check_split(section):
    assert split_of(section) == pytest.approx(SPLIT, abs=THREE_POINTS)
    assert hottest(section, object="split").startswith("own_work")
    assert hottest(section, object="libsplit_linked.so") == "linked_work"
    assert hottest(section, object="libsplit_plugin.so") == "plugin_work"


def named_share(section, *objects):
    considered = [row for row in section["rows"] if row["object"] in objects]
    return (sum(row["count"] for row in considered if row["symbol"]) /
            sum(row["count"] for row in considered))


def stacks_ending_in(section, function):
    found = [stack["frames"] for stack in section["stacks"] if stack["frames"][-1] == function]
    assert found
    return found


def address_of(program, symbol):
    listing = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    return next(int(line.split()[0], 16) for line in listing.splitlines()
                if line.endswith(f" {symbol}"))


def check_faults_alias_and_are_cured(machine):
    """Four instructions fault in turn, so every fourth fault is the same instruction's."""
    def profile(*options):
        document = hot_spots(machine, "fault", 1024, "-e", "page-faults", "-c", 4, *options)
        return (rows(document, symbol="touch_table"),
                [block["reason"] for block in rows(document, "uneven", symbol="touch_table")])

    hit, reasons = profile("--fixed-period")
    assert [row["count"] for row in hit] == [256] and reasons == ["aliasing"]
    hit, reasons = profile()
    assert len(hit) == 4 and all(24 <= row["count"] <= 110 for row in hit) and not reasons
