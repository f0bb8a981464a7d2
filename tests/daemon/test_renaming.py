"""`rename` and `forget`, beside a running daemon."""

import os

from tests.daemon.checks import HOST, count, gather
from tests.rig.daemon import influx_table
from tests.store.damage import connect


def test_a_renamed_target_keeps_its_history_and_model_without_a_stop(daemon, influxd, wait_for):
    daemon.configure(ping={"interval": "100ms", "hosts": [HOST]}, influxdb=influx_table(influxd))
    daemon.start()
    gather(daemon, HOST, 40)
    history, learnt = [row | {"target": "wéb"} for row in daemon.export(HOST)], count(daemon, HOST)
    assert "Renamed" in daemon.output("rename", HOST, "wéb")
    daemon.configure(
        ping={"interval": "100ms", "hosts": [{"name": "wéb", "address": HOST}]}, influxdb=influx_table(influxd)
    )
    daemon.reload()
    wait_for(lambda: influxd.query("SELECT rtt_ms FROM delay WHERE target = 'wéb'"))
    gather(daemon, "wéb")
    assert daemon.export()[: len(history)] == history
    assert {row["target"] for row in daemon.export()} == {"wéb"}
    assert all(row["forecast"] for row in daemon.export()[len(history) :])
    assert count(daemon, "wéb") > learnt


def test_rename_takes_a_whole_device_and_changes_nothing_if_a_name_is_taken_or_bad(daemon):
    (rates := daemon.folder / "rates.csv").write_text("time,in (bit/s)\n1700000000,5\n1700000060,6\n")
    for target in ("core/a", "core/b", "core2/a", "edge/b"):
        daemon.output("import", rates, "--target", target, "--direction", "in")
    for new, status in (("edge", 1), ("back\\", 2), (" ", 2)):
        assert daemon.command("rename", "core", new).returncode == status
    assert "did you mean core/" in daemon.command("rename", "core/c", "x").stderr
    daemon.output("rename", "core", "east")
    assert {row["target"] for row in daemon.export("--kind", "traffic")} == {"east/a", "east/b", "core2/a", "edge/b"}


def test_forget_asks_first_refuses_a_watched_target_and_then_leaves_nothing(daemon, responder, influxd, wait_for):
    responder.set(gone := responder.address(1), [None])
    tables = {"influxdb": influx_table(influxd), "store": {"retention": "2m"}}
    daemon.configure(ping={"interval": "100ms", "timeout": "200ms", "hosts": [HOST, gone]}, **tables)
    daemon.start()
    gather(daemon, gone, 230)
    assert "take it out of the config" in daemon.command("forget", gone, "--yes").stderr
    daemon.configure(ping={"interval": "100ms", "hosts": [HOST]}, **tables)
    daemon.reload()
    wait_for(lambda: gone not in daemon.status())
    kept = daemon.export(HOST)

    assert daemon.command("forget", gone, input="y\n").returncode == 2
    ours, theirs = os.openpty()
    for answer, status in ((b"\n", 1), (b"y\n", 0)):
        assert daemon.export(gone)
        os.write(ours, answer)
        assert daemon.command("forget", gone, stdin=theirs).returncode == status
    os.close(ours)
    os.close(theirs)
    gather(daemon, HOST)
    assert daemon.stop() == 0
    assert "error" not in daemon.log
    assert {row["target"] for row in daemon.export() + daemon.export("--rollups", "daily")} == {HOST}
    assert daemon.export(HOST)[: len(kept)] == kept
    with connect(daemon.state) as db:
        assert [
            db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("series", "models", "events")
        ] == [1, 1, 0]
