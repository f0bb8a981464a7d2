import pytest
from dateutil import tz

from delaycast.errors import DelaycastError, UsageError
from delaycast.records import SECOND
from tests.readers.helpers import END, START, noted, read, seconds

MOMENT = 30 * 86_400 + 14 * 3600 + 5 * 60
"""31 January, 14:05."""


def table(*stamps):
    return "time;rtt\n" + "".join(f"{stamp};{5 + at % 2}\n" for at, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-01-31T14:05:00Z",
        "2026-01-31T14:05:00.000000000Z",
        "2026-01-31 19:35:00+05:30",
        "2026-01-31 09:05:00 -0500",
        "2026-01-31 15:05:00+01",
        "2026-01-31 14:05:00 +0000 UTC",
        "2026-01-31 15:05 CET",
        "2026-01-31_14-05-00",
        "2026/1/31 14:05",
        "2026年1月31日 14:05:00",
        "2026. 1. 31. 오후 2:05:00",
        "31/01/2026 14:05",
        "1/31/2026, 2:05:00 PM",
        "1/31/26 2:05 pm",
        "31.01.26 14:05:00,000",
        "31.1.2026 14.05.00",
        "31 Jan 2026 14:05",
        "31-JAN-26 14:05",
        "31. Januar 2026 um 14:05",
        "Jan 31, 2026 @ 14:05:00.000",
        "Saturday, January 31st, 2026 2:05 PM",
        "Sat, 31 Jan 2026 14:05:00 GMT",
        "Sat Jan 31 2026 15:05:00 GMT+0100 (Central European Standard Time)",
        "Sat Jan 31 09:05:00 EST 2026",
        "20260131T140500Z",
        "20260131140500",
        "46053.5868055556",
        f"{START + MOMENT}",
        f"{START + MOMENT},0",
        f"{START + MOMENT}000",
        f"{START + MOMENT}000000",
        f"{START + MOMENT}000000000",
        "1.7698683e9",
    ],
)
def test_spellings(stamp):
    assert seconds(read(table(stamp))) == [MOMENT]


def test_day_and_month_that_could_swap_need_a_flag():
    content = table("01/02/2026 00:00", "01/02/2026 00:01")
    with pytest.raises(UsageError, match=r"line 2: '01/02/2026' .* --date-order"):
        read(content)
    assert seconds(read(content, date_order="mdy"))[0] == 86_400
    assert seconds(read(content, date_order="dmy"))[0] == 31 * 86_400


def test_neighbouring_days_settle_the_order():
    series = read(table("01/02/2026 23:59", "01/03/2026 00:00"))
    assert seconds(series) == [2 * 86_400 - 60, 2 * 86_400]
    assert noted(series, "month/day/year")


def test_the_hour_that_comes_twice():
    clocks = ["01:40", "02:00", "02:20", "02:40", "02:00", "02:20", "02:40", "03:00"]
    stamps = [f"2026-10-25 {clock}" for clock in clocks]
    with pytest.raises(UsageError, match=r"line 6: .* --timezone"):
        read(table(*stamps))
    for order in stamps, stamps[::-1]:
        times = seconds(read(table(*order), timezone=tz.gettz("Europe/Paris")))
        assert times == [297 * 86_400 - 1200 + 1200 * at for at in range(8)]


def test_missing_zone_year_and_date_are_said():
    assert noted(read(table("2026-01-01 00:00")), "taken as UTC")
    series = read(table("Dec 31 23:59:59", "Jan  1 00:00:00"))
    assert seconds(series) == [-1, 0]
    assert noted(series, "no year")
    series = read(table("23:59:59", "00:00:00"))
    assert (series.times - END).tolist() == [-SECOND, 0]
    assert noted(series, "no date")


def test_time_since_the_start():
    assert read(table(0, 0.5, 1)).times.tolist() == [0, 500_000, 1_000_000]
    assert read(table(0, 250).replace("time", "elapsed_ms")).times.tolist() == [0, 250_000]


@pytest.mark.parametrize("hours", [0.25, 2, 6, 12, 36])
def test_day_numbers_at_any_spacing(hours):
    series = read(table(*(f"{46023 + at * hours / 24:.10f}" for at in range(4))))
    assert seconds(series) == [at * hours * 3600 for at in range(4)]


def test_whole_numbers_that_could_be_days_or_seconds_need_a_flag():
    content = table(46023, 46024, 46025)
    with pytest.raises(UsageError, match="--interval 1d or --interval 1s"):
        read(content)
    days = [0, 86_400, 172_800]
    assert seconds(read(content, interval=86_400)) == seconds(read(content.replace("time", "date"))) == days
    assert read(content, interval=1).interval == 1


def test_a_date_after_the_file_was_written_is_the_wrong_order():
    assert seconds(read(table("01/12/2026 00:00"))) == [11 * 86_400]


@pytest.mark.parametrize(
    "content", ["Time (UTC+02:00),rtt\n2026-01-01 02:00,5\n", "time,tz,rtt\n2026-01-01 02:00,+02:00,5\n"]
)
def test_an_offset_apart_from_the_stamps(content):
    assert seconds(read(content)) == [0]


def test_a_date_without_marks_is_no_unix_time():
    with pytest.raises(DelaycastError, match="is not a Unix time"):
        read(table(2503141000, 2503141100))
