"""`rename` and `forget`, beside a running daemon."""

import os

import pytest

from tests.daemon.checks import HOST, briefly, count, gather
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


def test_a_name_that_rename_has_freed_begins_its_own_history_at_the_reload(daemon, responder):
    near, far = responder.address(1), responder.address(2)
    responder.set(near, [10])
    responder.set(far, [200])

    def configure(**addresses):
        hosts = [{"name": name, "address": address} for name, address in addresses.items()]
        daemon.configure(ping={"interval": "100ms", "hosts": hosts}, traffic={"interfaces": ["lo"], "interval": "1s"})

    def are_far(name):
        return {float(row["actual"]) > 190 for row in daemon.export(name)}

    configure(gw=near)
    daemon.start()
    gather(daemon, "gw", 30)
    daemon.output("rename", "gw", "old")
    daemon.output("rename", "lo", "old-lo")
    configure(gw=far, old=near)
    daemon.reload()
    gather(daemon, "old", 40)
    assert (are_far("gw"), are_far("old")) == ({True}, {False})
    assert daemon.export("old-lo")[-1]["time"] < daemon.export("lo")[0]["time"]

    for names in (("gw", "spare"), ("old", "gw"), ("spare", "old")):
        daemon.output("rename", *names)
    configure(gw=near, old=far)
    daemon.reload()
    gather(daemon, "old", 30)
    assert (are_far("gw"), are_far("old")) == ({False}, {True})


def test_samples_that_wait_in_a_file_follow_a_rename_and_a_forget(daemon):
    run = "127.0.0.2", "127.0.0.3", "--interval", "100ms", "--duration", "2s"
    daemon.start(*run).process.wait(60)
    before = len(daemon.export("127.0.0.2"))
    with connect(daemon.state) as db:
        db.execute("BEGIN IMMEDIATE")
        daemon.start(*run).process.wait(60)
    daemon.output("rename", "127.0.0.2", "web")
    daemon.output("forget", "127.0.0.3", "--yes")
    briefly(daemon)
    assert {row["target"] for row in daemon.export()} == {HOST, "web"}
    assert len(daemon.export("web")) > before + 10


def test_a_host_and_a_device_of_one_name_are_renamed_together_and_forgotten_apart(daemon):
    (rates := daemon.folder / "rates.csv").write_text("time,in (bit/s)\n1700000000,5\n1700000060,6\n")
    (delays := daemon.folder / "delays.csv").write_text("time,rtt_ms\n1700000000,5\n1700000060,6\n")
    daemon.output("import", rates, "--target", "core/a", "--direction", "in")
    for target in ("core", "Edge"):
        daemon.output("import", delays, "--target", target)
    daemon.output("rename", "core", "edge")
    assert "could be Edge or edge" in daemon.command("export", "EDGE").stderr
    assert "--kind" in daemon.command("forget", "edge", "--yes").stderr
    daemon.output("forget", "edge", "--kind", "delay", "--yes")
    assert {row["target"] for row in daemon.export() + daemon.export("--kind", "traffic")} == {"Edge", "edge/a"}


def test_forget_works_on_a_full_disk(daemon, mounts):
    daemon.state.mkdir()
    mounts.mount("-t", "tmpfs", "-o", "size=12m", "tmpfs", daemon.state)
    (log := daemon.folder / "log.csv").write_text("rtt_ms\n" + "".join(f"{n % 977}\n" for n in range(100_000)))
    daemon.output("import", log, "--target", "old")
    briefly(daemon)
    with pytest.raises(OSError, match="No space"):
        (mounts.inside(daemon.state) / "filler").write_bytes(bytes(12 << 20))
    daemon.output("forget", "old", "--yes")
    assert {row["target"] for row in daemon.export()} == {HOST}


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


def test_a_silence_follows_a_rename(daemon):
    daemon.configure(ping={"hosts": [{"name": "a", "address": "127.0.0.2"}]})
    daemon.start()
    gather(daemon, "a", 1)
    daemon.output("silence", "a", "--for", "1h")
    daemon.output("rename", "a", "b")
    ends = {one["pattern"]: one["end"] for one in daemon.json("silence")["silences"]}
    assert ends["b"] == ends["a"]
