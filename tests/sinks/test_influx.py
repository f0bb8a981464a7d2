import base64

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from delaycast.arrays import blank
from delaycast.config import Influx
from delaycast.config.values import check_name
from delaycast.records import EVENT, HOUR, SAMPLE
from delaycast.series import DELAY, TRAFFIC, Series
from delaycast.sinks.influx.client import Client
from delaycast.sinks.influx.lines import Formatter
from delaycast.sinks.interface import UndeliveredError
from delaycast.store.issued import ISSUED, Part
from deploy.dashboards.influxql import newest_hours
from tests.rig.daemon import influx_table
from tests.rig.proxy import Proxy

LINES = "".join(f"m,n={number} value={number} 1\n" for number in range(20)).encode()


@pytest.fixture
def proxy(influxd):
    with Proxy(influxd) as server:
        yield server


def lines(topic, series, records):
    records["series"] = series.id
    return Formatter("probe one", {series.id: series}).format(topic, records).encode()


def allowed(name):
    try:
        return bool(check_name(name))
    except ValueError:
        return False


names = st.text(" ,=\"\\'#%é日ab", min_size=1, max_size=8).filter(allowed)


def test_names_and_labels_stay_text(influxd):
    writer, stamps = Client(Influx(**influx_table(influxd)), "p"), iter(range(1, 10**6))

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(names, names, names)
    def check(target, key, value):
        series = Series(DELAY, target, "", 1, {f"k{key}": value}, {}, 1)
        sample, event = blank(1, SAMPLE), blank(1, EVENT)
        sample["time"] = event["time"] = stamp = next(stamps)
        assert writer.write(lines("delay", series, sample) + lines("event", series, event)) == 0
        (point,) = influxd.query(f"SELECT * FROM delay WHERE time = {stamp}000")
        assert (point["target"], point[f"k{key}"], point["probe"], point["lost"]) == (target, value, "probe one", 1)
        assert influxd.query(f"SELECT text FROM event WHERE time = {stamp}000")[0]["text"] == f"{target} is down"

    check()


def test_zero_huge_and_missing_numbers_are_all_accepted(influxd):
    samples = blank(4, SAMPLE)
    samples["time"], samples["actual"] = range(4), [0, 1.5, 4e11, 7]
    samples["predicted"]["forecast"] = [0, np.nan, 1e-9, np.inf]
    text = lines("traffic", Series(TRAFFIC, "eth0", "in", 1, {}, {"speed_bps": 8e11}, 1), samples)
    assert Client(Influx(**influx_table(influxd)), "p").write(text) == 0
    points = influxd.query("SELECT * FROM traffic")
    assert [point["rate_bps"] for point in points] == [0, 1.5, 4e11, 7]
    assert [point["forecast_bps"] for point in points] == [0, None, 1e-9, None]
    assert points[2]["utilisation"] == 0.5


def test_a_real_field_conflict_costs_only_its_own_lines(influxd):
    writer = Client(Influx(**influx_table(influxd)), "p")
    assert writer.write(b'other value="text" 1\n') == 0
    assert writer.write(b"other value=1 2\n" + LINES + b"other value=2 3\n") == 2
    assert "conflict" in writer.reason
    assert len(influxd.query("SELECT * FROM m")) == 20


def test_a_server_that_refuses_whole_batches_has_the_bad_lines_isolated(influxd, proxy):
    proxy.fault = lambda body: (400, b"no", {}) if b"n=3 " in body or b"n=17 " in body else None
    assert Client(Influx(url=proxy.url), "p").write(LINES) == 2
    assert {point["value"] for point in influxd.query("SELECT * FROM m")} == set(range(20)) - {3, 17}


def test_a_partial_write_is_counted_and_not_repeated(proxy):
    proxy.fault = lambda _: (422, b'{"message": "partial write: points beyond retention policy dropped=4"}', {})
    assert Client(Influx(url=proxy.url), "p").write(LINES) == 4
    assert len(proxy.seen) == 1


@pytest.mark.parametrize("status", [200, 201, 301, 400, 401, 403, 404, 405, 413, 429, 500, 502, 503])
def test_data_is_kept_when_the_answer_is_not_about_it_and_secrets_are_not_echoed(proxy, status):
    proxy.fault = lambda _: (status, f"<html>{proxy.seen[-1].authorization} hush-hush".encode(), {})
    with pytest.raises(UndeliveredError) as failure:
        Client(Influx(url=proxy.url, token="hush-hush"), "p").write(LINES)
    assert "hush-hush" not in str(failure.value)
    assert proxy.seen[0].authorization.split()[1] not in str(failure.value)


def test_an_unknown_retention_policy_keeps_the_data(influxd):
    with pytest.raises(UndeliveredError, match="retention policy"):
        Client(Influx(**influx_table(influxd), retention_policy="nope"), "p").write(LINES)


def test_a_token_goes_as_a_token_or_with_a_username_as_basic_auth(proxy):
    Client(Influx(url=proxy.url, token="t0k", database="a b"), "p").write(LINES)
    Client(Influx(url=f"{proxy.url}/", token="t0k", org="acme"), "p").write(LINES)
    Client(Influx(url=proxy.url, token="t0k", username="me"), "p").write(LINES)
    assert [seen[1:3] for seen in proxy.seen] == [
        ("/write?db=a+b", "Token t0k"),
        ("/api/v2/write?org=acme&bucket=delaycast", "Token t0k"),
        ("/write?db=delaycast", "Basic " + base64.b64encode(b"me:t0k").decode()),
    ]


@pytest.mark.parametrize(
    ("message", "rejected"),
    [
        ("partial write has occurred, errors encountered on line(s): line 2: bad, line 17: " + "bad " * 200, 2),
        ("partial write: dropped=4", 4),
        ("a column has another type", 1),
    ],
)
def test_a_partial_write_that_is_answered_as_a_success_is_counted_and_not_repeated(proxy, message, rejected):
    proxy.fault = lambda _: (201, f'{{"code": "invalid", "message": "{message}"}}'.encode(), {})
    writer = Client(Influx(url=proxy.url), "p")
    assert (writer.write(LINES), len(proxy.seen)) == (rejected, 1)
    assert message[:20] in writer.reason


def test_another_program_that_answers_created_costs_no_data(proxy):
    proxy.fault = lambda _: (201, b'{"message": "created"}', {})
    with pytest.raises(UndeliveredError, match="not as InfluxDB does"):
        Client(Influx(url=proxy.url), "p").write(LINES)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_named_and_not_followed(proxy, status):
    proxy.fault = lambda _: (status, b"", {"Location": f"{proxy.url}/moved/write?p=hush"})
    with pytest.raises(UndeliveredError, match=f"redirects to {proxy.url}/moved/write,"):
        Client(Influx(url=proxy.url, token="t0k"), "p").write(LINES)
    assert len(proxy.seen) == 1


@pytest.mark.parametrize(
    ("metric", "part", "measurement", "field"),
    [
        (TRAFFIC, Part.HOUR_OF_DAY, "day_ahead", "forecast_bps"),
        (TRAFFIC, Part.HOUR_OF_WEEK, "week_ahead", "forecast_bps"),
        (DELAY, Part.HOUR_OF_DAY, "delay_day_ahead", "forecast_ms"),
    ],
)
def test_an_hours_newest_forecast_is_found_whichever_write_of_a_point_wins(influxd, metric, part, measurement, field):
    series, issues = Series(metric, "one", "in" * bool(metric.directions), 1, {}, {}, 1), []
    for issued in range(1, 13):
        ahead = blank(24, ISSUED)
        ahead["time"], ahead["horizon"] = (issued + np.arange(24)) * HOUR, np.arange(1, 25) * 3600
        ahead["forecast"], ahead["part"] = issued, part
        issues.append(lines("day_ahead", series, ahead))
    # Backwards, so that the oldest write of each point wins, as it may on InfluxDB 3.
    for issue in reversed(issues):
        assert Client(Influx(**influx_table(influxd)), "p").write(issue) == 0
    source = newest_hours(measurement, "target = 'one'", field).replace("$timeFilter", "time >= 12h AND time < 36h")
    assert [row[field] for row in influxd.query(f"SELECT {field} FROM {source}")] == [12] * 24
    assert influxd.query(f"SELECT count(horizon_hours) FROM {measurement}")[0]["count"] == 12 * 24
