"""A store of each released format, written by the real daemon, beside what `export` then printed. Never edit these."""

import gzip
from pathlib import Path

import pytest

from delaycast.store.database import VERSION
from tests.rig.daemon import Daemon

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_released_store_opens_whole_and_its_models_resume(netns, tmp_path, version):
    with Daemon(tmp_path) as daemon:
        daemon.state.mkdir()
        (daemon.state / "delaycast.db").write_bytes(
            gzip.decompress((RELEASED / f"format-{version}.db.gz").read_bytes())
        )
        exported = daemon.output("export") + daemon.output("export", "--kind", "traffic")
        assert exported == gzip.decompress((RELEASED / f"format-{version}.csv.gz").read_bytes()).decode()
        assert len(daemon.json("traffic", "eth0", "--day-ahead")["directions"]["in"]["forecasts"]) == 24
        before = daemon.status()["web"]
        assert (before["labels"], before["trainings"] > 0) == ({"site": "lab"}, True)

        daemon.configure(ping={"interval": "250ms", "hosts": [{"name": "web", "address": "127.0.0.1"}]})
        daemon.start("--duration", "2s").process.wait(60)
        after = daemon.status()["web"]
        assert after["samples"] > before["samples"]
        assert after["trainings"] >= before["trainings"]
