"""Incidents in old data, through `backtest` and `import`."""

import json
import time
from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from delaycast.engine.past_incidents import Judging, episodes_in
from delaycast.readers import Recording
from delaycast.readers.recording import Rounds
from delaycast.records import DAY, HOUR, SECOND
from delaycast.units import format_time
from tests.incidents.made_up import START, calm, dead, losing, outcomes
from tests.rig.daemon import Daemon

BEGAN = int(time.time()) - 3 * 86_400
NIGHT = np.concatenate(
    [calm(600), dead(120), calm(600), calm(300, 81), calm(600), losing(600, 0.2), calm(600), dead(90)]
)


@pytest.fixture
def tool(tmp_path):
    with Daemon(tmp_path) as daemon:
        yield daemon


def written(tool, values):
    path = tool.folder / "web.csv"
    rows = (f"{BEGAN + at},{value:.3f}\n" for at, value in enumerate(values))
    path.write_text("time,rtt_ms\n" + "".join(rows).replace("nan", ""))
    return path


def stored(tool):
    return tool.json("incidents", "--since", "7d")["incidents"]


def recording(values, interval, **more):
    times = START + np.arange(len(values)) * interval * SECOND
    return Recording(times, values, "delay", interval, True, True, None, "CSV", **more)


def test_backtest_and_import_find_the_same_and_leave_none_open(tool):
    path = written(tool, NIGHT)
    done = tool.run("backtest", path, "--model", "naive", "--plot", "web.svg", "--json", check=True)
    found = json.loads(done.stdout)["incidents"]
    assert [one["kind"] for one in found] == ["down", "slow", "lossy", "down"]
    assert (found[0]["start"], found[0]["end"]) == tuple(format_time((BEGAN + at) * SECOND) for at in (600, 720))
    assert "end of the data" in found[-1]["summary"]
    assert "<!-- lossy -->" in (tool.folder / "web.svg").read_text()

    arguments = "import", path, "--target", "web"
    assert "Would record 4 incidents: 2 down, 1 lossy, 1 slow." in tool.output(*arguments, "--dry-run")
    tool.output(*arguments)
    assert "incident" not in tool.output(*arguments)
    outline = [[(one["kind"], one["start"], one["end"]) for one in own] for own in (found, stored(tool))]
    assert outline[0] == outline[1]


def test_a_grown_log_carries_its_last_incident_on_and_replace_drops_them(tool):
    tool.configure(incidents={"hold": "5s"}, ping={"hosts": [{"name": "web", "address": "127.0.0.1", "threshold": 50}]})
    values = np.concatenate([calm(100), calm(20, 81), calm(100), dead(20), calm(100)])
    tool.output("import", written(tool, values[:230]), "--target", "web")
    before = stored(tool)
    tool.output("import", written(tool, values), "--target", "web")
    after = stored(tool)
    assert [(one["id"], one["kind"]) for one in after] == [(before[0]["id"], "threshold"), (before[1]["id"], "down")]
    assert after[1]["end"] == format_time((BEGAN + 240) * SECOND)
    tool.output("import", written(tool, calm(300)), "--target", "web", "--replace")
    assert stored(tool) == []


@pytest.mark.parametrize("zone", [UTC, ZoneInfo("Asia/Kolkata")])
def test_a_path_that_is_slow_every_evening_is_slow_only_at_other_times(zone):
    hours = np.arange(14 * 288) / 12
    values = calm(len(hours)) + 60 * ((hours % 24 >= 18.5) & (hours % 24 < 22.5))
    values[12 * 288 + 60 : 12 * 288 + 84] += 60
    found = episodes_in(recording(values, 300), Judging(zone, "auto"))
    assert [(one.start - START, one.end - one.start) for one in found if one.start > START + 4 * DAY] == [
        (12 * DAY + 5 * HOUR, 2 * HOUR)
    ]


def test_rounds_count_each_of_their_probes():
    values, lost = calm(200), np.zeros(200)
    values[20], lost[20], lost[50:70], lost[100], values[150] = np.nan, 20, 3, 2, 300
    read = recording(values, 300, rounds=Rounds(20, lost, np.zeros((200, 20))))
    assert outcomes(episodes_in(read, Judging(UTC, "auto")), 300) == [("down", 20, 21), ("lossy", 50, 70)]
