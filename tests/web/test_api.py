"""The API of `delaycast web`, on imported history."""

import gzip
import re
import time

import numpy as np
import pytest

from delaycast.web import api, assets
from tests.rig.daemon import Daemon
from tests.rig.netns import Namespace
from tests.rig.tools import REPOSITORY
from tests.web.client import PAGE_PATHS, ask, get, web

ODD = '<b>"ö" & co</b>'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Namespace(), Daemon(tmp_path_factory.mktemp("site")) as site:
        rng, now = np.random.default_rng(0), int(time.time()) // 3600 * 3600
        times = np.arange(now - 140 * 86400, now, 300)
        delays = rng.gamma(20, size=len(times)).round(3)[-3000:].astype(str)
        delays[1000:1012] = ""
        rates = 3e8 * np.linspace(1, 2, len(times)) * (1.2 + np.sin(times * np.pi / 43200)) / 2.2
        for name, column, rows in (
            (ODD, "rtt_ms", zip(times[-3000:], delays, strict=True)),
            ("wan", "in_bps", zip(times, rates.round(), strict=True)),
        ):
            (path := site.folder / "history.csv").write_text(
                f"time,{column}\n" + "".join(f"{stamp},{value}\n" for stamp, value in rows)
            )
            site.output("import", path, "--target", name)
        site.configure(traffic={"speed": "1Gbit/s"})
        with web(site):
            yield site


def test_the_overview_lists_what_is_only_imported(site):
    found = ask("overview")
    assert (found["daemon"], found["series"]["target"]) == ("never", [ODD, "wan"])
    assert ask("health")["history_end"] >= ask("target?target=wan")["series"][0]["last"]
    assert found["series"]["state"] == ["imported"] * 2
    assert {len(column) for column in found["series"].values()} == {2}
    assert ask("overview?pattern=WA*")["series"]["direction"] == ["in"]
    assert ask("overview?label=site=none")["series"]["id"] == []
    assert [len(line["points"]["max"]) > 50 for line in ask("sparklines?ids=1,2,99")["sparklines"]] == [True] * 2
    (link,) = ask("target?target=wan")["series"]
    assert (link["speed"], link["unit"], link["first"] < link["last"]) == (1e9, "bit/s", True)


def test_it_says_what_the_commands_do(site):
    since, until = (time.strftime("%Y-%m-%dT00:00Z", time.gmtime(time.time() - days * 86400)) for days in (20, 1))
    span = f"since={since}&until={until}"
    assert ask(f"figures?{span}") == site.json("report", "--since", since, "--until", until)
    assert ask(f"incidents?{span}")["incidents"] == site.json("incidents", "--since", "30d")["incidents"]
    (link,), growth = site.json("capacity")["targets"], ask("growth?target=wan&direction=in")
    weeks = growth.pop("weeks")
    assert ask("capacity")["targets"] == [link] == [growth]
    assert (len(weeks["time"]), link["state"]) == (link["history_weeks"], "filling")
    assert weeks["busiest_hour"] == sorted(weeks["busiest_hour"])
    week = ask("forecast?target=wan&direction=in&days=7")
    assert (len(week["forecasts"]), week["speed"]) == (168, 1e9)
    assert "no daemon" in ask("forecast?target=wan&direction=in")["reason"]
    assert ask("heatmap?target=wan&direction=in&timezone=Asia/Kolkata")["hours"][0] == "00:30"


def test_the_report_is_a_download(site):
    reply = get("/api/report?ids=1&since=20d")
    assert (reply.status, reply.headers.get_content_type()) == (200, "text/html")
    assert reply.headers.get_content_disposition() == "attachment"
    assert ODD not in reply.body.decode()


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        *((f"{path}?colour=red", 400, "'colour' is not a parameter") for path in api.PATHS),
        ("chart?target=wan&target=wan", 400, "twice"),
        ("chart", 400, "target=NAME"),
        ("chart?target=wan", 404, "direction=in or out"),
        ("chart?target=%ff%00", 404, "no such target"),
        ("chart?target=wan&direction=in&since=402d", 400, "at most 400 days"),
        ("chart?target=wan&direction=in&since=99999999999999999999y", 400, "at most 400 days"),
        ("chart?target=wan&direction=in&since=1h&until=2h", 400, "until 2h is not after since 1h"),
        ("chart?target=wan&direction=in&since=soon", 400, "not a duration"),
        ("chart?target=wan&direction=in&points=2001", 400, "10 to 2,000"),
        ("chart?target=wan&direction=in&points=%C2%B2", 400, "10 to 2,000"),
        ("sparklines?ids=" + "1," * 100 + "1", 400, "1 to 100"),
        ("heatmap?target=wan&direction=in&timezone=../../etc/passwd", 400, "not a time zone"),
        ("forecast?target=wan&direction=in&days=31", 400, "1 to 30"),
        ("report?pattern=nothing", 404, "nothing"),
        ("nothing", 404, "overview"),
    ],
)
def test_bad_requests_are_refused_with_their_cause(site, path, status, cause):
    reply = get(f"/api/{path}")
    assert (reply.status, cause in reply.json["error"]) == (status, True), reply.body


def test_the_manual_lists_every_path(site):
    listed = re.findall(r"`/api/(\w+)`", (REPOSITORY / "docs/api.md").read_text().partition("\n## ")[0])
    assert sorted(listed) == sorted(api.PATHS)


def test_plotly_comes_compressed_and_is_not_sent_twice(site):
    path = "/static/plotly.min.js"
    reply = get(path, Accept_Encoding="gzip")
    assert gzip.decompress(reply.body) == get(path).body == assets.plotly_path().read_bytes()
    assert get(path, Accept_Encoding="gzip", If_None_Match=reply.headers["ETag"]).status == 304
    assert gzip.decompress(get("/api/heatmap?target=wan&direction=in", Accept_Encoding="gzip").body)


@pytest.mark.parametrize("name", ["../app.py", "%2e%2e/app.py", "..%2fapp.py", "/etc/passwd", "%00", "x" * 5000])
def test_no_file_but_the_pages_is_served(site, name):
    assert get(f"/static/{name}").status == 404


def test_a_foreign_host_or_a_proxy_is_refused_and_nothing_can_be_changed(site):
    for path in PAGE_PATHS:
        for host in ("example.net", "localhost.example.net:9437", "127.0.0.1.example.net", "192.0.2.1", ""):
            assert get(path, Host=host).status == 403
        assert "http.password" in get(path, X_Forwarded_For="192.0.2.1").json["error"]
    for host in ("localhost", "LOCALHOST.:8000", "[::1]:9437", "127.0.0.1:9437"):
        reply = get("/api/health", Host=host)
        assert (reply.status, "default-src 'none'" in reply.headers["Content-Security-Policy"]) == (200, True)
    assert {get("/api/overview", method=method).status for method in ("POST", "DELETE", "OPTIONS")} == {501}
