"""`whylat mesh` on racks of network namespaces, and on simulated ones."""

import csv
import itertools
import json
import signal

import pytest
from accuracy.racks import (DEAD_HOST, SLOW_LINK, TOKEN, Fault, address, mesh_in_namespaces,
                            serve_on, start_switch, suspects_of)

pytest_plugins = ["browsers"]
UNTRACED = ("--transport", "udp", "-D", "50ms", "--no-trace")


def test_faults_are_located_and_a_noisy_host_is_no_bad_link(host, browser):
    faults = (SLOW_LINK, Fault("noisy host", 4), Fault("dead host", 5))
    document, mesh = mesh_in_namespaces(host, 5, faults, "--html", "rack.html", "--csv", "rack.csv",
                                        "--fail-above", "p50=3ms", status=3)
    found = suspects_of(document)
    assert found >= {fault.suspect for fault in faults}, document["suspects"]
    assert not any(kind in ("link", "port") and address(4) in hosts for kind, *hosts in found)
    assert "stopped" in next(one["reason"] for one in document["suspects"]
                             if one["hosts"] == [address(4)])
    pairs = {frozenset((pair["from"], pair["to"])): pair for pair in document["pairs"]}
    assert len(pairs) == 10
    assert all(bool(pair["error"]) == (address(5) in ends) for ends, pair in pairs.items())
    slow = pairs[frozenset(SLOW_LINK.suspect[1:])]
    assert 3.5e6 < slow["typical_ns"]["fabric"] <= slow["latency"]["p50"]
    assert f"over budget: {slow['from']} -> {slow['to']}: p50" in mesh.stderr
    assert mesh.stderr.index("suspects") < mesh.stderr.index("the slowest pairs")
    assert len(list(csv.DictReader(host.read("rack.csv").splitlines()))) == 10
    browser.open(host.directory / "rack.html")
    assert len(browser.table("Suspects")) == len(found)
    browser.element("#matrix .cell").click()
    first = next(pair for pair in document["pairs"]
                 if pair["error"] or pair["latency"]["mean"] > 2 * document["usual_ns"])
    assert browser.text("#pair h2") == f"{first['from']} → {first['to']}"


def test_a_hung_server_and_a_wrong_token_are_rows(host):
    hosts = start_switch(host, 4, ())
    servers = [serve_on(host, *inside) for inside in hosts[:3]]
    host.spawn(*hosts[3], host.binary, "serve").wait_for("listening")
    servers[DEAD_HOST.host - 1].signal(signal.SIGSTOP)
    document = host.run(*hosts[0], host.binary, "mesh", "192.0.2.[1-2] , 192.0.2.3:18515",
                        address(4), *UNTRACED, "--timeout", 1, "--json", "-", env=TOKEN).json()
    reasons = {one["hosts"][0]: one["reason"] for one in document["suspects"]}
    assert suspects_of(document) == {DEAD_HOST.suspect, ("unreachable", address(4))}
    assert "has not answered" in reasons[address(3)] and "another token" in reasons[address(4)]
    assert [bool(pair["latency"]["count"]) for pair in document["pairs"]].count(True) == 1


def asking_slowly(delay):
    return "strace", "-f", "-o", "/dev/null", "-e", f"inject=writev:delay_enter={delay}"


@pytest.mark.parametrize("first, others", [
    pytest.param((), (), id="plain"),
    pytest.param(asking_slowly("200ms"), asking_slowly("50ms"), id="published-while-asked-for"),
    pytest.param(("sh", "-c", 'sleep 0.3; exec "$@"', "sh"), asking_slowly("200ms"),
                 id="token-published-while-asked-for")])
def test_ranks_meet_through_their_launcher(host, first, others):
    mesh = (host.binary, "mesh", *UNTRACED, "--json", "rack.json")
    result = host.run("unshare", "--net", "--uts", "sh", "-ec",
                      'hostname localhost; ip link set lo up; exec "$@"', "sh", "mpirun.openmpi",
                      "--allow-run-as-root", "--oversubscribe", "-n", 1, *first, *mesh, ":",
                      "-n", 2, *others, *mesh)
    document = json.loads(host.read("rack.json"))
    assert len(document["hosts"]) == len(document["pairs"]) == 3
    assert all(pair["latency"]["count"] and not pair["error"] for pair in document["pairs"])
    assert result.stdout.count("3 hosts over udp") == 1
    assert "leave out --no-trace" in result.stdout and "doctor" not in result.stdout


@pytest.mark.parametrize("hosts, rounds", [(6, 99), (7, 99), (16, 99), (200, 16)])
def test_simulated_faults_are_located_exactly(host, hosts, rounds):
    for seed, faults in itertools.product(range(8), range(3)):
        result = host.run(host.program("simulated_mesh"), hosts, rounds, seed, faults)
        document = result.json()
        assert suspects_of(document) == {tuple(line.split()) for line in result.stderr.splitlines()}
    pairs = {frozenset((pair["from"], pair["to"])) for pair in document["pairs"]}
    assert len(pairs) == len(document["pairs"]) == hosts * min(hosts - 1, rounds) // 2


def test_host_lists_expand_as_slurms_do(host):
    result = host.run("unshare", "--net", host.binary, "mesh", "r[1-2]n[08-10, 7]\r\n[::1]:9,",
                      *UNTRACED, "--timeout", "100ms", "--json", "-", env=TOKEN, status=1)
    assert [one["name"] for one in result.json()["hosts"]] == [
        *(f"r{rack}n{node}" for rack in (1, 2) for node in ("08", "09", "10", "7")), "::1"]
    assert "no pair was measured" in result.stderr


@pytest.mark.parametrize("arguments, words", [
    ((), "give the hosts"),
    (("node1",), "at least two hosts"),
    (("node[1-",), "brackets do not match"),
    (("node[4-1]",), "rising ranges"),
    (("node[1-99999]",), "at most 16384 hosts"),
    (("a:0,b",), "a port is a number"),
    (("a,b", "--transport", "spin"), "between hosts"),
    (("a,b", "-d", "mlx5_0"), "each host's own choice"),
])
def test_mistakes_are_named(host, arguments, words):
    assert words in host.whylat("mesh", *arguments, env=TOKEN, status=2).stderr


def test_a_server_ends_at_its_time_limit(host):
    serve = ("serve", "--listen", "127.0.0.1", "-p", 0, "-D", "100ms")
    host.whylat(*serve)
    assert "no client came within" in host.whylat(*serve, "--once", status=1).stderr
