"""The commands on a store that no daemon is running on."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from delaycast import default_places
from delaycast.cli.app import COMMANDS
from delaycast.cli.stores import Stores
from delaycast.series import DELAY
from delaycast.store.database import Database
from tests.rig.daemon import PROGRAM, Daemon
from tests.rig.netns import Namespace
from tests.rig.processes import spawn

ODD = '=cmd|"[bold]nan,%s'


@pytest.fixture
def tool(tmp_path):
    return Daemon(tmp_path)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with Namespace(), Daemon(tmp_path_factory.mktemp("filled")) as daemon:
        hosts = [{"name": "web", "address": "127.0.0.2", "labels": {"site": "Lab"}}, {"name": ODD, "address": "::1"}]
        # A time-out this long keeps the samples from going stale while the tests run.
        ping = {"interval": "100ms", "timeout": "1m", "hosts": hosts}
        daemon.configure(ping=ping, traffic={"interval": "200ms", "interfaces": ["lo"]})
        daemon.start("--duration", "3s").process.wait(60)
    return daemon


def hourly_traffic(path, days=16, end=None):
    end = int(end or time.time()) // 3600 * 3600
    stamps = np.arange(end - days * 86400, end, 3600)
    rates = 100 + 80 * np.cos((stamps % 86400 / 3600 - 20) * np.pi / 12)
    path.write_text(
        "time,value\n" + "".join(f"{stamp},{rate:.1f}\n" for stamp, rate in zip(stamps, rates, strict=True))
    )
    return path, "--target", "wan", "--kind", "traffic"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(tool, command):
    assert f"delaycast {command}" in tool.run(command, "--help").stdout.partition("Examples:")[2]


def test_a_32_bit_python_is_refused_plainly():
    code = "import sys; from delaycast.__main__ import main; sys.maxsize = 2**31 - 1; main()"
    done = subprocess.run([sys.executable, "-c", code, "check"], capture_output=True, text=True)
    assert (done.returncode, "needs a 64-bit one" in done.stderr) == (1, True)


def test_version_and_usage_errors(tool):
    assert tool.run("--version").stdout.startswith("delaycast 0.")
    assert tool.run("predcit").returncode == tool.run("run", "--interval", "soon").returncode == 2
    assert tool.run("status", "--config", "nope.toml").returncode == tool.run("run", "bad host").returncode == 2
    assert "`delaycast run` makes one" in tool.run("status").stderr


@pytest.mark.parametrize(
    ("pattern", "targets"), [("WE", {"web"}), ("site=lab", {"web"}), ("lab", {"web"}), ("l?", {"lo"}), (ODD, {ODD})]
)
def test_status_filters_by_name_or_label(filled, pattern, targets):
    assert {entry["target"] for entry in filled.json("status", pattern)["targets"]} == targets


@pytest.mark.parametrize("command", ["status", "export", "traffic"])
def test_a_mistyped_target_gets_a_suggestion(filled, command):
    done = filled.command(command, "loo")
    assert (done.returncode, done.stdout) == (1, "")
    assert "did you mean lo?" in done.stderr


def test_predict_suggests_too_and_states_its_longest_horizon(filled, netns):
    assert "did you mean web?" in filled.command("predict", "webb").stderr
    assert "delaycast traffic" in filled.command("predict", "lo").stderr
    assert "Warming up" in filled.output("predict", "web", "--horizon", "1h")
    assert "at most 30 days" in filled.command("predict", "web", "--horizon", "5w").stderr


def test_names_stay_text_in_csv_and_on_the_terminal(filled):
    assert {row["target"] for row in filled.export()} == {"web", f"'{ODD}"}
    assert ODD in filled.output("status")
    assert ODD in filled.output("predict", ODD)


def test_an_ascii_locale_is_no_obstacle(filled):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "┤" in filled.command("predict", "web", env=environment, encoding="utf-8").stdout


def test_export_has_its_columns_and_honours_kind_and_since(filled):
    assert filled.output("export").startswith("time,target,actual,lost,forecast,lower,upper")
    traffic = filled.export("--kind", "traffic")
    assert {row["direction"] for row in traffic} == {"in", "out"}
    assert filled.export("lo") == traffic
    rows = filled.export("web")
    assert filled.export("web", "--since", rows[5]["time"]) == rows[5:]
    assert filled.export("web", "--since", "1d") == rows
    assert filled.export("web", "--since", "1ms") == []


@pytest.mark.parametrize("width", [40, 60, 80])
@pytest.mark.parametrize("command", [("status",), ("predict", "web", "--horizon", "2s")])
def test_output_fits_a_narrow_terminal(filled, command, width):
    lines = filled.command(*command, env=os.environ | {"COLUMNS": str(width)}).stdout.splitlines()
    assert len(lines) > 4
    assert max(len(line) for line in lines if "/" not in line or "bit/s" in line) <= width


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_is_for_terminals_and_yields_to_no_color(filled, no_color, coloured):
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([PROGRAM, "status", "--state-dir", filled.state], stdout=theirs, env=environment, check=True)
    assert (b"\x1b[" in os.read(ours, 65536)) == coloured
    assert "\x1b" not in filled.output("predict", "web")
    os.close(ours)
    os.close(theirs)


def test_a_closed_pipe_and_ctrl_c_are_quiet(filled):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with spawn(PROGRAM, "export", "--state-dir", filled.state, **pipes) as export:
        export.stdout.close()
        assert export.stderr.read() == b""
    with spawn(PROGRAM, "status", "--watch", "--state-dir", filled.state, **pipes) as watch:
        assert watch.stdout.readline().startswith(b"TARGET")
        watch.send_signal(signal.SIGINT)
        assert (watch.wait(30), watch.stderr.read().strip()) == (130, b"")


def test_the_shell_completes_commands_and_targets(filled):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1), "_DELAYCAST_COMPLETE": "complete_bash"}
        return filled.run(env=os.environ | words).stdout.split()

    assert complete("delaycast pre") == ["predict"]
    assert complete(f"delaycast predict --state-dir {filled.state} w") == ["web"]


def test_the_services_store_is_searched_unless_a_folder_is_named(filled, tmp_path, monkeypatch):
    monkeypatch.setattr(default_places, "SERVICE_STATE", filled.state)
    default_places.user_state().mkdir(parents=True)
    Database(default_places.user_state(), write=True).close()
    assert [db.folder for db, _ in Stores(None, None).holding("web", DELAY)] == [filled.state]
    assert list(Stores(None, tmp_path).holding("web", DELAY)) == []


@pytest.mark.parametrize("end", [None, 1_520_000_000], ids=["up to now", "years ago"])
def test_sixteen_imported_days_give_a_day_ahead_forecast_at_once(tool, end):
    arguments = hourly_traffic(tool.folder / "wan.csv", end=end)
    refused = tool.command("import", *arguments)
    assert (refused.returncode, "--unit" in refused.stderr, "--direction" in refused.stderr) == (2, True, True)
    assert not tool.state.exists()

    assert "Imported 384 samples" in tool.output("import", *arguments, "--direction", "in", "--unit", "Mbit/s")
    day = tool.json("traffic", "wan", "--day-ahead")["directions"]["in"]
    assert len(day["forecasts"]) == 24
    assert day["peak"]["time"][11:13] in ("19", "20", "21")
    assert day["peak"]["forecast"] == pytest.approx(180e6, rel=0.05)
    text = tool.output("traffic", "wan", "--day-ahead")
    assert "Peak" in text
    assert ("Old history" in text) == bool(end)


def test_an_import_can_be_repeated_and_extended(tool):
    flags, end = ("--direction", "in", "--unit", "Mbit/s"), time.time()
    for days, said in ((2, "Imported 48"), (2, "Imported 0"), (3, "Imported 24")):
        assert said in tool.output("import", *hourly_traffic(tool.folder / "wan.csv", days, end), *flags)
    times = [row["time"] for row in tool.export("wan")]
    assert {row["p95"] for row in tool.export("wan", "--rollups", "hourly")} == {"unknown"}
    assert times == sorted(set(times))
    assert len(times) == 72


def test_a_log_without_stamps_is_known_again_on_standard_input(tool):
    log = "".join(f"64 bytes from 10.0.0.1: icmp_seq={n} ttl=64 time=1{n}.5 ms\n" for n in (1, 2, 4))
    for said in ("Imported 4 samples", "Imported 0 samples"):
        assert said in tool.command("import", "-", "--target", "gw", input=log).stdout
    assert [(row["actual"], row["lost"]) for row in tool.export("gw")] == [
        ("11.5", "0"),
        ("12.5", "0"),
        ("", "1"),
        ("14.5", "0"),
    ]
    assert json.loads(tool.output("status", "--json"))["imported"] == ["gw"]


def test_our_own_export_imports_as_it_was(filled, tool):
    exported = filled.output("export", "web")
    assert tool.command("import", "-", "--target", "web", input=exported).returncode == 0
    original = [(row["time"], row["actual"]) for row in csv.DictReader(io.StringIO(exported))]
    assert [(row["time"], row["actual"]) for row in tool.export("web")] == original


def test_an_import_that_the_store_could_not_keep_is_refused_whole(tool):
    tool.configure(store={"max_size": "1MB"})
    (log := tool.folder / "long.csv").write_text("rtt_ms\n" + "1.5\n2.5\n" * 30_000)
    done = tool.command("import", log, "--target", "gw")
    assert (done.returncode, "store.max_size" in done.stderr) == (1, True)
    assert tool.command("export", "gw").returncode == 1
