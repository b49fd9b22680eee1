"""Every kind of code gets its own name, and none gets another's."""

import re
import shutil

import pytest
from profiles import address_of, hot_spots, hottest, named_share, rows, samples


def profile_calls(host, program, env=None):
    return host.whylat_json("profile", "--by", "line", "--", program, "calls", 50, env=env)


@pytest.mark.parametrize("mode, amount", [("heap", 5e6), ("kernel", 1e6), ("calls", 200)])
def test_99_percent_of_code_with_symbols_is_named(host, mode, amount):
    """The C library's inner functions are only in libc6-dbg."""
    document = hot_spots(host, mode, amount, "-F", 10000)
    assert named_share(document, "hot_spots", "libc.so.6", "[kernel]") >= 0.99
    assert not rows(document, object="[unknown]")


def test_the_vdso(host):
    assert hottest(hot_spots(host, "clock", 3e6), object="[vdso]") == "clock_gettime"


def test_a_plt_stub_has_the_name_that_objdump_gives_it(host):
    listing = host.run("objdump", "-d", host.program("hot_spots")).stdout
    stub = re.search(r"^(\w+) <getppid@plt>:", listing, re.MULTILINE)[1]
    document = hot_spots(host, "kernel", 100, "-e", f"mem:0x{stub}:x")
    assert [(row["symbol"], row["count"]) for row in document["rows"]] == [("getppid@plt", 100)]


def test_cpp_is_demangled(host):
    document = host.whylat_json("profile", "--", host.program("overloads"), 50)
    assert {row["symbol"] for row in rows(document, "functions", object="overloads")[:2]} == {
        "market::Book::add(int)", "market::Book::add(double)"}


def test_code_past_a_symbols_end_does_not_get_its_name(host):
    row = rows(hot_spots(host, "unsized", 2e8), object="hot_spots")[0]
    assert row["symbol"] is None
    assert 0 < row["offset"] - address_of(host.program("hot_spots"), "short_symbol") < 16


def test_two_libraries_that_take_turns_at_one_address(host):
    for name in ("plugin", "linked"):
        shutil.copy(host.program(f"libsplit_{name}.so"), host.directory / f"{name}.so")
    result = host.whylat("profile", "--json", "-", "--", host.program("hot_spots"), "plugins", 1e7,
                         *["./plugin.so", "./linked.so"] * 4)
    document = result.json()

    assert len(set(re.findall("^0x.*", result.stderr, re.MULTILINE))) == 1
    assert samples(document, symbol="plugin_work", object="plugin.so") == pytest.approx(
        samples(document, symbol="linked_work", object="linked.so"), rel=0.5)
    assert not rows(document, symbol="plugin_work", object="linked.so")


def test_brief_processes_keep_their_names(host):
    script = f"for n in $(seq 40); do {host.program('hot_spots')} calls 2; done"
    document = host.whylat_json("profile", "--", "sh", "-c", script)
    assert len(rows(document, "processes", comm="hot_spots")) >= 35
    assert named_share(document, "hot_spots") >= 0.99 and not rows(document, object="[unknown]")


def test_a_deleted_program_keeps_its_names(host):
    shutil.copy(host.program("hot_spots"), host.directory / "gone")
    target = host.spawn("./gone", "threads", 60000, ".")
    target.wait_for("ready")
    shutil.copy(host.program("split"), host.directory / "new")
    (host.directory / "new").rename(host.directory / "gone")
    document = host.whylat_json("profile", "-p", target.pid, "-D", "300ms")
    assert hottest(document, object="gone") == "innermost"


def test_an_overwritten_program_gets_no_false_names(host):
    script = f"cp {host.program('hot_spots')} app; ./app calls 300; cat {host.binary} >app"
    document = host.whylat_json("profile", "--", "sh", "-c", script)
    assert {row["symbol"] for row in rows(document, object="app")} == {None}
    assert "overwritten" in document["notes"][0]["text"]


def test_a_program_that_exists_only_in_a_container(host):
    (host.directory / "inside").mkdir()
    script = (f"mount -t tmpfs none inside; cp {host.program('hot_spots')} inside/app; "
              "inside/app calls 300")
    document = host.whylat_json("profile", "--", "unshare", "--mount", "--pid", "--fork",
                                "--mount-proc", "sh", "-ec", script)
    assert hottest(document, object="app") == "innermost"
    assert rows(document, "processes", comm="app")[0]["pid"] > 10


def test_separate_debug_files(host):
    program = host.program("hot_spots")
    build_id = re.search(r"Build ID: (\w+)", host.run("readelf", "-n", program).stdout)[1]
    by_id = f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    environment = {"WHYLAT_DEBUG_DIR": host.directory / "debug"}
    host.sh(f"""mkdir -p $(dirname {by_id}) .debug
                objcopy --only-keep-debug {program} .debug/app.debug
                strip -o bare {program}
                objcopy --add-gnu-debuglink=.debug/app.debug bare linked
                objcopy --only-keep-debug {host.program('split')} {by_id}""")

    assert hottest(profile_calls(host, "./linked"), object="linked") == "innermost"
    assert hottest(profile_calls(host, "./bare", env=environment), object="bare") is None
    shutil.copy(host.directory / ".debug/app.debug", host.directory / by_id)
    document = profile_calls(host, "./bare", env=environment)
    assert hottest(document, object="bare") == "innermost"
    assert rows(document, "lines", object="bare")[0]["file"].endswith("split_work.h")


def test_lines_agree_with_addr2line(host):
    document = hot_spots(host, "fence", 3e6, "--by", "line")
    sampled = rows(document, symbol="fenced_stores")
    output = host.run("addr2line", "-e", host.program("hot_spots"),
                      *(row["object_address"] for row in sampled)).stdout
    assert sampled
    assert [row["line"] for row in sampled] == [int(n) for n in re.findall(r":(\d+)", output)]


def test_a_hostile_name_stays_text(host):
    name = "a;b\x1b[2J\n=1"
    shutil.copy(host.program("hot_spots"), host.directory / name)
    result = host.whylat("profile", "--by", "address,object,process", "--folded", "stacks",
                         "--annotate", "--", f"./{name}", "calls", 50)
    assert "\x1b" not in result.stdout and "innermost" in result.stdout
    assert re.search(r"^a:b\S+=1;_start;.*;innermost \d+$", host.read("stacks"), re.MULTILINE)
