import pytest

from delaycast.errors import DelaycastError, UsageError
from tests.readers.helpers import START, noted, read, seconds, values


def table(name, *cells):
    return f"time,{name}\n" + "".join(f"{START + 10 * at},{cell}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("name", "cell", "unit"),
    [
        ("eth0", "8 Mb/s", None),
        ("eth0", "1 MB/s", None),
        ("eth0", "976.5625 KiB/s", None),
        ("rate_mbps", "8", None),
        ("RATE_MBPS", "8", None),
        ("Traffic (kbit/s)", "8000", None),
        ("bytes_per_second", "1000000", None),
        ("bytes", "10000000", None),
        ("value", "0.008", "Gbit/s"),
        ("bytes", "1000000", "B/s"),
    ],
)
def test_units(name, cell, unit):
    series = read(table(name, cell, "", cell), unit=unit)
    assert (values(series), series.kind, series.unit_known) == ([8e6, None, 8e6], "traffic", True)


def test_an_unknown_unit_is_not_made_up():
    series = read(table("value", 5, 3), kind="traffic")
    assert (values(series), series.unit_known, series.direction) == ([5, 3], False, None)


def test_flags_that_contradict_the_file():
    with pytest.raises(UsageError, match="check --kind and --unit"):
        read(table("rtt_ms", 5), kind="traffic")
    with pytest.raises(UsageError, match="'furlongs' is not a unit"):
        read(table("value", 5), unit="furlongs")


def test_direction_chooses_the_column():
    content = table("rx_bps,tx_bps", "1,2", "3,4")
    with pytest.raises(UsageError, match="--column"):
        read(content)
    assert values(read(content, direction="out")) == [2, 4]
    assert read(content, column="rx_bps").direction == "in"


@pytest.mark.parametrize("name", ["value", "ifHCInOctets", "rx_bytes"])
@pytest.mark.parametrize("options", [{}, {"kind": "traffic"}, {"unit": "bit/s"}])
def test_a_counter_is_never_silently_a_rate(name, options):
    content = table(name, *(1000 * at for at in range(12)), 5, 1005)
    with pytest.raises(UsageError, match="--counter"):
        read(content, **options)
    assert len(read(content, counter=False, **options).values) == 14


def test_a_counter_that_wraps_every_few_polls_is_noticed():
    with pytest.raises(UsageError, match="--counter"):
        read(table("value", *(at * 1_300_000_000 % 2**32 for at in range(30))), kind="traffic")


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([0, 1000, 3000], [800, 1600]),
        ([2**32 - 1500, 2**32 - 500, 500, 1500], [800, 800, 800]),
        ([2**64 - 1500, 2**64 - 500, 500, 1500], [800, 800, 800]),
        ([50_000, 51_000, 200, 1200], [800, None, 800]),
        ([2**40, 2**40 + 1000, 200, 1200], [800, None, 800]),
        ([1000, "", 3000, 4000], [None, 800, 800]),
        ([9000, 10_000, 0, 12_000], [800, None, 800]),
    ],
)
def test_counters(readings, expected):
    series = read(table("ifInOctets", *readings), counter=True)
    assert (values(series), seconds(series)[0], series.direction) == (expected, 10, "in")


def test_rates_are_not_a_counter():
    with pytest.raises(UsageError, match="leave out --counter"):
        read(table("value", *[5, 9] * 10), counter=True)


def test_a_mirrored_direction():
    series = read(table("out", "-2 kb/s", "0 b/s"))
    assert values(series) == [2000, 0]
    assert noted(series, "negative")


def test_two_series_under_the_same_stamps():
    content = "time,bps\n" + "".join(f"{START + at},1\n{START + at},2\n" for at in range(5))
    with pytest.raises(DelaycastError, match="different values for 2026-01-01T00:00:00"):
        read(content)


def test_capitals_that_could_mean_bytes():
    with pytest.raises(UsageError, match="bits or bytes"):
        read(table("Rate Bps", 5, 3))
    assert values(read(table("rate_Bps", 5, 3))) == [40, 24]


def test_direction_chooses_among_grafanas_rows():
    content = f"Series;Time;Value\neth0 in;{START};1\neth0 out;{START};2\n"
    assert values(read(content, direction="out")) == [2]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("rate(ifHCInOctets{ifName='Gi0/8'}[5m])*8", "8000000"),
        ("8 * irate(node_network_receive_bytes_total[1m])", "8000000"),
        ("rate(ifHCInOctets[5m]) * 8 / 1000 / 1000", "8"),
        ("rate(ifHCInOctets[5m])*8/1e6", "8"),
        ("rate(ifHCInOctets[5m])", "1000000"),
        ("non_negative_derivative(mean(bytes_recv), 1s) *8", "8000000"),
        ("ifHCInOctets*8 (kbit/s)", "8000"),
        ("Gi1/0/8 bytes/s", "1000000"),
        ("Bytes Received/sec", "1000000"),
        ("rxKB/s", "1000"),
    ],
)
def test_units_in_queries(name, cell):
    assert values(read(table(f'"{name}"', cell, cell))) == [8e6, 8e6]


@pytest.mark.parametrize(
    "name",
    [
        "rate(ifHCInOctets[5m])*8/ifHighSpeed*100",
        "rate(ifHCInOctets[5m])*8/(1024*1024)",
        "rate(ifHCInOctets[5m])*3",
        "increase(ifHCInOctets[1h])",
        "derivative(bytes_recv, 1m)",
        "MB/min",
        "in bytes/s (x1000)",
        "In (thousands of bit/s)",
        "in (100 kB/s)",
        "rx_bytes as Mbps",
    ],
)
def test_a_unit_in_doubt_is_asked_for(name):
    with pytest.raises(UsageError, match="--unit"):
        read(table(f'"{name}"', 5, 3))
    assert values(read(table(f'"{name}"', 5, 3), unit="kbit/s")) == [5000, 3000]


@pytest.mark.parametrize("name", ["Packets per second", "rKB/s", "rxpck/s", "Мбит/с"])
def test_a_rate_of_something_else_is_no_delay(name):
    series = read(table(name, 5, 3), column=name)
    assert (series.kind, series.unit_known) == ("traffic", False)


def test_a_run_of_failed_polls_is_no_burst():
    assert values(read(table("octets", 9000, 10_000, 0, 0, 0, 14_000), counter=True)) == [800, None, None, None, 800]


def test_a_gap_could_hide_a_whole_turn_of_a_counter():
    rows = [f"{START + at},{at * 12_500_000 % 2**32}\n" for at in (*range(0, 600, 60), 1500, 1560)]
    assert values(read("time,octets\n" + "".join(rows), counter=True)) == [1e8] * 9 + [None, 1e8]


def test_a_counter_that_a_spreadsheet_has_rounded():
    with pytest.raises(DelaycastError, match="has lost the digits"):
        read(table("octets", "1.00000E+14", "1.00000E+14", "1.00001E+14"), counter=True)


def test_older_rows_that_are_further_apart_are_coarse_means():
    steps = [86_400] * 20 + [7200] * 24 + [300] * 10
    stamps = [START + sum(steps[:at]) for at in range(len(steps))]
    series = read("time,rx_bytes\n" + "".join(f"{at},{step}\n" for at, step in zip(stamps, steps, strict=True)))
    assert (values(series), series.interval) == ([8] * 10, 300)
    assert series.archives[["seconds", "value"]].tolist() == [(step, 8) for step in steps[:44]]
