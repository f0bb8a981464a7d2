"""History from a real Prometheus, which allows so few samples a query that every read takes many pages."""

import numpy as np
import pytest

from delaycast.errors import DelaycastError, UsageError
from delaycast.readers import reading
from delaycast.readers.stores.prometheus_api import Api
from tests.databases.helpers import DAY, START, iso, load, seconds
from tests.rig.prometheus import Prometheus

# Sixteen days of minutes with a gap of two hours, and then, two years later, one day more.
MINUTES = np.r_[0:3000, 3120 : 16 * 1440, 730 * 1440 : 731 * 1440]
TIMES = START + 60 * MINUTES
RTT = np.random.default_rng(1).uniform(0.010, 0.030, len(TIMES)).round(6)
LOST = MINUTES % 97 == 5
FEW = TIMES[:600]
ODD = 'a"b\\c} $1 #é'


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    web, odd = '{instance="web",job="ping"}', ODD.replace("\\", "\\\\").replace('"', '\\"')
    own, answered = '{probe="p",target="web"}', ~LOST[:600]
    series = {
        f"probe_duration_seconds{web}": (TIMES, np.where(LOST, 5, RTT)),
        f"probe_success{web}": (TIMES, 1 - LOST),
        f'probe_duration_seconds{{instance="{odd}",job="ping"}}': (FEW, np.full(600, 0.25)),
        'probe_duration_seconds{instance="web",job="ping",via="lte"}': (FEW, np.full(600, 0.5)),
        'probe_icmp_duration_seconds{instance="web",job="ping",phase="rtt"}': (FEW, RTT[:600] * answered),
        'probe_icmp_duration_seconds{instance="web",job="ping",phase="setup"}': (FEW, np.full(600, 1e-4)),
        f"rtt_seconds{web}": (TIMES, RTT),
        'ifHCInOctets{ifName="ge1",instance="core"}': (TIMES, (TIMES - START) * 1000),
        'ifHCInOctets{ifName="ge2",instance="core"}': (FEW, (FEW - START) * 5000),
        'ifHCOutOctets{ifName="ge2",instance="core"}': (FEW, (FEW - START) * 7000),
        'node_network_transmit_bytes_total{device="eth0",pod="a"}': (FEW[:300], (FEW[:300] - START) * 250),
        'node_network_transmit_bytes_total{device="eth0",pod="b"}': (FEW[300:], (FEW[300:] - FEW[300]) * 250),
        f"delaycast_delay_seconds{own}": (FEW[:4], [0.01, 0.01, 0.02, 0.02]),
        f"delaycast_delay_up{own}": (FEW[:6], [1] * 6),
        f"delaycast_delay_sample_timestamp_seconds{own}": (FEW[:7], FEW[[0, 0, 2, 2, 4, 4, 4]]),
    }
    with Prometheus(tmp_path_factory.mktemp("prometheus"), "--query.max-samples=4000").backfill(series) as server:
        yield server.url


def test_a_selector_gives_each_stored_sample_once_with_its_losses_and_leaps_over_empty_years(url, monkeypatch):
    asked, get = [], Api._get
    monkeypatch.setattr(Api, "_get", lambda *given: asked.append(given[1]) or get(*given))
    series = load(url, 'probe_duration_seconds{via=""}', host="web")
    assert (series.kind, series.interval, series.coarse, series.notes) == ("delay", 60, False, [])
    assert seconds(series) == TIMES.tolist()
    np.testing.assert_allclose(series.values, np.where(LOST, np.nan, RTT * 1000))
    assert 10 < asked.count("/api/v1/query") < 50
    assert len(asked) < 200


def test_since_is_included_and_until_is_not(url):
    series = load(url, "rtt_seconds", since=iso(TIMES[10]), until=iso(TIMES[9000]))
    assert seconds(series) == TIMES[10:9000].tolist()


def test_a_scaled_selector_keeps_its_unit_and_its_losses(url):
    series = load(url, '1000 * probe_duration_seconds{instance="web",via=""}  # in ms')
    np.testing.assert_allclose(series.values, np.where(LOST, np.nan, RTT * 1000))


def test_an_expression_without_a_window_repeats_nothing_into_a_gap(url):
    series = load(url, "max by (instance) (rtt_seconds)")
    assert (seconds(series), series.coarse) == (TIMES.tolist(), False)
    np.testing.assert_allclose(series.values, RTT * 1000)


def test_a_time_out_is_no_reply_in_an_expression_either(url):
    for query in (
        'avg by (instance) (probe_duration_seconds{via=""})',
        'max(probe_icmp_duration_seconds{phase="rtt"})',
    ):
        series = load(url, query, host="web" if "by" in query else None, until=iso(FEW[-1] + 1))
        np.testing.assert_allclose(series.values, np.where(LOST, np.nan, RTT * 1000)[:600])
    assert "failed probes" in load(url, "avg_over_time(probe_duration_seconds[1h])", host="web").notes[0]


@pytest.mark.parametrize(
    "query",
    [
        "ifHCInOctets",
        "ifHCInOctets * 8",
        "rate(ifHCInOctets[5m])",
        "rate(ifHCInOctets[5m])*8",
        "sum by (ifName) (irate(ifHCInOctets[5m])) * 8 / 1e6",
        "increase(ifHCInOctets[1h])",
        "max_over_time(ifHCInOctets[1h])",
        'label_replace(rate(ifHCInOctets[5m]), "port", "$1", "ifName", "(.*)")',
    ],
)
def test_traffic_needs_no_flags_however_it_is_asked_for(url, query):
    series = load(url, query, host="ge1")
    assert (series.kind, series.direction, series.unit_known) == ("traffic", "in", True)
    assert np.nanmedian(series.values) == pytest.approx(8000)
    assert series.coarse == ("1h" in query)
    steps = np.diff(seconds(series))
    assert steps.min() == series.interval
    assert (steps != series.interval).sum() <= 2
    assert seconds(series)[0] <= START + series.interval <= TIMES[-1] - series.interval <= seconds(series)[-1]


def test_a_rate_is_not_taken_from_a_window_that_the_history_half_fills(url):
    series = load(url, "rate(ifHCInOctets[4h])", host="ge2", until=iso(START + DAY))
    np.testing.assert_allclose(series.values, [40_000] * 2)


def test_daily_means_are_coarse_and_stamped_with_the_start_of_their_day(url):
    series = load(url, "avg_over_time(rtt_seconds[1d])")
    assert (series.coarse, series.interval) == (True, DAY)
    assert seconds(series) == [START + day * DAY for day in (*range(16), 730)]
    assert series.values[0] == pytest.approx(RTT[:1441].mean() * 1000)


def test_several_series_are_listed_and_each_can_be_chosen(url):
    for query in ("probe_duration_seconds", "avg_over_time(probe_duration_seconds[10m])"):
        with pytest.raises(UsageError, match=r"--host.*'web lte'"):
            load(url, query, until=iso(FEW[-1]))
        assert set(load(url, query, host=ODD).values) == {250}
        assert set(load(url, query, host="lte").values) == {500}
        assert np.nanmin(load(url, query, host="web", until=iso(FEW[-1])).values) < 30


def test_direction_chooses_between_metrics(url):
    series = load(url, '{__name__=~"ifHC.*Octets"}', host="ge2", direction="out")
    assert (series.direction, set(series.values)) == ("out", {56_000})


def test_a_label_that_changed_can_be_read_as_one_series(url):
    series = load(url, "node_network_transmit_bytes_total", one_series=True)
    assert (series.direction, len(series.values), np.nanmax(series.values)) == ("out", 599, 2000)


def test_the_round_trip_is_taken_from_a_pings_phases(url):
    series = load(url, "probe_icmp_duration_seconds", until=iso(FEW[-1] + 1))
    np.testing.assert_allclose(series.values, np.where(LOST, np.nan, RTT * 1000)[:600])


def test_our_own_gauge_gives_each_probe_once_and_its_absence_is_a_loss(url):
    np.testing.assert_array_equal(load(url, "delaycast_delay_seconds").values, [10, 20, np.nan])


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("absent_metric", "gives no values"),
        ("rate(ifHCInOctets[1s]) > 0", "gives no values"),
        ("rtt_seconds{", "parse error"),
        ("nonsense(rtt_seconds)", "unknown function"),
        ("rtt_seconds offset 1d", "offset"),
        ("rtt_seconds[1h]", "--since"),
        ("rate(rtt_seconds[$__interval])", "not a duration"),
        ("1 + 1", "names no metric"),
        ("rate(ifHCInOctets[5m]) * 3", "--unit"),
        ("SELECT rtt_ms FROM delay", "does not answer as InfluxDB does"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(url, query, cause):
    with pytest.raises(DelaycastError, match=cause):
        load(url, query, until=iso(START + 3600))


@pytest.mark.parametrize("query", ["probe_icmp_duration_seconds", "rate(ifHCOutOctets[2m])"])
def test_too_much_is_refused_before_it_is_fetched(url, monkeypatch, query):
    monkeypatch.setattr(reading, "MAX_LINES", 100)
    monkeypatch.delattr(Api, "_paged")
    with pytest.raises(DelaycastError, match="the limit is 100"):
        load(url, query)
