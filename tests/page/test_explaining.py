"""A store from its first day to a stopped daemon, as the wheel's page tells it; and the script's clock."""

from datetime import UTC, datetime

import numpy as np
import pytest
from playwright.sync_api import expect

from delaycast.series import DELAY, TRAFFIC
from delaycast.units import format_value
from delaycast.web.assets import STATIC
from tests.daemon.checks import LISTEN
from tests.page.looking import HOME, names, row, settle, shown_seconds
from tests.rig import installed
from tests.rig.daemon import Daemon
from tests.web.client import web

EVERY_VIEW = ("incidents", "capacity", "health", "")


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Its scope has it built before the browser's namespace, from which no dependency could be fetched."""
    return installed.from_wheel(tmp_path_factory)


def test_the_wheel_explains_a_new_store_a_warming_host_a_stopped_daemon_and_a_lost_server(browser, program, tmp_path):
    (shipped,) = program.parents[1].glob("lib/*/site-packages/delaycast/web/static")
    assert {path.relative_to(shipped) for path in shipped.rglob("*")} == {
        path.relative_to(STATIC) for path in STATIC.rglob("*")
    }
    with Daemon(tmp_path, program) as site, browser.page(allowed=["net::ERR_"]) as page:
        told, main = page.get_by_role("status"), page.locator("main")
        with web(site):
            for address in EVERY_VIEW:
                page.goto(f"{HOME}#/{address}")
                settle(page)
                expect(told).to_contain_text("No daemon has run on this store")
            expect(main).to_contain_text("There are no targets yet")
        expect(told).to_contain_text("The server does not answer")

        site.start("127.0.0.2", "--web", "--interval", "5s")
        names(page).click()
        expect(told).to_be_empty()
        expect(main).to_contain_text("Its model has seen few samples so far")
        expect(row(page, "Availability")).to_contain_text("100%")
        site.stop()

        with web(site):
            expect(told).to_contain_text("The daemon has stopped")
            expect(page.locator("#timeline .js-line").first).to_be_attached()
            expect(page.locator(".tiles")).to_be_hidden()
            page.get_by_role("link", name="Overview").click()
            expect(row(page, "127.0.0.2")).to_contain_text("last stored")


def test_an_old_history_is_shown_to_its_end_under_a_sub_path_and_a_password(browser, tmp_path):
    end = datetime(2016, 10, 30, 12, tzinfo=UTC).timestamp()
    history = tmp_path / "history.csv"
    history.write_text("time,rtt_ms\n" + "".join(f"{end - 240 * n:.0f},{20 + n % 3}\n" for n in range(1440, -1, -1)))
    with Daemon(tmp_path) as site:
        site.configure(http={"listen": LISTEN, "password": "correct horse"})
        site.output("import", history, "--target", "old")
        login = {"username": "anyone", "password": "correct horse"}
        with web(site), browser.page(timezone_id="Europe/Oslo", http_credentials=login) as page:
            page.route("**", lambda route: route.abort())
            page.route(f"{HOME}net/**", lambda route: route.continue_(url=route.request.url.replace("/net/", "/")))
            page.goto(f"{HOME}net/#/target?name=old&range=24h")
            expect(page.locator("main")).to_contain_text("It ends on 30 Oct 2016, 13:0")
            expect(page.locator("#timeline .annotation-text")).to_contain_text(["end of history"])
            assert shown_seconds(page)[0] == pytest.approx(end - 86400, abs=300)
            expect(row(page, "In 6 hours")).to_contain_text("21.0 ms")
            page.get_by_role("link", name="Overview").click()
            assert "until=2016-10-30" in page.get_by_role("link", name="Download report").get_attribute("href")


@pytest.fixture(scope="module")
def call(browser):
    """Calls a function of draw/, in Oslo."""
    with browser.page(timezone_id="Europe/Oslo") as page:
        page.route("**/*.js", lambda route: route.fulfill(path=STATIC / "draw" / route.request.url.rpartition("/")[2]))
        page.route(HOME, lambda route: route.fulfill(body="", content_type="text/html"))
        page.goto(HOME)
        script = "async ([file, name, ...values]) => (await import(`./${file}.js`))[name](...values)"
        yield lambda *arguments: page.evaluate(script, list(arguments))


@pytest.mark.parametrize(
    ("since", "hours", "most", "texts"),
    [
        ("2025-10-25T23:00Z", 3, 4, ["01:00", "02:00", "02:00", "03:00"]),
        ("2025-03-30T00:00Z", 2, 3, ["01:00", "03:00", "04:00"]),
        ("2025-03-29T20:00Z", 12, 5, ["21:00", "Sun 30 Mar", "03:00", "06:00", "09:00"]),
        ("2025-03-29T20:00Z", 6, 3, ["22:00", "Sun 30 Mar", "03:00", "04:00"]),
        ("2025-01-01T00:00Z", 15 * 24, 3, ["Mon 6 Jan", "Mon 13 Jan"]),
        ("2025-01-15T00:00Z", 400 * 24, 5, ["Apr 2025", "Jul 2025", "Oct 2025", "Jan 2026"]),
    ],
)
def test_ticks_fall_on_round_local_times_through_a_change_of_the_clocks(call, since, hours, most, texts):
    start = datetime.fromisoformat(since).timestamp() * 1000
    assert [tick["text"] for tick in call("clock", "timeTicks", start, start + hours * 3_600_000, most)] == texts


def test_values_read_as_they_do_on_the_command_line(call):
    for value in 10 ** np.random.default_rng(0).uniform(-2, 4, 30):
        assert call("format", "formatValue", value, "ms") == format_value(DELAY, value).replace("us", "µs")
        assert call("format", "formatValue", value * 1e6, "bit/s") == format_value(TRAFFIC, value * 1e6)
    assert [call("format", "formatShare", share) for share in (0, 1e-6, 0.9999999, 1)] == [
        "0%",
        "<0.1%",
        "99.999%",
        "100%",
    ]
