"""Each view, against one daemon that watches some hosts and has imported history for others."""

import re
import time
from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.daemon.checks import LISTEN
from tests.page.looking import (
    HOME,
    card,
    names,
    pixel_of,
    plotted,
    readout,
    requests_of,
    row,
    settle,
    shown_seconds,
    view,
)
from tests.rig.daemon import Daemon
from tests.rig.responder import Responder
from tests.rig.waiting import wait_for
from tests.web.client import ask

HOUR, DAY = 3600, 86400
END = int(time.time()) // 60 * 60
SPIKE, OUTAGE, GAP = END - 2 * DAY, END - 3 * DAY, END - 5 * DAY
MARKUP = "<b>a</b> & <img src=x> #?%"
IDLE = 110


def import_history(daemon):
    """Nine days of `dsl` with a spike, an outage and a gap, and 30 weeks of `wan` growing towards its speed."""
    rng, file = np.random.default_rng(0), daemon.folder / "history.csv"
    times = np.arange(END - 9 * DAY, END, 60)
    times = times[(times < GAP) | (times >= GAP + 12 * HOUR)]
    delays = np.where(times == SPIKE, 900, 19 + rng.gamma(2, 0.6, len(times))).round(2).astype(str)
    delays[(times >= OUTAGE) & (times < OUTAGE + 600)] = ""
    file.write_text("time,rtt_ms\n" + "".join(f"{at},{ms}\n" for at, ms in zip(times, delays, strict=True)))
    daemon.output("import", file, "--target", "dsl")
    times = np.arange(END // HOUR * HOUR - 210 * DAY, END - HOUR, HOUR)
    shape = np.geomspace(200, 500, len(times)) * (1 + 0.3 * np.sin(times / DAY * 2 * np.pi))
    rows = zip(times, shape * rng.lognormal(0, 0.02, len(times)), strict=True)
    file.write_text("time,value\n" + "".join(f"{at},{rate:.1f}\n" for at, rate in rows))
    link = "--kind", "traffic", "--direction", "in", "--unit", "Mbit/s", "--speed", "1Gbit/s"
    daemon.output("import", file, "--target", "wan", *link)


@pytest.fixture(scope="module", autouse=True)
def daemon(browser, tmp_path_factory):
    with Responder(keep_log=False) as hosts, Daemon(tmp_path_factory.mktemp("views")) as running:
        delays = {"web": [20, 21, 23], "dead": [None], MARKUP: [5]}
        watched = []
        for number, (name, pattern) in enumerate(delays.items(), 1):
            hosts.set(hosts.address(number), pattern)
            watched.append({"name": name, "address": hosts.address(number), "labels": {"site": f"<i>{number % 2}"}})
        watched += [{"name": f"idle-{n}", "address": hosts.address(10 + n), "interval": "30s"} for n in range(IDLE)]
        running.configure(
            ping={"hosts": watched, "interval": "200ms"},
            traffic={"interfaces": [hosts.device], "interval": "500ms"},
            incidents={"hold": "1s"},
            http={"listen": LISTEN},
        )
        import_history(running)
        running.start()
        wait_for(lambda: running.json("incidents", "dead", "--open")["incidents"], 60)
        yield running


def test_the_overview_puts_trouble_first_and_draws_only_the_rows_on_screen(browser):
    with browser.page() as page:
        asked = requests_of(page)
        page.goto(HOME)
        expect(card(page, "open incident")).to_contain_text("dead")
        expect(names(page).first).to_have_text("dead")
        expect(row(page, "dead")).to_contain_text(re.compile("down.*lost.*timed out.*100%"))
        expect(row(page, "dead").locator(".sparkline .loss")).to_have_attribute("d", re.compile("M"))
        expect(names(page)).to_have_count(100)
        assert page.locator(".sparkline").count() < 40
        page.keyboard.press("End")
        expect(page.locator(".series tbody tr").last.locator(".sparkline")).to_be_visible()
        page.get_by_role("link", name="Next").click()
        expect(names(page)).to_have_count(IDLE + 7 - 100)
        expect(row(page, "dsl")).to_contain_text(re.compile(r"imported.*[12]\d\.\d mslast stored"))
    assert all(url.startswith(HOME) and "plotly" not in url for url in asked)


def test_the_overview_is_searched_filtered_and_grouped_by_its_address(browser):
    with view(browser) as page:
        page.keyboard.press("/")
        page.keyboard.type("WE")
        expect(names(page)).to_have_text(["web"])
        expect(row(page, "web")).to_contain_text(re.compile(r"\d ms[\d.]+ (ms )?to [\d.]+ m?s$"))
        page.get_by_label("Search").fill("")
        page.get_by_label("Filter by label").select_option("site=<i>1")
        expect(names(page)).to_have_count(2)
        page.get_by_label("Filter by label").select_option("")
        page.get_by_label("Group by label").select_option("site")
        expect(page.locator(".group").first).to_have_text("site=<i>01 down")
        page.get_by_role("link", name="1 down").click()
        page.reload()
        expect(names(page)).to_have_text(["dead"])
        expect(page.get_by_label("Group by label")).to_have_value("site")
        page.get_by_label("Search").fill("absent")
        expect(page.locator("main")).to_contain_text("Nothing matches")


def test_a_host_zoomed_out_keeps_its_spike_outage_and_gap(browser):
    with view(browser, "target?name=dsl&range=7d") as page:
        chart = page.locator("#timeline")
        expect(chart.locator(".annotation-text")).to_contain_text(["900 ms"])
        assert max(float(text.split()[0]) for text in chart.locator(".ytick text").all_text_contents()) < 50
        expect(readout(page, SPIKE)).to_contain_text("highest 900 ms")
        expect(readout(page, OUTAGE + 300)).to_contain_text(re.compile(r"\d+% lost.*dsl"))
        expect(readout(page, GAP + 6 * HOUR)).to_contain_text("not measured")
        expect(readout(page, END + 12 * HOUR)).to_contain_text(re.compile(r"(19|20)\.\d ms forecast"))
        for corners in plotted(page, "plot.data.filter(trace => trace.mode == 'lines').map(trace => trace.x)"):
            sides = [None if at is None else at / 1000 < GAP + 6 * HOUR for at in corners]
            assert all({one, other} != {True, False} for one, other in pairwise(sides))

        expect(row(page, "Outages")).to_contain_text("1, for 10 min")
        expect(row(page, "Highest")).to_contain_text("900 ms")
        expect(row(page, "Day ahead")).to_contain_text(re.compile("better|worse|level"))
        expect(card(page, "Incidents")).to_contain_text("down")

        page.get_by_role("link", name="400d").click()
        settle(page)
        expect(chart.locator(".annotation-text")).to_contain_text(["900 ms"])
        expect(readout(page, OUTAGE)).to_contain_text("% lost")
        page.get_by_role("link", name="Log scale").click()
        expect(chart.locator(".ytick text").last).to_have_text("1 s")


def test_a_host_zooms_by_drag_key_and_heat_map_and_stays_where_it_was_put(browser):
    with view(browser, "target?name=dsl&range=7d") as page:
        page.mouse.move(*pixel_of(page, SPIKE - 3 * HOUR))
        page.mouse.down()
        page.mouse.move(*pixel_of(page, SPIKE + 3 * HOUR), steps=4)
        page.mouse.up()
        page.wait_for_url(re.compile("since="))
        settle(page)
        assert shown_seconds(page) == pytest.approx((SPIKE - 3 * HOUR, SPIKE + 3 * HOUR), abs=HOUR / 2)
        expect(readout(page, SPIKE + 30)).to_have_text(re.compile(r":\d\d900 ms$"))

        before = shown_seconds(page)
        with page.expect_request("**/api/health"):
            pass
        settle(page)
        assert shown_seconds(page) == before
        with view(browser, page.url.partition("#/")[2]) as shared:
            assert shown_seconds(shared) == before

        for _ in range(10):
            page.keyboard.press("+")
        settle(page)
        since, until = shown_seconds(page)
        assert until - since == 60
        page.keyboard.press("ArrowLeft")
        settle(page)
        assert shown_seconds(page) == (since - 30, until - 30)

        card(page, "Hour by day").locator(".plot").click()
        settle(page)
        since, until = shown_seconds(page)
        assert (since % HOUR, until - since) == (0, HOUR)
        page.keyboard.press("0")
        page.wait_for_url(re.compile("range=60m"))


def test_a_watched_host_updates_without_disturbing_its_reader(browser):
    with view(browser, "target?name=web&range=1m") as page:
        expect(row(page, "In 10 seconds")).to_contain_text("ms")
        expect(row(page, "Next sample")).to_contain_text("scored")
        page.keyboard.press("/")
        page.keyboard.type("half")
        page.mouse.wheel(0, 200)
        _, until = shown_seconds(page)
        wait_for(lambda: shown_seconds(page)[1] > until + 2, 30)
        expect(page.get_by_label("Compare with")).to_be_focused()
        expect(page.get_by_label("Compare with")).to_have_value("half")
        assert page.evaluate("scrollY") > 100


def test_hosts_are_overlaid_beside_an_interface_and_their_names_stay_text(browser):
    with view(browser, "?q=img") as page:
        page.get_by_role("link", name=MARKUP).press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
        for name in ("web", "responder"):
            page.get_by_label("Compare with").fill(name)
            page.keyboard.press("Enter")
            expect(page.get_by_role("link", name=f"Remove {name}")).to_be_visible()
        expect(page.locator("#timeline .legend span")).to_contain_text([MARKUP, "web", "responder in", "responder out"])
        expect(page.locator("#timeline .y3tick text").last).to_contain_text("bit/s")
        expect(readout(page, time.time() - 4)).to_contain_text(f"{MARKUP}: ")
        assert page.locator("main :is(b, img)").count() == 0
        assert "img" not in plotted(page, "JSON.stringify([plot.data, plot.layout])")

        with page.expect_download() as download:
            page.get_by_role("link", name="Download report").click()
        report = download.value.path().read_text()
        assert "responder" in report
        assert "idle-1" not in report


def test_capacity_leads_to_an_interface_and_the_day_it_fills(browser, daemon):
    (link,) = daemon.json("capacity", "wan")["targets"]
    full = datetime.fromisoformat(link["full"]["expected"])
    with view(browser, "capacity") as page:
        expect(page.locator("tbody tr").first).to_contain_text(f"wan infull about {full.day} {full:%b %Y}")
        page.get_by_role("link", name="wan").click()
        expect(page.locator("#timeline .annotation-text")).to_contain_text(["speed 1.00 Gbit/s", "now"])
        assert shown_seconds(page)[1] > END + 6 * DAY
        expect(row(page, "Week's peak")).to_contain_text(re.compile(r"[67]\d\d Mbit/s"))
        expect(card(page, "Growth in").locator(".annotation-text")).to_have_text(
            ["full at 800 Mbit/s", f"{full.day} {full:%b %Y}"]
        )
        page.goto(f"{HOME}#/target?name=responder")
        expect(page.locator("#timeline .annotation-text")).to_contain_text(["95th percentile"])


def test_incidents_are_told_in_local_time_and_lead_to_their_charts(browser):
    began = datetime.fromtimestamp(OUTAGE, ZoneInfo("Asia/Kathmandu"))
    with view(browser, "incidents", timezone_id="Asia/Kathmandu") as page:
        expect(page.locator("li.open").filter(has_text="dead")).to_contain_text("so far")
        page.get_by_label("Search").fill("dsl")
        expect(page.get_by_role("listitem")).to_contain_text([f"{began:%a} {began.day} {began:%b, %H:%M}"])
        page.get_by_role("link", name="dsl").click()
        expect(page.locator("#timeline .annotation-text")).to_contain_text(["down"])
        assert shown_seconds(page) == pytest.approx((OUTAGE - 300, OUTAGE + 900), abs=120)


def test_health_tells_of_the_daemon(browser, daemon):
    with view(browser, "health") as page:
        expect(page.locator("main .badge").first).to_have_text("running")
        expect(row(page, "Store").last).to_contain_text(str(daemon.state))
        expect(row(page, "Not stored")).to_have_text(re.compile("0$"))
        expect(page.locator(".tiles")).to_contain_text(re.compile(r"Memory[\d.]+ MB"))


def test_every_view_fits_a_phone(browser):
    with view(browser, width=390, is_mobile=True, has_touch=True, color_scheme="dark") as page:
        for address in (
            "?group=site",
            "incidents",
            "capacity",
            "health",
            "target?name=dsl",
            "target?name=wan&with=web",
        ):
            page.goto(f"{HOME}#/{address}")
            settle(page)
            assert page.evaluate("document.documentElement.scrollWidth") == 390, address


def test_the_theme_follows_the_system_until_one_is_chosen(browser):
    with view(browser, "target?name=dsl", color_scheme="dark") as page:
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")
        dark = plotted(page, "plot.layout.font.color")
        page.get_by_label("Theme").select_option("Light")
        wait_for(lambda: plotted(page, "plot.layout.font.color") != dark, 30)
        page.reload()
        expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_a_slow_answer_never_overwrites_a_newer_one(browser):
    with view(browser) as page:
        held = []
        page.route("**/api/overview?pattern=dead", lambda route: held.append(route))
        with page.expect_request("**/api/overview?pattern=dead"):
            page.get_by_label("Search").fill("dead")
        page.get_by_label("Search").fill("web")
        expect(names(page)).to_have_text(["web"])
        held[0].continue_()
        page.wait_for_timeout(500)
        assert names(page).all_text_contents() == ["web"]


def test_a_hidden_tab_asks_nothing(browser):
    hide = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with browser.page() as page:
        page.clock.install()
        page.goto(f"{HOME}#/health")
        settle(page)
        page.evaluate(hide, True)
        asked = requests_of(page)
        page.clock.run_for("10:00")
        page.wait_for_timeout(300)
        assert not asked
        with page.expect_request("**/api/health"):
            page.evaluate(hide, False)


def test_an_unknown_target_is_named_and_can_be_removed(browser):
    with view(browser, "target?name=web&with=absent", allowed=["404"]) as page:
        expect(page.get_by_role("status")).to_contain_text("“absent”: there is no such target")
        page.get_by_role("link", name="Remove absent").click()
        expect(page.get_by_role("status")).to_be_empty()


def test_hourly_polls_have_an_approximate_percentile_wherever_the_range_is_cut(browser, daemon):
    since, until = (datetime.fromtimestamp(END // HOUR * HOUR - days * DAY - 900, UTC) for days in (8, 1))
    asked = f"since={since:%FT%TZ}&until={until:%FT%TZ}"
    (link,) = ask(f"figures?target=wan&{asked}")["interfaces"]
    assert (link["p95"], link["approximate"]["p95"]) == (None, pytest.approx(630e6, rel=0.04))
    assert re.search(r"≈ 6\d\d Mbit/s", daemon.output("report", "wan", "--since", since.isoformat()))
    with view(browser, f"target?name=wan&{asked}") as page:
        expect(row(page, "95th percentile")).to_contain_text(re.compile(r"≈ 6\d\d Mbit/s"))
        expect(page.locator("#timeline")).to_contain_text("95th percentile ≈")


def test_rows_that_are_equally_well_stay_where_they_are(browser):
    def reverse(route):
        answer = ask("overview?pattern=idle-10")
        answer["series"] = {name: column[::-1] for name, column in answer["series"].items()}
        answer["series"] |= {"state": ["ok"] * len(before), "loss": [0] * len(before)}
        route.fulfill(json=answer)

    with view(browser, "?q=idle-10") as page:
        before = names(page).all_text_contents()
        page.route("**/api/overview*", reverse)
        expect(page.locator(".chips")).to_have_text(f"{len(before)} ok")
        assert names(page).all_text_contents() == before
