import json
import re
from datetime import UTC
from html import unescape
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from delaycast import periods
from delaycast.incidents.incident import Incident, Member
from delaycast.query.report import cells
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import DELAY, TRAFFIC, Series
from delaycast.store import catalog, coarse, incidents
from delaycast.store.database import Database
from delaycast.web import report as html_report
from tests.rig.browser import Browser
from tests.rig.daemon import Daemon
from tests.store.frozen import thaw
from tests.store.samples import START, bring, enforce, made

FIRST = START - 400 * DAY
"""Thursday 11 December 2025."""
WEEK = ("--since", "2025-12-11T00:00Z", "--until", "2025-12-18T00:00Z")
ODD = "</script><img src=x onerror=alert(1)><b>{{7*7}} and a name that is long"


@pytest.fixture
def daemon(tmp_path):
    return Daemon(tmp_path)


@pytest.fixture
def store(daemon):
    """A week at a probe a minute. isp is slow each evening, and down from 02:00 to 02:30 UTC on the Saturday."""
    minutes = np.arange(7 * 1440)
    isp = np.where(minutes % 1440 // 60 // 2 == 10, 80.0, 20.0)
    isp[2 * 1440 + 120 : 2 * 1440 + 150] = np.nan
    values = {"isp": isp, "lan": np.ones(1440), ODD: np.where(minutes % 10, 30.0, np.nan), "gone": []}
    wanted = [Series(DELAY, name, "", 60, {}, {}) for name in values]
    wanted += [Series(TRAFFIC, "eth0", way, 60, {}, {"speed_bps": 1e8}) for way in ("in", "out")]
    daemon.state.mkdir(exist_ok=True)
    with Database(daemon.state, write=True) as db:
        series = catalog.register(db, wanted)
        for one, own in zip(series, [*values.values(), minutes * 0 + 8e6, minutes * 0 + 8e5], strict=True):
            if len(own):
                bring(db, one, made([one], (FIRST - START) // SECOND + minutes[: len(own)] * 60, own))
        times = FIRST + 50 * HOUR, FIRST + 50 * HOUR + HOUR // 2
        incidents.save(
            db, [Incident("a", "down", *times, f"isp is down. {ODD}", (Member(series[0], "down", *times),))], 0
        )
    daemon.configure(timezone="Europe/Berlin")
    return daemon


def words(text):
    return " ".join(text.split())


def test_json_has_hosts_worst_first_and_interfaces_apart(store):
    found = json.loads(store.output("report", *WEEK, "--json"))
    assert [one["target"] for one in found["targets"]] == [ODD, "isp", "lan", "gone"]
    odd, isp, lan, gone = found["targets"]
    expected = {"sent": 10080, "lost": 30, "outages": 1, "p50": 20, "p95": 80, "p99": 80, "max": 80, "unmeasured": 0}
    assert {key: isp[key] for key in expected} == pytest.approx(expected, rel=0.005)
    assert (isp["availability"], lan["unmeasured"]) == pytest.approx((1 - 30 / 10080, 6 / 7))
    assert (odd["availability"], odd["loss"], gone["sent"], gone["availability"]) == (1, 0.1, 0, None)
    inward = found["interfaces"][0]
    assert [inward[key] for key in ("direction", "volume_bytes", "p95", "peak")] == ["in", 6.048e11, 8e6, 8e6]


def test_the_text_fits_80_columns_and_takes_and_shows_local_time(store):
    text = store.output("report", *WEEK)
    assert max(map(len, text.splitlines())) <= 80
    assert "Sat 13 Dec 2025 03:00 isp: down 30 min, 50.0% lost" in words(text)
    assert "Not measured in this period: gone." in text
    night = words(store.output("report", "isp", "--since", "2025-12-12T22:30", "--until", "2025-12-13T03:15"))
    assert night.startswith(
        "Fri 12 Dec 2025 22:30 to Sat 13 Dec 2025 03:15 (Europe/Berlin) isp had one outage of 15 min."
    )
    assert "available for 94.736% of the measured time, and lost 15 of 285 probes" in night
    empty = words(store.output("report", "isp", "--since", "2020-01-01", "--until", "2020-01-02"))
    assert "Nothing was measured in this period. isp has history from Thu 11 Dec 2025 01:00" in empty
    assert "On most days it was slower from 21:00 to 23:00" in words(store.output("report", "isp", *WEEK))


def test_html_replaces_only_a_report(store, tmp_path):
    (log := tmp_path / "ping.log").write_text("64 bytes")
    (link := tmp_path / "link.html").symlink_to(store.state / "delaycast.db")
    for path in (log, link, store.state / "delaycast.db"):
        before, done = path.read_bytes(), store.command("report", "gone", "--html", path)
        assert (done.returncode, path.read_bytes()) == (2, before)
    (earlier := tmp_path / "earlier").write_text(store.output("report", "gone", "--html", "-"))
    store.output("report", "lan", "--html", earlier)
    assert "Network report: lan" in earlier.read_text()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["ips"], "there is no ips"),
        (["--since", "2999-01-01"], "not in the past"),
        (["--since", "1h", "--until", "2h"], "not after"),
        (["--since", "soon"], "not a duration"),
        (["--html", "."], "cannot write"),
    ],
)
def test_bad_input_is_explained(store, arguments, complaint):
    done = store.command("report", *arguments)
    assert (done.returncode > 0, complaint in done.stderr, "Traceback" in done.stderr) == (True, True, False)


def test_what_format_1_did_not_keep_comes_from_its_samples_or_is_said_to_be_unknown(daemon):
    thaw("format-1", daemon.state)
    hosts, rows = json.loads(daemon.output("report", "--since", "1971-01-01", "--json"))["targets"], daemon.export()
    assert sum(one["sent"] for one in hosts) == len(rows)
    for host in hosts:
        own = [row for row in rows if row["target"] == host["target"]]
        outages = re.findall("1{5,}", "".join(row["lost"] for row in own))
        assert (host["unknown_seconds"], host["outages"]) == (0, len(outages))
        if replies := [float(row["actual"]) for row in own if row["actual"]]:
            assert host["p95"] == pytest.approx(np.quantile(replies, 0.95, method="inverted_cdf"), rel=0.01)
    with Database(daemon.state, write=True) as db:
        enforce(db, 30 * 86400)
    assert "only counts, means and extremes were kept" in words(daemon.output("report", "--since", "1971-01-01"))


def test_averages_and_gaps_are_not_passed_off_as_what_was_seen(tmp_path):
    with Database(tmp_path, write=True) as db:
        (series,) = catalog.register(db, [Series(DELAY, "isp", "", 60, {}, {})])
        minutes = np.r_[0:20, 80:100]
        values = np.where((minutes >= 10) & (minutes < 90), np.nan, 20)
        bring(db, series, made([series], (FIRST - START) // SECOND + minutes * 60, values))
        means = periods.of_means(FIRST - np.array([2, 1]) * HOUR, 3600, np.array([np.nan, 20]))
        means["loss"] = 1, 0
        coarse.add(db, series.id, means)
        start = FIRST + 600 * SECOND
        for end, told in ((FIRST + 5400 * SECOND, "1 h 20 min, though 1 h of that time was not"), (None, "not known")):
            incidents.save(db, [Incident("a", "down", start, end, "", (Member(series, "down", start, end),))], 0)
            page = words(unescape(html_report.html(db, [series], FIRST - DAY, FIRST + DAY, UTC)))
            assert told in page
    assert "known for only 40 min of the 2 h 40 min for which isp was measured" in page
    assert "<dd>50.000%*</dd>" in page
    assert "<dd>50.0%*</dd>" in page
    assert "averages for another 2 h show 20.0 ms, 50.0% lost, 1 h without any reply" in page
    assert "22:00 to 23:00</td><td>100% lost" in page


def test_an_hour_that_the_clock_repeats_names_its_zone():
    start, berlin = 1_792_888_200 * SECOND, ZoneInfo("Europe/Berlin")
    assert cells.span(start, start + 2700 * SECOND, berlin) == "Sun 25 Oct 2026 02:30 CEST to 02:15 CET"
    assert cells.moment(start + HOUR, berlin) == "Sun 25 Oct 2026 02:30 CET"


def test_the_html_file_draws_with_no_network_reads_with_no_scripts_and_keeps_names_as_text(store, tmp_path):
    store.output("report", *WEEK, "--html", file := tmp_path / "report.html")
    with Browser() as browser:
        with browser.page(offline=True) as page:
            requests = []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(file.as_uri())
            page.wait_for_function("() => document.querySelectorAll('.plot .svg-container').length === 9")
            assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [file.as_uri()]
            assert page.locator(".target h2").all_inner_texts() == [ODD, "isp", "lan", "eth0"]
            assert page.locator("main img").count() == 0
            page.emulate_media(media="print")
            assert page.locator(".plot").first.bounding_box()["height"] > 200
        with browser.page(file.as_uri(), java_script_enabled=False) as page:
            text = words(page.inner_text("main"))
    assert "1 of 3 hosts had an outage. isp had one outage of 30 min" in text
    assert "On most days it was slower from 21:00 to 23:00" in text
    assert "Europe/Berlin (CET is UTC+01:00)" in text
    assert f"Sat 13 Dec 2025 03:00:00 03:30:00 30 min down isp is down. {ODD}" in text


def test_of_many_hosts_the_worst_get_charts_and_all_get_a_row(tmp_path):
    with Database(tmp_path, write=True) as db:
        series = catalog.register(db, [Series(DELAY, f"host-{n}", "", 1, {}, {}) for n in range(20)])
        for lost, one in enumerate(series):
            bring(db, one, made([one], (FIRST - START) // SECOND + np.arange(60), [np.nan] * lost + [1] * (60 - lost)))
        page = unescape(html_report.html(db, series, FIRST, FIRST + DAY, UTC))
    assert re.findall(r"<h2>host-(\d+)", page) == ["19", "18", "17", "16", "15", "14"]
    assert page.count('<td class="name">host-') == 20
    assert re.search(r"00:00:00 to 00:0[01]:\d\d, outside which nothing was measured", page)
