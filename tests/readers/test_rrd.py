"""RRD files that the real rrdtool makes, held against what it reads back from them."""

import gzip
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.errors import DelaycastError, UsageError
from delaycast.records import HOUR, SECOND
from tests.readers.helpers import START, noted, read
from tests.rig import rrds

END = START + 100 * 86400 + 47_123
SMALL = ((1, 20), (6, 10))


@pytest.fixture(scope="module")
def mrtg(tmp_path_factory):
    rrds.link(path := tmp_path_factory.mktemp("mrtg") / "port.rrd", END, 90)
    return path


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    rrds.link(path := tmp_path_factory.mktemp("small") / "port.rrd", END, 1, archives=SMALL)
    rrds.dumped(path)
    return path


@pytest.mark.parametrize("form", [lambda path: path, rrds.dumped], ids=["native", "dump"])
def test_every_archive_is_what_rrdtool_fetches_and_rows_are_stamped_with_their_starts(mrtg, form):
    inbound = read(form(mrtg).read_bytes())
    for series, name, direction in ((inbound, "ds0", "in"), (inbound.reverse, "ds1", "out")):
        ends, finest = rrds.fetch(mrtg, "AVERAGE", 300, 800)
        assert (series.kind, series.direction, series.interval, series.coarse) == ("traffic", direction, 300, False)
        assert series.times.tolist() == ((ends - 300) * SECOND).tolist()
        assert series.values == pytest.approx(finest[name] * 8)
        for seconds in (1800, 7200, 86400):
            (ends, means), (_, peaks) = (rrds.fetch(mrtg, function, seconds, 800) for function in ("AVERAGE", "MAX"))
            known, own = ~np.isnan(means[name]), series.archives[series.archives["seconds"] == seconds]
            assert own["time"].tolist() == ((ends[known] - seconds) * SECOND).tolist()
            assert own["value"] == pytest.approx(means[name][known] * 8)
            assert own["peak"] == pytest.approx(peaks[name][known] * 8)


def test_an_hourly_backtest_gets_every_hour_that_an_archive_of_two_hours_or_less_shows(mrtg):
    times, values = read(mrtg.read_bytes()).with_archives()
    hours = np.unique(times // HOUR)
    assert (len(hours), hours[-1] - hours[0]) == (1602, 1601)
    assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("tool", "names"), [("Cacti", ("traffic_in", "traffic_out")), ("LibreNMS", ("INOCTETS", "OUTOCTETS"))]
)
def test_known_layouts_need_no_flags_and_a_flag_picks_one_direction(tmp_path, tool, names):
    _, rates = rrds.link(path := tmp_path / "port.rrd", END, 1, names, "DERIVE", archives=SMALL)
    both = read(path.read_bytes())
    assert (both.format, both.direction, both.reverse.direction) == (f"{tool} RRD", "in", "out")
    assert both.values == pytest.approx(rates[-20:])
    for flags in ({"direction": "out"}, {"column": names[1].lower()}, {"column": "2"}):
        one = read(path.read_bytes(), **flags)
        assert (one.direction, one.reverse) == ("out", None)
        assert one.values == pytest.approx(rates[-20:] / 4)
    assert read(path.read_bytes(), unit="bit/s").reverse.values == pytest.approx(rates[-20:] / 32)


def test_smokeping_gives_medians_in_ms_with_real_losses_and_no_others(tmp_path):
    pings, times = rrds.rounds(48, loss=0), rrds.ends(END, 1)[-48:]
    pings[10], pings[20, :5] = np.nan, np.nan
    polled = np.r_[:30, 36:48]
    series = read(rrds.smokeping(tmp_path / "web.rrd", times[polled], pings[polled], ((1, 60), (12, 9))).read_bytes())
    kept = np.r_[:30, 37:48]  # rrdtool does not trust the first update after a silence
    assert series.times.tolist() == ((times[kept] - 300) * SECOND).tolist()
    assert np.flatnonzero(np.isnan(series.values)).tolist() == [10]
    assert series.values[0] == pytest.approx(np.sort(pings[0])[10])
    assert (series.rounds.size, series.rounds.lost.sum(), series.coarse) == (20, 25, False)
    assert np.nanmax(series.rounds.replies) == pytest.approx(np.nanmax(pings[kept]))
    _, hourly = rrds.fetch(tmp_path / "web.rrd", "AVERAGE", 3600, 9)
    assert series.archives["loss"] == pytest.approx(hourly["loss"][~np.isnan(hourly["loss"])] / 20)


def test_librenms_pings_are_means_and_its_zeros_are_no_delay(tmp_path):
    rows = [[12, 3, 3, 10, 15], [0, 3, 0, 0, 0], [14, 3, 3, 11, 19]]
    names = [f"{name}:GAUGE" for name in ("avg", "xmt", "rcv", "min", "max")]
    series = read(rrds.make(tmp_path / "icmp-perf.rrd", names, rrds.ends(END, 1)[-3:], rows, SMALL[:1]).read_bytes())
    assert (series.kind, series.coarse) == ("delay", True)
    np.testing.assert_equal(series.coarse_history()[["value", "loss"]].tolist(), [(12, 0), (np.nan, 1), (14, 0)])
    assert series.coarse_history()["peak"][-1] == 19
    older = rrds.make(tmp_path / "ping-perf.rrd", ["ping:GAUGE"], rrds.ends(END, 1)[-3:], [12, 0, 14], SMALL[:1])
    np.testing.assert_equal(
        read(older.read_bytes()).coarse_history()[["value", "loss"]].tolist(), [(12, 0), (np.nan, 1), (14, 0)]
    )


def test_an_unknown_layout_needs_its_column_and_unit_and_its_unknown_rows_are_no_losses(tmp_path):
    rows = [[0.011, 5], [np.nan, 5], [0.013, 5]]
    data = rrds.make(tmp_path / "own.rrd", ["rta:GAUGE", "pl:GAUGE"], rrds.ends(END, 1)[-3:], rows, SMALL).read_bytes()
    for flags, advice in (
        ({}, "--column with one of 'rta', 'pl'"),
        ({"column": "rta"}, "--unit"),
        ({"column": "x"}, "'rta'"),
    ):
        with pytest.raises(UsageError, match=advice):
            read(data, **flags)
    assert read(data, column="rta", unit="s").values == pytest.approx([11, 13])


@pytest.mark.parametrize("flags", [{"kind": "delay"}, {"unit": "ms"}, {"unit": "cubits"}, {"counter": True}])
def test_a_flag_that_contradicts_the_file_is_refused(small, flags):
    with pytest.raises(UsageError):
        read(small.read_bytes(), **flags)


def test_when_the_fine_archives_have_emptied_the_coarse_ones_are_still_read(tmp_path):
    rrds.link(path := tmp_path / "port.rrd", END, 10, kind="GAUGE", archives=((1, 50), (288, 30)))
    rrds.rrdtool("update", path, f"{END + 86400}:U:U")
    series = read(path.read_bytes())
    assert (series.interval, series.coarse, len(series.coarse_history())) == (86400, True, 10)
    assert noted(series, "gauge")
    rrds.rrdtool("update", path, f"{END + 99 * 86400}:U:U")
    with pytest.raises(DelaycastError, match="no known value of ds0 or ds1"):
        read(path.read_bytes())


@pytest.mark.parametrize("architecture", ["armhf", "i386", "s390x"])
def test_a_file_from_another_architecture_reads_as_its_own_dump_does(architecture):
    """Debian's rrdtool for that architecture made both."""
    native, dump = (
        read(gzip.decompress((Path(__file__).with_name("rrds") / f"{architecture}.{form}.gz").read_bytes()))
        for form in ("rrd", "xml")
    )
    assert (len(native.values), native.times.tolist()) == (20, dump.times.tolist())
    assert native.reverse.values == pytest.approx(dump.reverse.values)
    assert native.archives["peak"] == pytest.approx(dump.archives["peak"])


def test_a_file_that_is_cut_anywhere_is_refused_as_such(small):
    for data, first in ((small.read_bytes(), 4), (rrds.dumped(small).read_bytes().strip(), 200)):
        for size in range(first, len(data), 37):
            with pytest.raises(DelaycastError, match="cut short"):
                read(data[:size])


def test_an_unknown_architecture_is_refused_with_what_to_do(small):
    data = small.read_bytes()
    with pytest.raises(DelaycastError, match=r"unknown architecture.*rrdtool dump"):
        read(data[:16] + data[20:24] + data[16:20] + data[24:])


@settings(max_examples=300)
@given(dump=st.booleans(), place=st.floats(0, 1, exclude_max=True), junk=st.binary(min_size=1, max_size=8))
def test_damage_is_refused_or_leaves_sound_values(small, dump, place, junk):
    data = (small.with_suffix(".xml") if dump else small).read_bytes()
    at = int(200 * dump + place * (len(data) - 200))
    try:
        series = read(data[:at] + junk + data[at + len(junk) :])
    except DelaycastError:
        return
    assert not (series.values < 0).any()
    assert not np.isinf(series.values).any()
    assert (np.diff(series.times) > 0).all()


@pytest.mark.parametrize("declared", ['"aaaaaaaaaa"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_never_expanded(declared):
    with pytest.raises(DelaycastError, match="entities"):
        read(f'<?xml version="1.0"?><!DOCTYPE rrd [<!ENTITY a {declared}>]><rrd><step>&a;</step></rrd>')


@pytest.mark.parametrize("header", ["none", "xsd"])
def test_each_header_of_a_dump_is_read(small, header):
    dump = rrds.rrdtool("dump", small, "--header", header)
    assert read(dump).values == pytest.approx(read(small.read_bytes()).values)


def test_a_dump_as_powershell_or_a_german_locale_saves_it(small):
    dump = rrds.rrdtool("dump", small).decode()
    for saved in dump.encode("utf-16"), re.sub(r"(?<=<v>[0-9])\.", ",", dump):
        assert read(saved).values == pytest.approx(read(small.read_bytes()).values)
    with pytest.raises(DelaycastError, match="no RRD's dump"):
        read(dump.replace("rrd>", "xport>"))
