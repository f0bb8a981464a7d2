import pytest

from tests.rig.browser import Browser
from tests.rig.netns import Namespace


@pytest.fixture(scope="module")
def browser():
    """In a namespace that the module's daemons share."""
    with Namespace() as namespace, Browser() as chromium:
        namespace.allow_datagram_icmp()
        yield chromium
