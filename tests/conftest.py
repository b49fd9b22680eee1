"""The machines that tests run on; docs/testing.md describes them."""

import contextlib
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("rig.verdicts")

from rig.host import Host  # noqa: E402
from rig.pool import PAIR, GuestPool  # noqa: E402
from rig.specs import KERNELS, SPECS  # noqa: E402
from rig.standin import Fabric  # noqa: E402

NOT_IN_CHECK = Path(__file__).parent / "guest" / "not_in_check.txt"
MACHINE_ORDER = ["host", *SPECS, PAIR]
DEFAULT_MACHINES = {"machine": ("host", *KERNELS), "guest": KERNELS}
TEST_SECONDS = 120
FIXTURE_SECONDS = 300  # A guest's first boot downloads its kernel.


def pytest_addoption(parser):
    parser.addoption("--on", action="append", choices=MACHINE_ORDER, default=[],
                     help="run only the tests for this machine (repeatable)")
    parser.addoption("--every-kernel", action="store_true",
                     help="also run a test that is marked for 6.12 on the RT and nohz_full boots")
    parser.addoption("--brief", action="store_true",
                     help="leave out the tests that tests/guest/not_in_check.txt names")


def pytest_configure():
    # Unwinding ends the tests' processes and guests.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextlib.contextmanager
def time_limit(seconds):
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"cut off after {seconds} s"))
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    marker = item.get_closest_marker("timeout")
    with time_limit(marker.args[0] if marker else TEST_SECONDS):
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup():
    with time_limit(FIXTURE_SECONDS):
        yield


pytest_runtest_teardown = pytest_runtest_setup


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("on")
    for fixture, default in DEFAULT_MACHINES.items():
        if fixture in metafunc.fixturenames:
            names = marker.args if marker else default
            needs_stock_boot = marker and marker.kwargs.get("stock_boot")
            if metafunc.config.option.every_kernel and "6.12" in names and not needs_stock_boot:
                names = dict.fromkeys([*names, "6.12-rt", "nohz_full"])
            metafunc.parametrize(fixture, list(names), indirect=True)


def machine_of(item):
    if PAIR in item.fixturenames:
        return PAIR
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("guest") or parameters.get("machine") or "host"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Groups the tests by machine, so that each guest boots once and only one is up at a time."""
    chosen = config.getoption("on") or MACHINE_ORDER
    lines = NOT_IN_CHECK.read_text().splitlines() if config.getoption("brief") else []
    left_out = [line for line in lines if line and not line.startswith("#")]

    def is_wanted(item):
        return machine_of(item) in chosen and not any(text in item.name for text in left_out)

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = sorted(filter(is_wanted, items),
                      key=lambda item: MACHINE_ORDER.index(machine_of(item)))


@pytest.fixture(scope="session")
def guest_pool(tmp_path_factory):
    pool = GuestPool(tmp_path_factory.getbasetemp())
    yield pool
    pool.close()


@pytest.fixture
def host(tmp_path):
    """This host."""
    machine = Host(tmp_path)
    yield machine
    machine.clean_up()


@pytest.fixture
def guest(request, guest_pool, tmp_path):
    """Each guest that the `on` marker names; without one, 6.1 and 6.12."""
    with guest_pool.borrow(request.param, tmp_path) as (borrowed,):
        yield borrowed


@pytest.fixture
def machine(request, guest_pool, tmp_path):
    """Each machine that the `on` marker names; without one, this host, 6.1 and 6.12."""
    if request.param == "host":
        yield request.getfixturevalue("host")
    else:
        with guest_pool.borrow(request.param, tmp_path) as (borrowed,):
            yield borrowed


@pytest.fixture
def pair(guest_pool, tmp_path):
    """A client guest and a server guest on one Ethernet link."""
    with guest_pool.borrow(PAIR, tmp_path) as guests:
        yield guests


@pytest.fixture
def fabric(tmp_path):
    """Makes hosts with stand-in RDMA devices, on this host."""
    with Fabric(tmp_path) as made:
        yield made
