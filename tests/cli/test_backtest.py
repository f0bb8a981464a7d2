import csv
import json
import os
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from delaycast.cli import backtest as command
from delaycast.cli import comparison
from delaycast.errors import DelaycastError, UsageError

START = 1_767_225_600


def run(*arguments, stdin=None, **environment):
    app = typer.Typer()
    app.command()(command.backtest)
    result = CliRunner().invoke(app, list(map(str, arguments)), stdin, environment, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write(path, name, times, values):
    rows = (f"{START + time},{value:.3f}".replace("nan", "") for time, value in zip(times, values, strict=True))
    path.write_text("\n".join([f"time,{name}", *rows]))
    return path


def rows_of(path):
    with path.open() as stream:
        return list(csv.DictReader(stream))


def moments(rows):
    return [round(datetime.fromisoformat(row["time"]).timestamp() - START, 3) for row in rows]


@pytest.fixture
def delays(tmp_path):
    values = 20 + np.random.default_rng(0).exponential(2, 200)
    values[[50, 51]] = np.nan
    return write(tmp_path / "delays.csv", "rtt_ms", np.arange(200) * 1.25, values)


@pytest.fixture
def days(tmp_path):
    hours = np.arange(4 * 48) / 2
    values = 5e6 + 2e6 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(0, 1e5, len(hours))
    return write(tmp_path / "days.csv", "value", hours * 3600, values)


def test_it_says_what_it_read_and_compares_four_models(delays):
    lines = run(delays).splitlines()
    assert lines[1].startswith("198 replies, 2 lost (1.0%), median 21.")
    top = next(at for at, line in enumerate(lines) if line.startswith("MODEL"))
    assert [line.split()[0] for line in lines[top + 1 : top + 5]] == ["auto", "pso-bp", "paper", "naive"]


def test_the_scores_are_those_of_the_rows_written(delays, tmp_path):
    document = json.loads(run(delays, "--json", "--out", tmp_path / "out.csv"))
    rows = rows_of(tmp_path / "out.csv")
    assert (document["input"]["replies"], document["input"]["lost"]) == (198, 2)
    assert moments(rows) == [1.25 * at for at in range(1, 200)]
    assert [row["actual"] for row in rows[49:51]] == ["", ""]
    for model, column in ("auto", "forecast"), ("naive", "naive"):
        errors = [abs(float(row["actual"]) - float(row[column])) for row in rows if row["actual"]]
        assert document["scores"][model]["mae"] == pytest.approx(np.mean(errors), rel=1e-4)
    assert document["scores"]["auto"]["to_naive"] < 0.9


@pytest.mark.parametrize(
    ("model", "shown"), [("bp", ["bp", "paper", "naive"]), ("naive", ["naive", "pso-bp", "paper"])]
)
def test_another_model_heads_the_table(delays, model, shown):
    assert list(json.loads(run(delays, "--json", "--model", model))["scores"]) == shown


def test_a_long_file_is_compared_on_its_end(delays, monkeypatch):
    monkeypatch.setattr(comparison, "_STRETCH", 40)
    monkeypatch.setattr(comparison, "_LEAD_IN", 60)
    document = json.loads(run(delays, "--json"))
    assert [found["samples"] for found in document["scores"].values()] == [40] * 4
    assert document["overall"]["samples"] == 197
    assert "the last 40 samples" in run(delays)


def test_a_short_log_on_standard_input():
    log = "64 bytes from ::1: icmp_seq=1 time=4 ms\n64 bytes from ::1: icmp_seq=3 time=6 ms\n"
    document = json.loads(run("-", "--json", stdin=log))
    assert document["input"] | {"replies": 2, "lost": 1, "median": 5, "first": None} == document["input"]
    assert document["scores"] is None
    assert "assumed to be 2s apart" in run("-", "--interval", "2s", stdin=log)


def test_traffic_keeps_its_own_stamps_across_a_gap(tmp_path):
    times = [0, 10, 21, 30, 90, 100]
    file = write(tmp_path / "rates.csv", "bps", times, [5, 3, 6, 2, 7, 1])
    rows = list(csv.DictReader(run(file, "--out", "-").splitlines()))
    assert (moments(rows), [row["actual"] for row in rows]) == (times[1:], list("36271"))


def test_day_ahead_forecasts_hours_and_shows_no_made_up_unit(days, tmp_path):
    text = run(days, "--day-ahead", "--out", tmp_path / "out.csv")
    assert moments(rows_of(tmp_path / "out.csv")) == [3600 * hour for hour in range(24, 96)]
    assert "de-bp" in text
    assert "bit/s" not in text
    assert "Mbit/s" in run(days, "--kind", "traffic", "--unit", "bps")


def test_days_adds_the_peak_of_each_period(tmp_path):
    hours = np.arange(12 * 24)
    rates = 5e6 * np.exp(np.random.default_rng(0).normal(0, 0.3, len(hours)))
    file = write(tmp_path / "rates.csv", "bps", hours * 3600, rates)
    document = json.loads(run(file, "--days", "3", "--model", "paper", "--json", "--out", tmp_path / "out.csv"))
    rows = rows_of(tmp_path / "out.csv")
    first = -(START // 86400) % 3 * 24
    assert moments(rows)[0] == 3600 * (first or 72)
    periods = [rows[at : at + 72] for at in range(0, len(rows) - 71, 72)]
    assert all(len({(row["peak"], row["peak_lower"], row["peak_upper"]) for row in one}) == 1 for one in periods)
    errors = [abs(max(float(row["actual"]) for row in one) - float(one[0]["peak"])) for one in periods]
    assert document["peak"]["mae"] == pytest.approx(np.mean(errors[-document["peak"]["periods"] :]), rel=1e-4)


def test_day_ahead_takes_delay_by_its_hourly_median(tmp_path):
    file = write(tmp_path / "delays.csv", "rtt_ms", np.arange(48 * 3) * 1200, [20, 900, 21] * 48)
    assert "pso-bp neural network's share" in run(file, "--day-ahead", "--out", tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.csv")
    assert [row["actual"] for row in rows] == ["21"] * 24
    assert "peak" not in rows[0]


def test_the_input_is_never_overwritten(delays, tmp_path):
    before = delays.read_bytes()
    (tmp_path / "link.png").symlink_to(delays)
    for flag, path in ("--out", delays), ("--plot", tmp_path / "link.png"):
        with pytest.raises(UsageError, match="the file being read"):
            run(delays, flag, path)
    with delays.open() as stream:
        arguments = [sys.executable, "-m", "delaycast", "backtest", "-", "--out", delays]
        done = subprocess.run(arguments, stdin=stream, capture_output=True, text=True, check=False)
    assert (done.returncode, "the file being read" in done.stderr) == (2, True)
    assert delays.read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--day-ahead", "--days", "7"], "only one"),
        (["--out", "no/such/folder.csv"], "no folder"),
        (["--plot", "picture.docx"], "should end in"),
        (["--interval", "soon"], "not a duration"),
        (["--interval", "0"], "between"),
        (["--timezone", "Mars/Olympus"], "not a time zone"),
        (["--timezone", "UTC+99"], "not a time zone"),
    ],
)
def test_bad_flags(delays, flags, message):
    with pytest.raises(UsageError, match=message):
        run(delays, *flags)


def test_a_missing_file(tmp_path):
    with pytest.raises(DelaycastError, match="No such file"):
        run(tmp_path / "absent.csv")


def test_missing_matplotlib_is_reported_before_the_file_is_read(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(DelaycastError, match="needs matplotlib"):
        run(tmp_path / "absent.csv", "--plot", tmp_path / "plot.png")


def test_made_up_times_end_when_the_file_was_written(tmp_path):
    file = tmp_path / "column.txt"
    file.write_text("5\n3\n4\n")
    os.utime(file, (START, START))
    assert moments(csv.DictReader(run(file, "--out", "-").splitlines())) == [-1, 0]


def test_a_narrow_terminal_loses_no_column(delays):
    table = run(delays, COLUMNS="30", NO_COLOR="1").split("\n\n", 1)[1]
    assert max(map(len, table.splitlines())) <= 30
    assert all(heading in table for heading in ("MAE", "RMSE", "MAPE", "NAIVE", "COVERAGE"))


@pytest.mark.parametrize("values", [[np.nan] * 3, [5.0], [7.0] * 30, [20, 21, np.nan, 900, 22] * 200], ids=len)
def test_plots_show_names_as_text(tmp_path, values):
    matplotlib = pytest.importorskip("matplotlib")
    name = r"rtt $\bad$ [red]"
    file = write(tmp_path / "delays.csv", name, range(len(values)), values)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert name in run(file, "--plot", tmp_path / "plot.svg")
    picture = (tmp_path / "plot.svg").read_text()
    assert all(text in picture for text in (name, "90% interval", "Actual minus forecast"))
    assert ("% lost)" in picture) == (">lost<" in picture) == np.isnan(values).any()
    assert ("The last 168" in picture) == (len(values) == 1000)


def test_a_png(days, tmp_path):
    pytest.importorskip("matplotlib")
    run(days, "--day-ahead", "--plot", tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_an_offset_is_east_of_greenwich():
    document = json.loads(run("-", "--json", "--timezone", "UTC+2", stdin="time,rtt\n2026-01-01 02:00,5\n"))
    assert document["input"]["first"] == "2026-01-01T00:00:00.000Z"
