"""How long the page takes to draw in headless Chromium, while the daemon runs on the same machine."""

import statistics
import time

from benchmarks import fixtures
from benchmarks.tables import print_table
from tests.daemon.checks import LISTEN
from tests.page.looking import HOME
from tests.rig.browser import Browser
from tests.rig.daemon import Daemon

_HOSTS = 10_000
# The page's own clock starts with the navigation. The frame after the one that finds the element has been painted.
_PAINTED = """selector => new Promise(done => {
    const look = () => requestAnimationFrame(document.querySelector(selector) ? () => done(performance.now()) : look);
    look();
})"""
_VIEWS = {
    "the overview's rows": ("", ".series tbody tr"),
    "with their small charts": ("", ".sparkline"),
    "grouped by a label with 100 values": ("?group=site", ".sparkline"),
    "a host's chart": ("target?name=host-3", "#timeline .js-line"),
}


def _seconds(browser, address, selector):
    with browser.page() as page:
        page.goto(f"{HOME}#/{address}", wait_until="commit")
        return page.evaluate(_PAINTED, selector) / 1000


def run(folder, scale):
    hosts = [
        {"name": f"host-{number}", "address": address, "labels": {"site": f"site-{number % 100}"}}
        for number, address in enumerate(fixtures.loopback(_HOSTS))
    ]
    with Daemon(folder) as daemon, Browser() as browser:
        daemon.configure(ping={"hosts": hosts}, http={"listen": LISTEN})
        fixtures.warm(daemon)
        daemon.start()
        time.sleep(max(60 * scale, 15))
        rows = [
            ("the first visit since the start, with small charts", f"{_seconds(browser, '', '.sparkline'):.2f} s", "")
        ]
        for name, view in _VIEWS.items():
            times = [_seconds(browser, *view) for _ in range(5)]
            rows.append((name, f"{statistics.median(times):.2f} s", f"{max(times):.2f} s"))
    print_table((f"{_HOSTS:,} hosts probed each second; from an empty cache to", "median", "slowest"), rows)
