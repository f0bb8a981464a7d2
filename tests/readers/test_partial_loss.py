"""Tables whose rows each sum up a round of probes."""

import numpy as np
import pytest

from tests.readers.helpers import START, noted, read, values

LOST = [0, 1, 0, 5, 2]
DELAYS = [20, 21, 22, None, 24]


def table(header, cell, lost=LOST, order=1):
    rows = [f"{START + 60 * n},{'' if own == 5 else 20 + n},{cell(own)}" for n, own in enumerate(lost)]
    return "\n".join([f"time,{header}", *rows[::order]])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("loss_pct", lambda lost: 20 * lost),
        ("Loss (%)", lambda lost: f"{20 * lost}.0"),
        ("loss", lambda lost: f"{20 * lost}%"),
        ("packet_loss", lambda lost: 20 * lost),
        ("loss", lambda lost: lost / 5),
        ("lost", str),
        ("sent,lost", lambda lost: f"5,{lost}"),
        ("packets_transmitted,packets_received,percent_packet_loss", lambda lost: f"5,{5 - lost},{20 * lost}"),
    ],
)
def test_a_round_s_loss_is_kept_however_it_is_written(header, cell, order):
    series = read(table(f"rtt_ms,{header}", cell, order=order))
    assert values(series) == DELAYS
    assert (series.rounds.size, series.rounds.lost.round(6).tolist()) == (5, LOST)
    assert noted(series, "32% were lost")


def test_a_loss_that_could_be_a_count_or_a_share_is_named_and_left_out():
    series = read(table("rtt_ms,loss", str, [0, 2, 0, 3]))
    assert series.rounds is None
    assert noted(series, "could be a count or a share")


@pytest.mark.parametrize("cell", [lambda lost: int(lost == 5), lambda lost: 100 * (lost == 5)])
def test_rows_that_are_lost_whole_or_not_at_all_stay_single_probes(cell):
    series = read(table("rtt_ms,loss", cell))
    assert (values(series), series.rounds, series.notes) == (DELAYS, None, [])


@pytest.mark.parametrize("header", ["sent,received", "sent,lost", "lost", "loss_pct"])
def test_running_totals_beside_single_probes_are_no_rounds(header):
    silent = np.isin(np.arange(40), [5, 6, 20, 31])
    sent, lost = np.arange(1, 41), silent.cumsum()
    columns = {"sent": sent, "received": sent - lost, "lost": lost, "loss_pct": (100 * lost / sent).round(1)}
    cells = zip(START + sent, np.where(silent, "", "20"), *(columns[name] for name in header.split(",")), strict=True)
    series = read("\n".join([f"time,rtt_ms,{header}", *(",".join(map(str, row)) for row in cells)]))
    assert (series.rounds, values(series).count(None)) == (None, 4)


def test_hourly_means_keep_their_loss_as_coarse_history():
    rows = (f"{START + 3600 * n},20,{loss}\n" for n, loss in enumerate([0, 2, 50]))
    means = read("time,mean_rtt_ms,loss_pct\n" + "".join(rows)).coarse_history()
    np.testing.assert_allclose(means["loss"], [0, 0.02, 0.5])
    assert means["value"].tolist() == [20] * 3
