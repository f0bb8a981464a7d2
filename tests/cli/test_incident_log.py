"""`delaycast incidents` with no daemon: on imported history, and on stores that hold a great deal."""

import os
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest

from delaycast.incidents.incident import Incident, Member
from delaycast.incidents.summary import summarised
from delaycast.records import SECOND
from delaycast.series import DELAY, Series
from delaycast.store import catalog, incidents
from delaycast.store.opening import open_store
from tests.rig.daemon import PROGRAM, Daemon

EVENING = int(datetime(2024, 3, 9, 14, tzinfo=UTC).timestamp())
"""23:00 in Tokyo."""
TOKYO = {"TZ": "Asia/Tokyo"}
NIGHT = "--since", "2024-03-09 23:00", "--until", "2024-03-10 01:00"


def imported(folder):
    """Two hours of a host that is down from 23:10 to 23:14 and from 23:58 to 00:03, and of one that never is."""
    tool, seconds = Daemon(folder), np.arange(0, 7200, 2)
    for name, outages in (("web", [(600, 840), (3480, 3780)]), ("calm", [])):
        values = np.random.default_rng(1).normal(20, 0.5, len(seconds)).round(2).astype(object)
        for start, end in outages:
            values[(start <= seconds) & (seconds < end)] = ""
        rows = "".join(f"{EVENING + second},{value}\n" for second, value in zip(seconds, values, strict=True))
        (folder / "log.csv").write_text(f"time,rtt_ms\n{rows}")
        tool.output("import", folder / "log.csv", "--target", name)
    return tool


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("night"))


def log(tool, *arguments, **environment):
    done = tool.command("incidents", *arguments, env=os.environ | TOKYO | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def on_a_terminal(*command):
    (ours, theirs), text = os.openpty(), b""
    with subprocess.Popen(command, stdout=theirs), os.fdopen(ours, "rb", 0) as screen, suppress(OSError):
        os.close(theirs)
        while part := screen.read(65536):
            text += part
    return text.decode()


def test_last_night_reads_as_a_log_in_local_time(night):
    day, first, second, _, total = log(night, *NIGHT).splitlines()
    assert day == "Sat 9 Mar 2024"
    assert first.split()[:7] == ["23:10:00", "to", "23:14:00", "down", "web", "was", "down"]
    assert second.split()[:5] == ["23:58:00", "to", "Sun", "00:03", "down"]
    assert total == "2 incidents from Sat 9 Mar 2024 23:00 to Sun 10 Mar 2024 01:00 JST: 2 down."
    assert max(map(len, log(night, *NIGHT, COLUMNS="60").splitlines())) <= 60


def test_a_gap_is_told_to_the_minute(tmp_path):
    (tmp_path / "log.csv").write_text("time,rtt_ms\n" + "".join(f"{EVENING + 1500 + n},20\n" for n in range(600)))
    (tool := Daemon(tmp_path)).output("import", tmp_path / "log.csv", "--target", "web")
    assert "nothing from Sat 9 Mar 2024 20:00 to 23:25." in log(tool, "--since", "2024-03-09 20:00", *NIGHT[2:])


def test_the_json_is_in_utc_and_has_what_overlaps_the_range(night):
    found = night.json("incidents", "--since", "2024-03-09T14:12Z", "--until", "2024-03-09T14:30Z")
    (incident,) = found["incidents"]
    assert (incident["kind"], incident["targets"], found["running"]) == ("down", ["web"], False)
    assert (incident["start"], incident["end"]) == ("2024-03-09T14:10:00.000Z", "2024-03-09T14:14:00.000Z")
    assert found["measured_seconds"] == pytest.approx(18 * 60, abs=2)


def test_no_incidents_is_told_from_no_measurements(night):
    assert log(night, "calm", *NIGHT).splitlines() == [
        "No incidents are on record for calm from Sat 9 Mar 2024 23:00 to Sun 10 Mar 2024 01:00 JST."
    ]
    morning = log(night, "calm", *NIGHT[:3], "2024-03-10 07:00")
    assert "Only 2 h of that time was measured, and nothing from Sun 10 Mar 2024 01:00 to 07:00." in morning
    today = log(night)
    assert "Nothing was measured" in today
    assert "add --since 2024-03-09" in today
    assert len(night.json("incidents", "--until", "2024-03-10T14:12Z")["incidents"]) == 2
    assert night.json("incidents", "--until", "2999-01-01")["incidents"] == []
    assert "No daemon is running" in log(night, "--open")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["wbe"], 1, "did you mean web"),
        (["--since", "lately"], 2, "--since"),
        (["--since", "1h", "--until", "2h"], 2, "not after"),
        (["--since", "2999-01-01"], 2, "not in the past"),
        (["--open", "--until", "1h"], 2, "not both"),
    ],
)
def test_a_bad_question_gets_a_plain_answer(night, arguments, status, words):
    done = night.command("incidents", *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr


def test_a_huge_group_is_one_line_and_a_long_list_is_cut_short_on_a_terminal(tmp_path):
    tool, start = imported(tmp_path), (int(time.time()) - 7200) * SECOND
    with open_store(tool.state, write=True) as db:
        hosts = catalog.register(db, [Series(DELAY, f"h{n}\x1b[2J", "", 1, {}, {}) for n in range(10_000)])

        def down(name, own, start, end):
            return summarised(Incident(name, "down", start, end, "", tuple(Member(h, "down", start, end) for h in own)))

        small = (down(str(n), hosts[:1], start + n * SECOND, start + n * SECOND + 1) for n in range(1000))
        incidents.save(db, [*small, down("all", hosts, start + 3000 * SECOND, None)], 0)
    tool.output("silence", "h*", "--for", "1h")
    _, line, _, total, stopped = log(tool, "h9999", "--open").splitlines()
    assert len(line) < 300
    assert all(words in line for words in ("still open", "10,000 hosts", "h9999\\x1b[2J itself", "Silenced."))
    assert (total, "may be over" in stopped) == ("1 open incident for h9999: 1 down.", True)
    piped = log(tool)
    assert (piped.count(" down  "), piped.count("Silenced")) == (1001, 1)
    shown = on_a_terminal(PROGRAM, "incidents", "--state-dir", tool.state)
    assert shown.count(" down  ") == 200
    assert "1,001 incidents" in shown
