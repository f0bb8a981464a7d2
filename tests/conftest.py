"""Fixtures over the rig, and what holds for every test."""

import os
from contextlib import suppress

import psutil
import pytest
from hypothesis import HealthCheck, settings

from tests.rig import waiting
from tests.rig.influxd import Influxd
from tests.rig.netns import Namespace
from tests.rig.responder import Responder
from tests.rig.snmpd import Snmpd
from tests.rig.tools import Unavailable
from tests.rig.veth import Veth

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def _skip_if_unavailable():
    try:
        return (yield)
    except Unavailable as lack:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(lack))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_if_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_if_unavailable())


@pytest.fixture(autouse=True)
def _private_environment(tmp_path_factory):
    home = tmp_path_factory.mktemp("xdg")
    with pytest.MonkeyPatch.context() as patch:
        for kind in ("CONFIG", "STATE", "DATA", "CACHE"):
            patch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
        for name in ("COLUMNS", "LINES", "NO_COLOR"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def _no_process_outlives_its_test():
    earlier = set(psutil.Process().children())
    yield
    for child in set(psutil.Process().children()) - earlier:
        with suppress(psutil.NoSuchProcess):
            # multiprocessing keeps one tracker for the whole run, and warns if it dies.
            if "resource_tracker" not in " ".join(child.cmdline()):
                for process in [*child.children(recursive=True), child]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()


@pytest.fixture
def wait_for():
    return waiting.wait_for


@pytest.fixture
def netns():
    with Namespace() as namespace:
        yield namespace


@pytest.fixture
def responder(netns):
    with Responder() as hosts:
        yield hosts


@pytest.fixture
def veth(netns):
    with Veth() as pair:
        yield pair


@pytest.fixture
def influxd(request, tmp_path_factory):
    """Inside the test's namespace if it has one, whatever the order of its arguments."""
    if "netns" in request.fixturenames:
        request.getfixturevalue("netns")
    with Influxd(tmp_path_factory.mktemp("influxd")) as server:
        yield server


@pytest.fixture
def snmpd(request, netns, tmp_path_factory):
    """Indirect parameters are Snmpd's options. It starts after the test's `veth`, so that it lists it at once."""
    if "veth" in request.fixturenames:
        request.getfixturevalue("veth")
    with Snmpd(tmp_path_factory.mktemp("snmpd"), **getattr(request, "param", {})) as agent:
        yield agent
