"""`--quantile`, `--above` and the coverage at a horizon, on the command line and over HTTP."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import delaycast
from delaycast.cli import outlook
from delaycast.forecast.distribution import Tails
from delaycast.query.snapshot import Snapshot
from delaycast.records import SAMPLE, SECOND
from delaycast.store.status import Notes
from delaycast.units import unix_microseconds
from delaycast.web.app import create
from tests.engine.test_tracker import Tracked
from tests.rig.daemon import Daemon

VALUES = np.where(np.arange(400) % 50 == 9, np.nan, 20 + np.random.default_rng(0).gamma(2, 4, 400)).round(3)


@pytest.fixture(scope="module")
def tracked():
    """The daemon's tracker after VALUES, retrained when due."""
    made = Tracked()
    for second, value in enumerate(VALUES):
        made.feed([second], [value])
        made.tracker.fleet.retrain(made.tracker.fleet.due(1))
    return made.tracker


@pytest.fixture
def snapshot(tracked):
    series, latest = tracked.snapshot()
    latest["time"] = unix_microseconds() - SECOND
    return Snapshot(series, latest, Notes())


def get(snapshot, query):
    answer = create(None, SimpleNamespace(snapshot=lambda: snapshot)).test_client().get(f"/forecast?target=one&{query}")
    return answer.status_code, answer.json


def test_http_gives_what_the_python_api_gives_from_the_same_samples(snapshot):
    forecaster = delaycast.Forecaster()
    for value in VALUES:
        forecaster.update(value)
    _, document = get(snapshot, "horizon=1m&quantile=0.99&above=40ms")
    assert len(document["forecasts"]) == 60
    for step, entry in enumerate(document["forecasts"], 1):
        made = forecaster.forecast(step, quantile=0.99, above=40)
        assert (entry["quantile"], entry["chance_above"]) == pytest.approx((made.quantile, made.chance_above), rel=1e-5)
    assert (document["tail"]["of"], document["tail"]["short_history"]) == ("replies", False)
    assert get(snapshot, "quantile=99.9%25")[1]["tail"]["short_history"]
    assert get(snapshot, "")[1]["forecasts"][0].keys() == {"time", "forecast", "lower", "upper"}


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("quantil=0.99", "'quantil' is not a parameter"),
        ("verbose", "'verbose' is not a parameter"),
        ("quantile=0.9&quantile=0.99", "twice"),
        ("quantile=99", "0.5 to 0.999"),
        ("quantile=nan", "0.5 to 0.999"),
        ("quantile=", "not a number"),
        ("above=100", "with its unit"),
        ("above=-5ms", "not a delay"),
    ],
)
def test_http_refuses_what_it_does_not_understand(snapshot, query, cause):
    status, document = get(snapshot, query)
    assert (status, cause in document["error"]) == (400, True)


def test_the_coverage_in_json_is_that_of_the_horizon_or_null(snapshot):
    first, near, far = (get(snapshot, f"horizon={text}")[1]["error"]["coverage"] for text in ("1s", "10s", "10m"))
    assert first == pytest.approx(snapshot.latest["summary"]["coverage"][0])
    assert near == pytest.approx(snapshot.latest["distribution"]["coverage"][0, 1])
    assert far is None


def test_the_screen_says_how_losses_count_what_is_not_known_and_what_the_network_is(snapshot, capsys):
    outlook.show(snapshot, [np.zeros(0, SAMPLE)], "10m", Tails(0.999, 100))
    lines = {line[:13].strip(): line[14:] for line in capsys.readouterr().out.splitlines()}
    assert lines["99.9% within"].endswith("in 10m")
    assert lines["Over 100 ms"].startswith("a chance of")
    assert "2.0% of recent probes were lost" in lines["Losses"]
    assert "safe side" in lines["Short history"]
    assert lines["In interval"] == "not known yet for forecasts 10m ahead"
    assert "neural network" in lines["Model"]


@pytest.mark.parametrize("flags", [("--quantile", "1"), ("--above", "soon")])
def test_predict_refuses_a_bad_question_before_it_probes(tmp_path, flags):
    done = Daemon(tmp_path).run("predict", "127.0.0.1", *flags)
    assert (done.returncode, flags[0][2:] in done.stderr) == (2, True)


def test_backtest_writes_and_scores_the_quantile_that_the_python_api_gives(tmp_path):
    tool, path = Daemon(tmp_path), tmp_path / "delay.csv"
    rows = (f"{1_700_000_000 + second},{value}\n" for second, value in enumerate(VALUES))
    path.write_text("time,rtt_ms\n" + "".join(rows).replace("nan", ""))
    asked = "backtest", path, "--quantile", "0.99"
    scored = json.loads(tool.run(*asked, "--json", "--out", tmp_path / "out.csv").stdout)["quantile"]
    table = np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True, usecols=("actual", "quantile"))
    assert table["quantile"] == pytest.approx(delaycast.backtest(VALUES, quantile=0.99)["quantile"][1:], rel=1e-5)
    assert scored["exceeded"] == np.count_nonzero(table["actual"] > table["quantile"]) / scored["samples"]
    assert "The 99% bound was passed by" in tool.run(*asked).stdout
    assert tool.run(*asked, "--day-ahead").returncode == 2
