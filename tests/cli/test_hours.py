"""Forecasts of hours and days as a user asks for them, from imported history."""

import json
import re
import time
from datetime import datetime
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.rig.daemon import Daemon
from tests.rig.netns import Namespace
from tests.rig.processes import free_port

ZONE = "Asia/Tokyo"
EVENING = {19, 20, 21, 22}


def local_hour(entry, key="time"):
    return datetime.fromisoformat(entry[key]).astimezone(ZoneInfo(ZONE)).hour


def replies(rng, evening):
    return 20 + rng.gamma(2, 0.5, len(evening)) + evening * rng.gamma(2, 15, len(evening))


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    tool, rng = Daemon(tmp_path_factory.mktemp("hours")), np.random.default_rng(0)
    tool.configure(timezone=ZONE)

    def bring(target, days, step, values, *flags, column="rtt_ms", keep=range(24)):
        stamps = np.arange(int(time.time()) - round(days * 86400), int(time.time()) - step, step) // step * step
        stamps = stamps[np.isin((stamps // 3600 + 9) % 24, keep)]
        found = values(np.isin((stamps // 3600 + 9) % 24, list(EVENING)))
        rows = (f"{stamp},{'' if np.isnan(value) else value}\n" for stamp, value in zip(stamps, found, strict=True))
        (path := tool.folder / f"{target}.csv").write_text(f"time,{column}\n" + "".join(rows))
        tool.output("import", path, "--target", target, *flags)

    def congested(evening):
        return np.where(rng.random(len(evening)) < 0.1 * evening, np.nan, replies(rng, evening))

    bring("cable", 7, 120, congested)
    bring("fibre", 10, 120, lambda evening: replies(rng, 0 * evening))
    bring("day", 12, 120, lambda evening: replies(rng, evening), keep=range(8, 18))
    bring("moved", 10, 120, lambda evening: replies(rng, 0 * evening) + 60 * (np.arange(len(evening))[::-1] < 240))
    bring("new", 0.3, 120, lambda evening: replies(rng, 0 * evening))
    flags = "--kind", "traffic", "--direction", "in", "--unit", "Mbit/s", "--speed", "100Mbit/s"
    bring("wan", 40, 3600, lambda busy: (20 + 40 * busy) * rng.lognormal(0, 0.1, len(busy)), *flags, column="rate")
    return tool


def test_a_week_of_evening_congestion_is_named_in_local_time(tool):
    day = tool.json("predict", "cable", "--day-ahead")
    assert (day["pattern"], len(day["forecasts"])) == ("daily", 24)
    for hour in day["forecasts"]:
        assert hour["lower"] <= hour["forecast"] <= min(hour["upper"], hour["p95"])
        slow = hour["forecast"] > 35, hour["p95"] > 55, hour["loss"] > 0.04
        assert slow == (local_hour(hour) in EVENING,) * 3
    assert {local_hour(worst, "start") for worst in day["worst"]} <= EVENING
    assert day["usual"]["median"] == pytest.approx(21, rel=0.03)
    text = tool.output("predict", "cable", "--day-ahead")
    assert all(words in text for words in ("slow in the evening", "-23:00", "times the usual", "JST"))
    assert text.count("  *\n") == 4


@pytest.mark.parametrize(
    ("host", "pattern", "words"), [("fibre", "none", "no daily pattern"), ("new", "unknown", "too little history")]
)
def test_no_pattern_is_told_from_too_little_history(tool, host, pattern, words):
    day, text = tool.json("predict", host, "--day-ahead"), tool.output("predict", host, "--day-ahead")
    assert (day["pattern"], day["worst"], words in text, "Worst hours" in text) == (pattern, [], True, False)
    assert ("not known yet" in text) == (day["error"]["coverage"] is None) == (host == "new")


def test_hours_that_were_never_measured_are_marked_as_guesses(tool):
    hours, text = tool.json("predict", "day", "--day-ahead")["forecasts"], tool.output("predict", "day", "--day-ahead")
    assert {local_hour(hour) for hour in hours if hour["measured"]} == set(range(8, 18))
    assert (text.count("? never measured"), "Not measured" in text, "no hour should" in text) == (14, True, False)


def test_a_recent_step_is_set_against_the_usual(tool):
    said = re.search(r"Now +median (\S+) ms \((\S+) times the usual\)", tool.output("predict", "moved", "--day-ahead"))
    # The newest hour may have a single reply.
    assert [float(figure) for figure in said.groups()] == pytest.approx([81, 81 / 21], rel=0.05)


def test_a_long_horizon_ends_with_the_hour_that_it_falls_in(tool):
    asked, answer = time.time(), tool.json("predict", "cable", "--horizon", "8h")
    last = datetime.fromisoformat(answer["forecasts"][-1]["time"]).timestamp()
    assert asked + 7 * 3600 < last <= time.time() + 8 * 3600
    assert 0 < answer["error"]["scored"] <= 7, "only that hour of each earlier day is scored"
    assert "forecast 8h ahead" in tool.output("predict", "cable", "--horizon", "8h", "--quantile", "0.99")
    assert len(tool.json("traffic", "wan", "--horizon", "2d")["directions"]["in"]["forecasts"]) == 49


def test_quantiles_and_chances_are_of_single_replies_at_that_time_of_day(tool):
    hours = tool.json("predict", "cable", "--day-ahead", "--quantile", "0.95", "--above", "50ms")["forecasts"]
    for hour in hours:
        truth = replies(np.random.default_rng(1), np.full(20_000, local_hour(hour) in EVENING))
        assert 0.003 < (truth > hour["quantile"]).mean() < 0.12
        assert hour["chance_above"] == pytest.approx((truth > 50).mean(), abs=0.15)


@pytest.mark.parametrize(("days", "rows"), [(1, 0), (7, 8), (30, 5)])
def test_the_peak_is_its_own_forecast_and_the_screen_stays_short(tool, days, rows):
    link = tool.json("traffic", "wan", "--days", days)["directions"]["in"]
    assert len(link["forecasts"]) == 24 * days
    assert link["peak"]["forecast"] > max(hour["forecast"] for hour in link["forecasts"])
    assert link["peak"]["utilisation"] == pytest.approx(link["peak"]["forecast"] / 1e8)
    assert local_hour(link["peak"]) in EVENING
    text = tool.output("traffic", "wan", "--days", days)
    assert text.count("Mbit/s - ") == pytest.approx(rows, abs=1)
    assert "of 100 Mbit/s" in text
    assert ("not known yet" in text) == (not link["peak_error"]["scored"]) == (days == 30)


def test_a_full_link_is_not_forecast_beyond_its_speed_and_growth_is_named(tool):
    hours = np.arange(-26 * 168, -1)
    rates = np.minimum(100, (55 + 15 * np.sin(hours * np.pi / 12)) * 4 ** (hours / len(hours)) * 1.3)
    rows = (f"{(int(time.time()) // 3600 + hour) * 3600},{rate}\n" for hour, rate in zip(hours, rates, strict=True))
    (path := tool.folder / "tight.csv").write_text("time,rate\n" + "".join(rows))
    flags = "--kind", "traffic", "--direction", "in", "--unit", "Mbit/s", "--speed", "92Mbit/s"
    tool.output("import", path, "--target", "tight", *flags)
    link = tool.json("traffic", "tight", "--days", "30")["directions"]["in"]
    assert max(hour["upper"] for hour in link["forecasts"]) <= link["peak"]["upper"] == 92e6
    assert link["growth_per_year"] > 1
    assert "Growth" in tool.output("traffic", "tight", "--days", "30")


def test_past_peaks_are_scored_against_the_highest_hour_of_their_whole_period(tool):
    """One hour a week, three days from now, is five times the rest."""
    hours = np.arange(-10 * 168, -1)
    rates = np.where(hours % 168 == 72, 500, 100) * np.random.default_rng(0).lognormal(0, 0.02, len(hours))
    rows = (f"{(int(time.time()) // 3600 + hour) * 3600},{rate}\n" for hour, rate in zip(hours, rates, strict=True))
    (path := tool.folder / "backup.csv").write_text("time,rate\n" + "".join(rows))
    tool.output("import", path, "--target", "backup", "--kind", "traffic", "--direction", "in", "--unit", "bit/s")
    link = tool.json("traffic", "backup", "--days", "7")["directions"]["in"]
    assert link["peak"]["forecast"] == pytest.approx(500, rel=0.2)
    assert (link["peak_error"]["scored"], link["peak_error"]["naive_mae"] < 40) == (4, True)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("traffic", "wan", "--days", "31"), 2, "from 1 to 30"),
        (("traffic", "wan", "--days", "7", "--day-ahead"), 2, "only one"),
        (("predict", "cable", "--horizon", "31d"), 2, "at most 30 days"),
        (("predict", "cable", "--day-ahead", "--horizon", "1m"), 2, "not both"),
        (("predict", "cabel", "--horizon", "8h"), 1, "did you mean cable"),
    ],
)
def test_refusals_name_their_cause(tool, arguments, status, words):
    refused = tool.command(*arguments)
    assert (refused.returncode, words in refused.stderr) == (status, True)


def test_http_gives_the_same_answers(tool):
    def get(query):
        try:
            with build_opener(ProxyHandler({})).open(f"http://{listen}/forecast?target=cable&{query}") as answer:
                return json.load(answer)
        except HTTPError as error:
            with error:
                return error.code

    with Namespace(), tool:
        listen = f"127.0.0.1:{free_port()}"
        hosts = [{"name": "cable", "address": "127.0.0.2"}]
        tool.configure(timezone=ZONE, ping={"hosts": hosts}, http={"listen": listen})
        tool.start()
        day, eight = get("day_ahead=1"), get("horizon=8h&quantile=0.99")
        assert (day["pattern"], day["timezone"], len(day["forecasts"])) == ("daily", ZONE, 24)
        assert day.keys() == tool.json("predict", "cable", "--day-ahead").keys()
        assert (len(eight["forecasts"]), eight["tail"]["of"]) == (9, "replies")
        assert len(get("days=2")["forecasts"]) == 48
        assert len(get("days=7")["worst"]) >= 7
        assert {get(query) for query in ("days=0", "days=x", "day_ahead=0", "days=2&horizon=1m", "horizon=40d")} == {
            400
        }
        assert tool.stop() == 0
