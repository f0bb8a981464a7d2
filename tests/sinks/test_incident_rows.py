"""Incidents on their way from the daemon's board, through journal records, into a real InfluxDB."""

import itertools
from types import SimpleNamespace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from delaycast.config import Influx
from delaycast.daemon.incident_journal import IncidentJournal
from delaycast.incidents.board import Board, Change
from delaycast.incidents.incident import Incident, Member
from delaycast.records import SECOND
from delaycast.series import DELAY, Series
from delaycast.sinks.influx.client import Client
from delaycast.sinks.influx.lines import Formatter
from tests.rig.daemon import influx_table

HOSTS = {key: Series(DELAY, f'h{key} ,="', "", 1, {"site": "a b"}, {}, key) for key in (1, 2, 3)}
KEYS = {series.identity: key for key, series in HOSTS.items()}
NOW = 1_800_000_000 * SECOND


def lines(probe, incidents):
    """What a daemon would write for each in turn, with a clock that stands still."""
    board, formatter, written = Board(), Formatter(probe, HOSTS), []

    def emit(topic, records):
        written.append(formatter.format(topic, records))

    journal = IncidentJournal(board, KEYS.get, emit, SimpleNamespace(now=lambda: NOW), lambda: True)
    for incident in incidents:
        board.post([Change("changed", incident)])
    journal.repeat()
    return "".join(written).encode()


def incident(name, kind, keys, end=None, summary="text"):
    return Incident(name, kind, SECOND, end, summary, tuple(Member(HOSTS[key], kind, SECOND, end) for key in keys))


steps = st.tuples(
    st.sampled_from("abc"),
    st.sampled_from(["down", "lossy"]),
    st.lists(st.sampled_from(list(HOSTS)), unique=True),
    st.sampled_from([None, None, 9 * SECOND]),
)


def test_exactly_the_open_incidents_are_active_and_sending_twice_changes_nothing(influxd):
    writer, probes = Client(Influx(**influx_table(influxd)), "p"), map(str, itertools.count())

    @settings(max_examples=30, suppress_health_check=list(HealthCheck))
    @given(st.lists(steps, min_size=1, max_size=12))
    def check(history):
        told, last = [], {}
        for name, kind, keys, end in history:
            if name not in last or last[name].end is None:
                told.append(incident(name, kind, keys, end))
                last[name] = told[-1]
        body = lines(probe := next(probes), told)
        assert writer.write(body) == writer.write(body) == 0
        own = f"FROM incident WHERE probe = '{probe}'"
        newest = influxd.query(f"SELECT last(active), incident_id, targets {own} GROUP BY target, kind")
        assert sorted((row["incident_id"], row["kind"], row["targets"]) for row in newest if row["last"]) == sorted(
            (one.id, one.kind, len(one.members)) for one in last.values() if one.end is None
        )
        closed = influxd.query(f"SELECT incident_id {own} AND end_ms > 0")
        assert sorted(row["incident_id"] for row in closed) == sorted(one.id for one in last.values() if one.end)

    check()


def test_series_do_not_multiply_and_text_stays_text(influxd):
    odd = 'say "hi", a=b \\" \\\n m,x=1 y=1i 1 ' + "é" * 400
    groups = (incident(str(name), "down", (1, 2), end, odd) for name in range(50) for end in (None, 9 * SECOND))
    assert Client(Influx(**influx_table(influxd)), "p").write(lines("p", groups)) == 0
    assert len(influxd.query("SHOW SERIES")) == 3
    (text,) = {row["text"] for row in influxd.query("SELECT text FROM incident")}
    assert len(text) > 250
    assert odd.replace("\n", "\\n").startswith(text)
    members = influxd.query("SELECT target, site, end_ms FROM incident_member", epoch="ms")
    assert sorted((row["target"], row["site"], row["time"], row["end_ms"]) for row in members) == [
        (HOSTS[key].target, "a b", 1000, 9000) for key in (1, 2)
    ]
