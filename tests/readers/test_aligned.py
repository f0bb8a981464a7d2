"""Tables whose cells are set apart by spaces."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.errors import DelaycastError, UsageError
from tests.readers.helpers import START, read, seconds, values

IFSTAT = """  Time           eth0                wlan0
HH:MM:SS   KB/s in  KB/s out   KB/s in  KB/s out
"""


def test_ifstat_with_two_interfaces():
    rows = [f"10:00:0{at}      1.00      2.00   3000.00      {at}.00\n" for at in range(3)]
    content = IFSTAT + rows[0] + rows[1] + IFSTAT + rows[2]
    with pytest.raises(UsageError, match="'eth0 KB/s in', 'wlan0 KB/s in'"):
        read(content, direction="in")
    assert values(read(content, host="eth0", direction="out")) == [16_000] * 3
    assert values(read(content, host="wlan0", direction="in")) == [24e6] * 3


def sar_day(date, clocks):
    def section(names, *rows):
        lines = [f"{clock:<11} {row}" for clock in [*clocks[1:], "Average:"] for row in rows]
        return "\n".join(["", f"{clocks[0]:<11} {names}", *lines, ""])

    return (
        f"Linux 6.1.0-9-amd64 (box) \t{date} \t_x86_64_\t(2 CPU)\n\n{clocks[0]:<11}  LINUX RESTART\t(2 CPU)\n"
        + section("    CPU     %user   %system", "    all      1.50      0.50")
        + section(
            "    IFACE   rxpck/s    rxkB/s    txkB/s",
            "       lo      9.00      5.00      5.00",
            "     eth0     61.00      1.00      2.00",
        )
        + section("    IFACE   rxerr/s   txerr/s", "       lo      0.00      0.00", "     eth0      0.00      0.00")
    )


@pytest.mark.parametrize(
    "clocks", [["23:58:00", "23:59:00", "00:00:00"], ["11:58:00 PM", "11:59:00 PM", "12:00:00 AM"]]
)
def test_sar_with_several_days_sections_and_interfaces(clocks):
    content = sar_day("01/13/2026", clocks) + sar_day("01/20/2026", clocks)
    with pytest.raises(UsageError, match="--host: 'lo', 'eth0'"):
        read(content, column="txkB/s")
    series = read(content, host="eth0", direction="out")
    assert values(series) == [16_384] * 4
    assert values(read(content, host="eth0", direction="in")) == [8192] * 4
    assert seconds(series) == [day * 86_400 + offset for day in (13, 20) for offset in (-60, 0)]


def test_test_connection_with_a_router_that_answers_and_two_destinations():
    def block(name, latency):
        return f"""
   Destination: {name}

Ping Source           Address                   Latency BufferSize Status
                                                   (ms)        (B)
---- ------           -------                   ------- ---------- ------
   1 DESK1            192.0.2.7                       {latency}         32 Success
   2 DESK1            192.0.2.254                     0          * DestinationHost…
   3 DESK1            *                               0          * TimedOut
   4 DESK1            192.0.2.7                       {latency}         32 Success
"""

    content = block("web", 1) + block("db", 2)
    with pytest.raises(UsageError, match="--host: 'web', 'db'"):
        read(content)
    assert values(read(content, host="db")) == [2, None, None, 2]


def test_a_delay_that_never_changes_is_not_the_time():
    content = "Source  Destination  IPV6Address  Bytes  Time(ms)\n" + "DESK1   web                       32     1\n" * 5
    assert values(read(content)) == [1] * 5


@pytest.mark.parametrize(
    "content",
    [
        "    rtt_ms  loss\n0     12.5     0\n1     13.5     0\n",
        '"rtt_ms" "loss"\n"1" 12.5 0\n"2" 13.5 0\n',
        "date time rtt loss\n2026-01-01 00:00:00 12.5 0\n2026-01-01 00:00:01 13.5 0\n",
        "Datum Zeit RTT\n13.01.2026 00:00:00 12,5\n13.01.2026 00:00:01 13,5\n",
        "time rtt\nJan  1 00:00:00 12.5 ms\nJan  1 00:00:01 13.5 ms\n",
        "Site      Hops  Mean RTT  Loss\nNew York           12.5     0\nNew York     7     13.5     0\n",
        "seq rtt note\n1 12.5 ok\n2 13.5 a bit slow\n",
        "seq    rtt  loss\n  1   12.5     0\nsent=1 received=1\n  2   13.5     0\n",
    ],
)
def test_names_find_their_columns(content):
    assert values(read(content)) == [12.5, 13.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            f"time rtt jitter\n{START} 12.5 1\n{START + 1} 2\n{START + 2} 13.5 1\n{START + 3} 11 1\n",
            "line 3: nothing shows",
        ),
        (f"{START} 12.5 1\n{START + 1} 2\n{START + 2} 13.5 1\n{START + 3} 11 1\n", "line 2: nothing shows"),
        (f"time rtt_us loss jitter\n{START} 125 1\n{START + 1} 135 1\n", "do not line up"),
    ],
)
def test_a_cell_without_evidence_is_refused(content, message):
    with pytest.raises(DelaycastError, match=message):
        read(content)


cells = st.none() | st.integers(1, 99_999).map(lambda count: count / 10)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.tuples(cells, cells, cells), min_size=3, max_size=12), st.sampled_from("<>"), st.integers(1, 4))
def test_an_aligned_table_with_holes_reads_back(rows, side, gap):
    rows = [(1.5, 2.5, 3.5), *rows, (4.5, 5.5, 6.5)]
    lines = [("time", "first", "second", "third"), *((START + at, *row) for at, row in enumerate(rows))]
    content = "\n".join((" " * gap).join(f"{cell or '':{side}10}" for cell in line) for line in lines)
    for at, name in enumerate(lines[0][1:]):
        series = read(content + "\n", column=name, unit="bit/s", counter=False)
        assert [value for value in values(series) if value] == [row[at] for row in rows if row[at]]


def fetched(names, *rows, step=300):
    lines = (f"{START + at * step}: " + " ".join(f"{value:.10e}" for value in row) for at, row in enumerate(rows))
    return " " * 11 + "".join(f"{name:>20}" for name in names.split()) + "\n\n" + "\n".join(lines) + "\n"


def test_rrdtool_fetch_of_traffic():
    content = fetched("ds0 ds1", (1, 2), (3, 4))
    for saved in content, content.replace(".", ","), content.lstrip():
        assert values(read(saved, direction="out")) == values(read(saved, column="ds1")) == [16, 32]
    assert read(fetched("ds0 ds1", (1, 2), (3, 4), step=7200), direction="in").coarse
    with pytest.raises(DelaycastError, match="a value for each name"):
        read(content + f"{START + 600}: 5.0e+00\n")


def test_rrdtool_fetch_of_smokeping_tells_lost_rounds_from_unknown_ones():
    nan = float("nan")
    rows = (nan, 0, 0.02, 0.02, 0.02), (nan, 2, nan, nan, nan), (nan, 0, 0.03, 0.03, 0.03), [nan] * 5
    assert values(read(fetched("uptime loss median ping1 ping2", *rows))) == [20, None, 30]


def test_a_direction_never_picks_a_column_that_is_no_traffic():
    content = "      input     (Total)   output\npackets  idrops   bytes   packets   bytes\n"
    with pytest.raises(UsageError, match="--column"):
        read(content + "     24       0   24000         5     500\n" * 3, direction="in")
