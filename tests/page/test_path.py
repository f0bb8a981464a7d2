"""A host's path, on its page and in the report."""

from playwright.sync_api import expect

from tests.rig.daemon import Daemon
from tests.rig.routers import HERE, Routers
from tests.rig.waiting import wait_for


def test_the_page_and_the_report_show_the_hops_and_where_trouble_begins(browser, tmp_path):
    with Routers() as routers, Daemon(tmp_path) as daemon:
        routers.chain(HERE, "home", "isp", "far", wired=["isp"])
        hosts = [{"name": "far", "address": routers.address("far")}, "127.0.0.1"]
        daemon.configure(ping={"hosts": hosts, "interval": "100ms"}, incidents={"hold": "1s"}, http={})
        daemon.start()
        with browser.page("http://127.0.0.1:9437/#/target?name=far") as page:
            card = page.locator(".card", has=page.locator(".hop"))
            expect(card).to_contain_text("No hop is to blame")
            expect(card.locator(".hop")).to_contain_text([routers.address(node) for node in ("home", "isp", "far")])

            routers.wires["isp"].delay_ms = 70
            expect(card).to_contain_text(f"ms added after {routers.address('home')}")
            expect(card.locator(".hop", has_text="from here")).to_contain_text(routers.address("isp"))
            wait_for(lambda: " opened: " in daemon.log)

            page.goto("http://127.0.0.1:9437/#/target?name=127.0.0.1")
            expect(page.locator("h1")).to_contain_text("127.0.0.1")
            expect(card).to_have_count(0)
        daemon.output("report", "far", "--html", file := tmp_path / "report.html")
        with browser.page(file.as_uri()) as page:
            expect(page.locator(".path")).to_contain_text(f"ms added after {routers.address('home')}")
            expect(page.locator(".path tbody tr")).to_have_count(3)
