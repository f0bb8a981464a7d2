"""Files as neighbouring tools save them, read through the command's own flags."""

import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from delaycast.cli import app
from delaycast.errors import DelaycastError

SAMPLES = Path(__file__).parent / "samples"
TEN = "2026-03-14T10:00:00.000Z"
ROUTER = {"replies": 11, "lost": 1, "median": 14.282}
SAR = {"kind": "traffic", "direction": "in", "replies": 12, "median": 7.67689e6}

RESULTS = {
    "irtt-microseconds.log": {"replies": 14, "lost": 0, "median": 0.6215},
    "psping-icmp.log": {"replies": 10, "lost": 1, "median": 19.73},
    "tcping-no-response.log": {"replies": 9, "lost": 3, "median": 21.998},
    "rrdtool-fetch-smokeping.txt --column median --unit s": {
        "replies": 13,
        "lost": 0,
        "median": 21.28,
        "interval": 300,
        "first": TEN,
    },
    "ifstat.txt --direction in": {"replies": 12, "median": 7.77861e6, "unit": "bit/s"},
    "test-connection-5.txt --column 'Time(ms)'": {"replies": 12, "lost": 0, "median": 21},
    "sar-dev.txt --column rxkB/s": SAR | {"first": "2026-03-14T10:01:00.000Z"},
    "grafana-octets-times-8.csv": {"median": 8.33365e6, "unit": "bit/s"},
    "sadf-dev.csv --column rxkB/s": SAR,
    "ping-D-O-unreachable.log": {
        "replies": 5,
        "lost": 15,
        "interval": 1,
        "first": "2026-03-14T10:00:00.020Z",
        "last": "2026-03-14T10:00:19.012Z",
    },
    "test-connection-7.txt --column Latency --host 192.0.2.7": {"replies": 10, "lost": 2, "median": 24},
    "test-connection-7.txt": {"replies": 10, "lost": 2, "median": 24},
    "speedtest-cli.csv --column Ping --one-series": {"replies": 14, "interval": 3600, "median": 43.4795},
    "serial-days-2h.csv": {"interval": 7200, "first": "2026-03-14T00:00:00.000Z"},
    "utf8-name.csv": {"name": "Łódź"},
    "utf8-name.csv --host Łódź": {"replies": 24},
    "mikrotik-7.log": ROUTER,
    "mikrotik-7.log --column TIME --host 192.0.2.7": ROUTER,
    "pingplotter.csv --host web.example": {"replies": 12, "lost": 0, "median": 23.845},
}


def facts(command):
    file, *flags = shlex.split(command)
    arguments = ["backtest", str(SAMPLES / file), "--json", "--model", "naive", *flags]
    return json.loads(CliRunner().invoke(app.build(arguments), arguments, catch_exceptions=False).stdout)["input"]


@pytest.mark.parametrize(("command", "expected"), RESULTS.items(), ids=RESULTS)
def test_a_sample_gives_its_result(command, expected):
    found = facts(command)
    found["median"] = pytest.approx(found["median"], rel=1e-6)
    assert {key: found[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("command", "message"),
    [("status-only.csv", "no column of numbers"), ("speedtest-cli.csv --column Ping", "give --one-series")],
)
def test_a_sample_is_refused(command, message):
    with pytest.raises(DelaycastError, match=message):
        facts(command)
