import json
import re
from datetime import UTC
from html import unescape

import numpy as np
import pytest

from delaycast.incidents.incident import Incident, Member
from delaycast.records import DAY, HOUR, SECOND
from delaycast.series import DELAY, TRAFFIC, Series
from delaycast.store import catalog, incidents
from delaycast.store.database import Database
from delaycast.web import report as html_report
from tests.rig.browser import Browser
from tests.rig.daemon import Daemon
from tests.store.frozen import thaw
from tests.store.samples import START, bring, made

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
    assert "Nothing was measured" in store.output("report", "--since", "2020-01-01", "--until", "2020-01-02")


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


def test_what_format_1_did_not_keep_is_unknown_and_said_to_be(daemon):
    thaw("format-1", daemon.state)
    hosts = json.loads(daemon.output("report", "--since", "1971-01-01", "--json"))["targets"]
    assert sum(one["sent"] for one in hosts) == len(daemon.export())
    assert any(one["unknown_seconds"] for one in hosts)
    assert "only counts, means and extremes were kept" in words(daemon.output("report", "--since", "1971-01-01"))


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
    assert f"Sat 13 Dec 2025 03:00:00 30 min down isp is down. {ODD}" in text


def test_of_many_hosts_the_worst_get_charts_and_all_get_a_row(tmp_path):
    with Database(tmp_path, write=True) as db:
        series = catalog.register(db, [Series(DELAY, f"host-{n}", "", 1, {}, {}) for n in range(20)])
        for lost, one in enumerate(series):
            bring(db, one, made([one], (FIRST - START) // SECOND + np.arange(60), [np.nan] * lost + [1] * (60 - lost)))
        page = unescape(html_report.html(db, series, FIRST, FIRST + DAY, UTC))
    assert re.findall(r"<h2>host-(\d+)", page) == ["19", "18", "17", "16", "15", "14"]
    assert page.count('<td class="name">host-') == 20
    assert re.search(r"00:00:00 to 00:0[01]:\d\d, outside which nothing was measured", page)
