import pytest

from delaycast import readers
from delaycast.errors import DelaycastError, UsageError
from tests.readers.helpers import START, noted, read, seconds, values

ROWS = ["2026-01-01 00:00:00,12.5", "2026-01-01 00:01:00,", "2026-01-01 00:02:00,1300.25", "2026-01-01 00:03:00,11"]
BODY = "\n".join(ROWS) + "\n"
CLEAN = "time,rtt_ms\n" + BODY


def each(pattern, header):
    rows = [row.split(",") for row in ROWS]
    return "\n".join([header, *(pattern.format(t=t, v=v, d=t[:10], c=t[11:], n=n) for n, (t, v) in enumerate(rows))])


LAYOUTS = {
    "clean": CLEAN,
    "no header": BODY,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "markdown": each("| {t} | {v} |", "| time | rtt_ms |\n|---|---|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each('{t},"{v}"', "time,rtt").replace(".", ","),
    "groups": CLEAN.replace("1300.25", '"1,300.25"'),
    "space groups": CLEAN.replace(",", ";").replace("1300.25", "1\xa0300,25").replace("12.5", "12,5"),
    "exponents": CLEAN.replace("12.5", "1.25E+01"),
    "all quoted": each('"{t}", "{v}"', '#TYPE System.Object\n"Time", "RTT"'),
    "old Mac": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "title": "Office link,\nExported,2026-02-03\nInterval,60\n,\n" + CLEAN,
    "comments": "# made by a script, v2\n# " + CLEAN + "# the end\n",
    "units row": "time,rtt\n-,ms\n" + BODY,
    "two header rows": "When,Results\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,\n"),
    "totals": CLEAN + "Total,1323.75\n",
    "unnamed totals": CLEAN + ",1323.75\n",
    "cut off": CLEAN + "2026-01-01 00:0",
    "newest first": "\n".join(["time,rtt_ms", *ROWS[::-1]]),
    "shuffled": "\n".join(["time,rtt_ms", *ROWS[2:], *ROWS[:2]]),
    "appended with overlap": CLEAN + "time,rtt_ms\n" + ROWS[3],
    "reversed columns": each("{v},{t}", "rtt_ms,time"),
    "date and clock": each("{c},{v},{d}", "Time,Latency,Date"),
    "row numbers": each("{n},{t},{v},", ",time,value,"),
    "beside others": each('{t},192.0.2.1,{n},57,64,{v},"a, b\nc"', "timestamp,host,seq,ttl,bytes,time,remarks"),
    "word for a loss": CLEAN.replace(",\n", ",Request timed out\n"),
    "spreadsheet error": CLEAN.replace(",\n", ",#DIV/0!\n"),
    "minus one": CLEAN.replace(",\n", ",-1\n"),
    "status": each("{t},{v},ok", "time,rtt,status").replace(",,ok", ",4000,TimedOut"),
    "units in cells": CLEAN.replace("12.5", "12500 µs").replace("1300.25", "1.30025 s").replace(",11", ",11ms"),
    "seconds": each("{t},{v}e-3", "time,rtt_seconds").replace(",e-3", ","),
    "an address like a number": each("{t},192.168.100.200,{v}", ""),
    "list of hops": "Hosts\n1,,-\n2,a,b\n3,c,d\nSamples\n" + each("{t},*,*,{v}", ""),
    "like an fping list": "Interval : 60\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_read_alike(content):
    series = read(content)
    assert (values(series), seconds(series)) == ([12.5, None, 1300.25, 11], [0, 60, 120, 180])
    assert (series.kind, series.interval, series.stamped) == ("delay", 60, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert values(read(CLEAN.replace("rtt_ms", "Verzögerung (ms)").encode(encoding))) == [12.5, None, 1300.25, 11]


@pytest.mark.parametrize("content", ["rtt (µs)\n200\n300\n", "rtt\n200 µs\n300 µs\n"])
def test_microseconds_survive_a_western_code_page(content):
    assert values(read(content.encode("cp1252"))) == [0.2, 0.3]


@pytest.mark.parametrize(
    "content", ["NaN\n12.5\n9\n", "rtt\ntimeout\n12,5\n\n9\n", "-\n12,5 ms\n9 ms", ",rtt\n0,\n1,12.5\n2,9\n"]
)
def test_a_bare_column(content):
    series = read(content, interval=5)
    assert (values(series), series.stamped, series.interval) == ([None, 12.5, 9], False, 5)


def test_a_comma_between_two_whole_numbers():
    assert values(read("12,5\n11,25\n13,5\n12,75\n")) == [12.5, 11.25, 13.5, 12.75]
    assert values(read(f"{START},5\n{START + 1},25\n")) == [5, 25]
    assert values(read("0,5\n1,25\n2,5\n3,75\n")) == [5, 25, 5, 75]


def test_a_mark_that_could_be_either_needs_a_flag():
    for content, line in (('time,rtt\n1,"1,234"\n2,"2,500"\n', 2), ("time;rtt\n1;987\n2;1.234\n", 3)):
        with pytest.raises(UsageError, match=rf"line {line}: '1.234' .* --decimal"):
            read(content)
    assert values(read('time,rtt\n1,"1,234"\n', decimal="point")) == [1234]
    assert values(read('time,rtt\n1,"1,234"\n', decimal="comma")) == [1.234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("12.5", "about 12"), "line 2: 'about 12' is not a number"),
        (CLEAN.replace("1300.25", "1300,25"), "line 4: .* more than 2 cells"),
        (CLEAN.replace("1300.25", '"1300,25"'), "line 4: '1300,25' .* --decimal"),
        (CLEAN.replace("00:02:00", "00:72:00"), "line 4: .* not a time of day"),
        (CLEAN.replace("01-01 00:02", "02-30 00:02"), "line 4: '2026-02-30' is not a date"),
        (CLEAN.replace("2026-01-01 00:02:00", "noon"), "line 4: 'noon' is not a time stamp"),
        (CLEAN.replace(",1", ',"1'), "line 2 opens a quote"),
        (CLEAN.replace("2026-01-01", "2026-W01-4"), "line 2: .* is not a time stamp"),
        ("time,rtt\n05:00.1,12\n05:01.1,13\n", "line 2: .* lost its date and hour"),
        (f"time,rtt\n{START},1\n{START // 10},2\n{START},3\n", "line 3: .* decades"),
        ("Dear all,\nwe met 12 times.\n", "no rows of numbers"),
        (CLEAN.replace("12.5", "1e999"), "line 2: .* too large"),
        (CLEAN.replace("12.5", "1 ms").replace(",11", ",1 Mb/s"), "different kind of unit"),
        (each("{t},{n}", "time,seq"), "no column of delay or traffic"),
        ("time,rtt\n", "no rows"),
        (" \n", "is empty"),
        ('[{"time": 1, "rtt": 2}]', "JSON"),
        (b"PK\x03\x04\x14\x00", "save it as CSV"),
    ],
)
def test_refusals_name_the_place_and_the_cause(content, message):
    with pytest.raises(DelaycastError, match=message):
        read(content)


def test_size_limit(monkeypatch):
    monkeypatch.setattr(readers, "MAX_BYTES", 10)
    with pytest.raises(DelaycastError, match="larger than the limit"):
        read(CLEAN)


def test_grafana_with_a_column_for_each_host():
    content = (
        '\ufeffsep=,\r\n"Time","web","192.0.2.7"\r\n2026-01-01 00:00:00,12 ms,850 µs\r\n2026-01-01 00:00:10,1.1 s,'
    )
    with pytest.raises(UsageError, match=r"--column: 'web', '192\.0\.2\.7'"):
        read(content)
    for choice in {"column": "WEB"}, {"column": "2"}, {"host": "web"}:
        assert values(read(content, **choice)) == [12, 1100]
    assert values(read(content, host="192.0.2.7")) == [0.85, None]
    with pytest.raises(UsageError, match="--column takes 'web'"):
        read(content, column="wbe")


def test_influxdb_1():
    header = "name,tags,time,mean\n"
    content = "".join(f"{header}ping,url={url},{START}000000000,{rtt}\n" for url, rtt in (("a", 1.5), ("b", 2.5)))
    with pytest.raises(UsageError, match="--host: 'url=a', 'url=b'"):
        read(content)
    series = read(content, host="b")
    assert (values(series), seconds(series)) == ([2.5], [0])


def test_influxdb_2():
    def rows(field, host, value, extra=""):
        span = "2025-12-31T00:00:00Z,2026-01-02T00:00:00Z"
        return "".join(f",,0,{span},2026-01-01T00:00:0{at}Z,{value},{field},ping,{extra}{host}\r\n" for at in (0, 5))

    top = "#group,false,false,true,true,false,false,true,true,true\r\n#default,_result,,,,,,,,\r\n"
    top += ",result,table,_start,_stop,_time,_value,_field,_measurement,"
    content = f"{top}url\r\n{rows('average_response_ms', 'a', 1.5)}{rows('ttl', 'a', 57)}\r\n"
    content += f"{top}site,url\r\n{rows('average_response_ms', 'b', 2.5, 'lab,')}"
    with pytest.raises(UsageError, match="--host"):
        read(content)
    series = read(content, host="b")
    assert (values(series), seconds(series), series.format) == ([2.5, 2.5], [0, 5], "InfluxDB CSV")
    assert values(read(content, host="a")) == [1.5, 1.5]
    assert values(read(content, column="ttl")) == [57, 57]


def test_our_export_of_delay():
    content = "time,target,actual,lost,forecast,lower,upper,network\n" + "".join(
        f"2026-01-01T00:00:0{at}.250Z,{target},{actual},{int(not actual)},9,8,10,9\n"
        for target, actuals in (("'=web", ["1.5", ""]), ("dead", ["", ""]))
        for at, actual in enumerate(actuals)
    )
    series = read(content, host="=web")
    assert (values(series), seconds(series), series.name, series.notes) == ([1.5, None], [0.25, 1.25], "=web", [])
    assert values(read(content, host="dead")) == [None, None]


def test_our_export_of_traffic():
    content = "time,target,direction,actual,lost,forecast,lower,upper,network\n" + "".join(
        f"2026-01-01T00:00:0{at}.000Z,eth0,{direction},{rate},0,,,,\n"
        for direction, rate in (("in", "1.5e+09"), ("out", "800"))
        for at in range(2)
    )
    with pytest.raises(UsageError, match="--direction"):
        read(content)
    series = read(content, direction="in")
    assert (values(series), series.kind, series.unit_known, series.direction) == ([1.5e9] * 2, "traffic", True, "in")


def test_hosts_under_a_name_we_do_not_know():
    content = "Zeit;Ziel;Dauer\n" + "".join(f"{START + at};büro;1\n{START + at};lager;2\n" for at in range(4))
    with pytest.raises(UsageError, match="--host"):
        read(content)
    assert values(read(content, host="lager")) == [2] * 4


def test_a_column_passed_over_is_named():
    series = read(each("{t},{v},21.5", "time,latency,temperature"))
    assert values(series)[0] == 12.5
    assert noted(series, "not 'temperature'")


def test_probes_that_share_a_coarse_stamp_all_stay():
    series = read("time,rtt\n" + "".join(f"{START + at // 2},{rtt}\n" for at, rtt in enumerate([5, 5, 6, 7, 5, 8])))
    assert (values(series), series.interval) == ([5, 5, 6, 7, 5, 8], 0.5)
    assert len(set(series.times)) == 6


def test_totals_under_a_bare_column():
    assert values(read("rtt\n12.5\n13.5\nAverage\n13\n")) == values(read("12.5\n13.5\nTotal: 26\n")) == [12.5, 13.5]


def test_another_series_stamps_are_not_losses():
    rows = (f"{START + 2 * at},5 ms,\n{START + 2 * at + 1},,7 ms\n" for at in range(4))
    assert values(read("Time,web,db\n" + "".join(rows), column="web")) == [5] * 4


def test_the_influx_shell():
    block = "name: ping\ntags: url={}\ntime                 mean\n----                 ----\n2026-01-01T00:00:00Z {}\n"
    content = "\n".join(block.format(url, rtt) + "2026-01-01T00:00:10Z 3\n" for url, rtt in (("a", 1.5), ("b", 2.5)))
    with pytest.raises(UsageError, match="--host"):
        read(content)
    assert values(read(content, host="b")) == [2.5, 3]


@pytest.mark.parametrize("name", ["Łódź", "Ø", "München", "東京", "Київ", "BM é"])
@pytest.mark.parametrize("noise", ["", "\0" * 3000, "\x1b[0m" * 50])
def test_utf_8_is_always_utf_8(name, noise):
    late = "time,host,rtt\n" + f"{START},a,1\n" * 20_000 + noise + f"{START},{name},5\n"
    assert read(late, host=name).name == read(f"{name}\n5\n{noise}").name == name


def test_an_address_is_no_number():
    with pytest.raises(UsageError, match=r"line 3: '192\.168\.100\.118' is an address"):
        read(f"time;rtt\n{START};12\n{START + 1};192.168.100.118\n{START + 2};13\n")
    assert values(read(f"time;bps\n{START};192.168.100.118\n{START + 1};950.100.200\n")) == [
        192_168_100_118,
        950_100_200,
    ]


def test_a_status_of_no_error_is_no_loss():
    assert values(read(f"time,rtt,status\n{START},5,NOERROR\n{START + 1},9,SERVFAIL\n")) == [5, None]


def test_a_star_is_no_host():
    rows = "seq,address,rtt\n1,192.0.2.1,5\n2,*,*\n"
    assert values(read(rows)) == [5, None]
    with pytest.raises(DelaycastError, match=r"line 3: .* which of the hosts"):
        read(rows + "3,192.0.2.2,6\n", host="192.0.2.1")


def test_an_accent_spelt_in_two_ways_is_one_host():
    assert values(read(f"time,host,rtt\n{START},caf\xe9,5\n{START + 1},cafe\u0301,6\n", host="caf\xe9")) == [5, 6]


def test_a_country_is_no_unit():
    assert values(read(f"time,ping to US\n{START},31\n")) == [31]


def test_an_early_row_of_words_is_no_header():
    assert values(read("web,5\nweb,6\nweb,timed out\nweb,timed out\nweb,7\n")) == [5, 6, None, None, 7]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("loss %", 0, 100),
        ("StatusCode", 0, 11010),
        ("status", 200, "000"),
        ("Status", "Gut", "Zeitlimit"),
        ("timed_out", 0, 1),
    ],
)
def test_a_time_out_beside_an_unknown_status_is_a_loss(name, good, bad):
    rows = [(24, good), (2003, bad), (2000, good), (2000, bad)]
    content = f"time,rtt_ms,{name}\n" + "".join(
        f"{START + at},{rtt},{status}\n" for at, (rtt, status) in enumerate(rows)
    )
    assert values(read(content)) == [24, None, 2000, None]


def test_a_slow_status_is_no_loss():
    assert values(read(f"time,rtt,status\n{START},24,ok\n{START + 1},730,slow\n")) == [24, 730]
    assert values(read(f"time,rtt,status\n{START},0,ok\n{START + 1},0,ok\n{START + 2},2,slow\n")) == [0, 0, 2]


def test_tables_under_a_title_for_each_host():
    content = f"Host: web\ntime,rtt\n{START},5\nHost: db\ntime,rtt\n{START + 1},6\n"
    assert values(read(content, host="db")) == [6]


@pytest.mark.parametrize(("name", "coarse"), [("mean", True), ("p95", True), ("rtt", False)])
def test_hourly_summaries_of_delay_are_no_probes(name, coarse):
    assert read(f"time,target,{name}\n{START},web,5\n{START + 3600},web,6\n").coarse == coarse
