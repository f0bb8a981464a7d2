"""History from a real InfluxDB."""

import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.errors import DelaycastError, UsageError
from delaycast.readers import reading
from delaycast.readers.stores.influxql import Select
from tests.databases import helpers
from tests.databases.helpers import START, iso, seconds
from tests.rig.influxd import Influxd, InfluxError

# More than two chunks of minutes, with a gap of three hours.
TIMES = START + 60 * np.r_[0:3000, 3180:25_020]
RTT = np.random.default_rng(1).uniform(10, 30, len(TIMES)).round(3)
LOST = np.arange(len(TIMES)) % 97 == 5
ODD = 'it\'s "a\\b"; into /x/'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    odd, lines = ODD.replace(" ", "\\ "), []
    for time, rtt, lost in zip(TIMES, RTT, LOST, strict=True):
        lines.append(f"delay,probe=p,target=web {'lost=1i' if lost else f'lost=0i,rtt_ms={rtt},jitter_ms=1'} {time}")
    for time, rtt, lost in zip(TIMES[:600], RTT, LOST, strict=False):
        ping = "percent_packet_loss=100" if lost else f"percent_packet_loss=0,average_response_ms={rtt}"
        counters = f"bytes_recv={(time - START) * 1000}i,bytes_sent={(time - START) * 250}i"
        lines += [
            f"delay,probe=p,target={odd} lost=0i,rtt_ms=250 {time}",
            f"delay,probe=p,target=dead lost=1i {time}",
            f"ping,url=web {ping},packets_transmitted=1i {time}",
            f"net,interface=eth0 {counters},err_in=0i {time}",
            f"net,interface=all tcp_inerrs=0i {time}",
            f"traffic,target=eth0,direction=in rate_bps=5 {time}",
            f"traffic,target=eth0,direction=out rate_bps=7 {time}",
            f"node_network_receive_bytes_total value={(time - START) * 1000} {time}",
            f'other a=1,b=2,note="text" {time}',
        ]
    with Influxd(tmp_path_factory.mktemp("influxd")) as influxd:
        assert influxd.request("POST", "/write?db=delaycast&precision=s", "\n".join(lines))[0] == 204
        (influxd.folder / "password").write_text(influxd.password + "\n")
        yield influxd


@pytest.fixture(scope="module")
def load(server):
    login = {"database": server.database, "username": server.username, "password_file": server.folder / "password"}
    return lambda query, **flags: helpers.load(server.url, query, **login | flags)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT rtt_ms FROM delay",
        "SELECT rtt_ms FROM (SELECT rtt_ms FROM delay)",
        'select * from "delay" order by time desc; ',
    ],
)
def test_each_row_comes_once_and_a_lost_probe_is_a_loss(load, query):
    series = load(query, host="web")
    assert (series.kind, series.interval, series.coarse, series.notes) == ("delay", 60, False, [])
    assert seconds(series) == TIMES.tolist()
    np.testing.assert_allclose(series.values, np.where(LOST, np.nan, RTT))


def test_hosts_are_never_mixed_unasked(load):
    means = "SELECT mean(rtt_ms), mean(lost) FROM delay GROUP BY time(1h)"
    for query in ("SELECT rtt_ms FROM delay", "SELECT rtt_ms FROM (SELECT rtt_ms FROM delay)", means):
        with pytest.raises(UsageError, match=r"--host.*'web'"):
            load(query)
        assert set(load(query, host=ODD).values) == {250}
    assert np.isnan(load("SELECT rtt_ms FROM delay", host="dead").values).sum() == 600
    assert len(load("SELECT rtt_ms FROM delay", one_series=True).values) == len(TIMES) + 1200


def test_the_range_binds_the_whole_condition(load):
    query = "SELECT rtt_ms FROM delay WHERE target = 'web' OR target =~ /'; into/ -- a comment"
    assert seconds(load(query, since=iso(TIMES[10]), until=iso(TIMES[20]))) == TIMES[10:20].tolist()


@pytest.mark.parametrize("fields", ["average_response_ms", '"average_response_ms" AS "x"', "*"])
def test_telegrafs_ping_has_its_losses(load, fields):
    np.testing.assert_allclose(load(f"SELECT {fields} FROM ping").values, np.where(LOST, np.nan, RTT)[:600])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT bytes_recv FROM net",
        "SELECT value FROM node_network_receive_bytes_total",
        "SELECT derivative(value, 1m) * 8 FROM node_network_receive_bytes_total",
        "SELECT a * 8 AS in_kbps FROM other",
        "SELECT bytes_recv * 8 FROM net",
        "SELECT last(bytes_recv) FROM net GROUP BY time(1h)",
        "SELECT difference(bytes_recv) FROM net",
        "SELECT derivative(bytes_recv) FROM net",
        "SELECT derivative(bytes_recv, 1m) FROM net",
        'SELECT non_negative_derivative(mean("bytes_recv"), 1s) *8 FROM "net" GROUP BY time(5m) fill(null)',
        "SELECT derivative(max(bytes_recv)) FROM net GROUP BY time(1h)",
    ],
)
def test_telegrafs_traffic_needs_no_flags_however_it_is_asked_for(load, query):
    series = load(query)
    assert (series.kind, series.direction, series.unit_known) == ("traffic", "in", True)
    np.testing.assert_allclose(series.values, 8000)
    assert series.coarse == ("1h" in query)
    assert not series.coarse or seconds(series)[0] == START + 3600


def test_direction_chooses_a_column_or_a_series(load):
    assert set(load("SELECT * FROM net WHERE interface = 'eth0'", direction="out").values) == {2000}
    assert set(load("SELECT rate_bps FROM traffic", direction="out").values) == {7}
    assert load("SELECT rate_bps FROM traffic", host="eth0 in").direction == "in"
    assert set(load("SELECT * FROM other", column="b").values) == {2}


@pytest.mark.parametrize(
    "query",
    [
        *(f"SELECT mean(rtt_ms) FROM delay GROUP BY time(1h) fill({fill})" for fill in ("null", "0", "previous")),
        "SELECT rtt_ms FROM (SELECT mean(rtt_ms) AS rtt_ms FROM delay GROUP BY time(1h), * fill(0))",
    ],
)
def test_means_are_coarse_and_an_empty_or_cut_window_is_unknown(load, query):
    series = load(query, host="web", since=iso(START + 60), until=iso(START + 100 * 3600 + 60))
    assert (series.coarse, series.interval) == (True, 3600)
    assert seconds(series) == [START + hour * 3600 for hour in range(1, 100) if hour not in (50, 51, 52)]
    assert series.values[0] == pytest.approx(RTT[60:120][~LOST[60:120]].mean())


def contents(server):
    return [server.query(query) for query in ("SHOW DATABASES", "SHOW MEASUREMENTS", "SELECT count(*) FROM other")]


@pytest.mark.parametrize(
    "query",
    [
        "DROP MEASUREMENT other",
        "/* */ delete from other",
        "CREATE DATABASE more",
        "SELECT a INTO copy FROM other",
        'SELECT a*1.5into"copy"FROM other',
        "SELECT a FROM other; DROP MEASUREMENT other",
        "SELECT a FROM other WHERE b =~ /'/; DROP MEASUREMENT other --'",
        "SELECT a /* ' */ INTO copy FROM other -- '",
        "SELECT a / 2 INTO copy FROM other WHERE b / 2 > 0",
        "SELECT a FROM other -- \r; DROP MEASUREMENT other\n;;x",
    ],
)
def test_a_query_that_would_change_something_is_not_run(load, server, query):
    before = contents(server)
    with pytest.raises(UsageError, match="one SELECT"):
        load(query)
    assert contents(server) == before


def test_whatever_passes_as_one_select_changes_nothing(server):
    before = contents(server)
    noise = st.lists(st.sampled_from([*"'\"/\\\n\r*-()1., ", "--", "/*", "*/", "=~", "a", "::"]), max_size=4).map(
        "".join
    )

    @settings(max_examples=1500)
    @given(noise, noise, st.booleans())
    def check(one, other, into):
        writing = (
            f"{one} INTO copy {other} FROM other" if into else f"FROM other WHERE b {one}; DELETE FROM other {other}"
        )
        with suppress(UsageError, InfluxError):
            server.query(str(Select.parse(f"SELECT a {writing}")))

    check()
    assert contents(server) == before


@pytest.mark.parametrize(
    ("query", "flags", "cause"),
    [
        ("SELECT a FROM absent", {}, "gives no values"),
        ("SELECT a FROM other", {"database": "absent"}, "database not found"),
        ("SELECT a FROM other", {"database": None}, "give --database"),
        ("SELECT a FROM other", {"username": "nobody"}, "refuses the login"),
        ("SELECT a FROM other WHERE", {}, "error parsing"),
        ("SELECT a FROM other WHERE b = 'x", {}, "not closed"),
        ("SELECT a FROM other WHERE b > 0) OR (b < 0", {}, "parenthesis"),
        ("SELECT nonsense(a) FROM other", {}, "undefined function"),
        ("SELECT moving_average(a, 9) FROM other", {}, "would pass for samples"),
        ("SELECT mean(a) FROM other", {}, "GROUP BY time"),
        ("SELECT * FROM other", {}, "--column: 'a', 'b'$"),
        ("SELECT note FROM other", {}, "column of numbers"),
        ("SELECT * FROM other", {"column": "note"}, "holds text"),
        ('from(bucket: "b") |> to(bucket: "c")', {}, "Flux"),
        ("up", {}, "does not answer as Prometheus does"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(load, query, flags, cause):
    with pytest.raises(DelaycastError, match=cause):
        load(query, **flags)


def test_too_much_is_refused_by_its_count(load, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINES", 100)
    with pytest.raises(DelaycastError, match=f"has {(~LOST).sum():,} rows, and the limit is 100"):
        load("SELECT rtt_ms FROM delay", host="web")


def test_both_commands_read_a_url_and_keep_its_password_to_themselves(server, tmp_path):
    def run(command, *more):
        login = "--username", server.username, "--password-file", server.folder / "password"
        source = f"{server.url}/query?db=delaycast", "--query", "SELECT average_response_ms FROM ping", *login
        done = subprocess.run([sys.executable, "-m", "delaycast", command, *source, *more], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout

    said = run("import", "--target", "web", "--state-dir", tmp_path)
    assert b"Imported 600 samples" in said
    assert server.password.encode() not in said + b"".join(path.read_bytes() for path in tmp_path.rglob("*.db*"))
    assert json.loads(run("backtest", "--json"))["input"]["lost"] == LOST[:600].sum()
