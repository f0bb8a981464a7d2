import warnings
from datetime import UTC, datetime

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.errors import DelaycastError
from delaycast.readers.cells import Cells, form_of
from tests.readers.helpers import START, read, seconds, values

quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)

SEEDS = [
    "time,rtt_ms\n1767225600,12.5\n1767225601,\n1767225602,13\n",
    'sep=;\n"Time";"host";"rx"\n31.01.2026 14:05;a;1,2 Mb/s\n31.01.2026 14:06;a;900 kb/s\nTotal;;2\n',
    ",result,table,_time,_value,_field\n,,0,2026-01-01T00:00:00Z,1,in_octets\n,,0,2026-01-01T00:00:10Z,9,in_octets\n",
    "date time rtt\n2026-01-01 00:00:00 5\n2026-01-01 00:00:01 6\n",
    "12\n13,5\nNaN\n",
    "PING a (192.0.2.1) 56(84) bytes of data.\n[1767225600.5] 64 bytes from 192.0.2.1: icmp_seq=1 ttl=5 time=1.5 ms\n"
    "[1767225602.5] no answer yet for icmp_seq=2\n--- a ping statistics ---\n"
    "3 packets transmitted, 1 received, 66% loss\n",
    "Jan 1 10:00:00 CET 2026\nPing a [::1] 32:\nAntwort von ::1: Zeit<1ms\nFehler.\nA = 2, B = 1, C = 1\n",
    "a : [0], 64 bytes, 1.25 ms (1.25 avg, 0% loss)\nb : [0], timed out\na : 1.25 -\nb : xmt/rcv/%loss = 2/0/100%\n",
]
PIECES = [*"\n\t ,;:.-/\"#0'e=<%µ٣²", "99999", "65535", "9" * 20, "Feb", "PM", " ms", "time", "\r", "\0"]
OPTIONS = [{}, {}, {"kind": "traffic"}, {"counter": True}, {"host": "a"}, {"column": "2"}, {"decimal": "comma"}]


@st.composite
def damaged(draw):
    text = draw(st.sampled_from(SEEDS))
    for _ in range(draw(st.integers(0, 5))):
        at, cut = draw(st.integers(0, len(text))), draw(st.sampled_from([0, 0, 1, 3, 12, 60]))
        piece = draw(st.sampled_from(["", *PIECES]) | st.sampled_from("".join(SEEDS).splitlines(keepends=True)))
        text = text[:at] + piece + text[at + cut :]
    return text.encode()


def assert_series_or_message(data, options):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            series, message = read(data, **options), ""
        except DelaycastError as error:
            series, message = None, str(error)
    if series is None:
        assert message.startswith("file")
        return
    assert (series.times.dtype, series.values.dtype) == (np.int64, np.float64)
    assert len(series.times) == len(series.values) > 0
    assert (np.diff(series.times) > 0).all()
    assert not ((series.values < 0) | np.isinf(series.values)).any()
    assert series.interval > 0


@settings(quick, max_examples=600)
@given(damaged(), st.sampled_from(OPTIONS))
def test_a_damaged_file_gives_a_series_or_a_message(data, options):
    assert_series_or_message(data, options)


@quick
@given(st.binary(max_size=60) | st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from(OPTIONS))
def test_any_input_gives_a_series_or_a_message(data, options):
    assert_series_or_message(data, options)


rtts = st.lists(st.none() | st.integers(1, 10**6).map(lambda count: count / 100), min_size=2, max_size=30)


@quick
@given(
    rtts.filter(any),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), ("|", ".")]),
    st.sampled_from(["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%b %d %Y %I:%M:%S %p"]),
    st.integers(1, 100_000),
)
def test_a_table_reads_back(sent, marks, spelling, step):
    separator, point = marks
    rows = [
        (datetime.fromtimestamp(START + at * step, UTC).strftime(spelling), str(rtt or "").replace(".", point))
        for at, rtt in enumerate(sent)
    ]
    series = read("\n".join(map(separator.join, [("time", "rtt"), *rows])))
    assert (values(series), seconds(series)) == (sent, [at * step for at in range(len(sent))])


@quick
@given(st.lists(rtts, min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_a_ping_log_reads_back_in_any_order_of_replies(runs, random):
    log = ""
    for sent in runs:
        lines = [f"64 bytes from ::1: icmp_seq={seq} ttl=9 time={rtt} ms\n" for seq, rtt in enumerate(sent, 1) if rtt]
        random.shuffle(lines)
        log += "PING ::1(::1) 56 data bytes\n" + "".join(lines)
        log += f"{len(sent)} packets transmitted, {len(lines)} received, 1% packet loss\n"
    assert values(read(log)) == [rtt for sent in runs for rtt in sent]


@quick
@given(st.lists(st.sampled_from(["", "1", "27", "é3", "9" * 128, "8" * 129 + "x", "8" * 129 + "y"]), min_size=1))
def test_cells_get_their_own_forms_whatever_their_lengths(lines):
    forms = Cells.split("\n".join(lines).encode()).forms()
    assert [forms.texts[code] for code in forms.codes] == list(map(form_of, lines))
