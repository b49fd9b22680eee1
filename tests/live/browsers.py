"""A plugin with the fixture `browser`: Chromium, unless the test is marked IN_BOTH."""

import pytest
from rig.browser import Chromium, Firefox


@pytest.fixture(scope="module")
def chromium():
    with Chromium() as started:
        yield started


@pytest.fixture(scope="module")
def firefox():
    with Firefox() as started:
        yield started


@pytest.fixture
def browser(request):
    started = request.getfixturevalue(getattr(request, "param", "chromium"))
    started.resize(1280, 1000)
    yield started
    started.settle()
