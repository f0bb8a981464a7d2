"""The running daemon telling real receivers of real outages."""

import errno
import signal

import pytest

from tests.daemon.checks import faults
from tests.rig.receivers import Hooks, Mailbox
from tests.rig.waiting import wait_for
from tests.store.damage import connect

QUICK = {"interval": "50ms", "timeout": "500ms"}


@pytest.fixture
def hooks(netns):
    with Hooks() as server:
        yield server


def states(hooks, path, target):
    return [got["state"] for got in hooks.got(path) if target in got["targets"]]


def test_an_outage_is_told_once_through_a_silence_a_dead_receiver_and_kill_9(daemon, responder, hooks):
    host, hooks.answers["/s3cret"] = responder.address(1), 503
    with Mailbox() as mailbox:
        tables = [{"url": hooks.url("/good")}, {"url": hooks.url("/s3cret")}, {"url": mailbox.url(), "kinds": "down"}]
        daemon.configure(ping=QUICK | {"hosts": [host, "127.0.0.1"]}, incidents={"hold": "1s"}, notify=tables)
        daemon.output("silence", host, "--for", "1h")
        daemon.start()
        responder.set(host, [None])
        (incident,) = wait_for(lambda: daemon.json("incidents", host, "--open")["incidents"], 60, 0.5)
        assert not states(hooks, "/good", host)
        daemon.output("silence", host, "--end")
        wait_for(lambda: mailbox.mails and "503" in faults(daemon), 60, 0.5)
        wait_for(lambda: any("notifications to http #2" in got["summary"] for got in hooks.got("/good")))
        wait_for(lambda: (daemon.state / "outbox.json").read_text().count(f'"told": ["{incident["id"]}"]'))
        daemon.stop(signal.SIGKILL)
        log = daemon.log

        daemon.start()
        responder.set(host)
        wait_for(lambda: len(mailbox.mails) == 2 and "closed" in states(hooks, "/good", host), 60)
        del hooks.answers["/s3cret"]
        wait_for(lambda: hooks.got("/s3cret"), 90)
        assert daemon.stop() == 0
    assert (states(hooks, "/good", host), states(hooks, "/s3cret", host)) == (["opened", "closed"], ["closed"])
    assert {got["id"] for got in hooks.got("/good") + hooks.got("/s3cret") if got["targets"]} == {incident["id"]}
    assert [mail["Subject"].split(" for ")[0] for mail in mailbox.mails] == [
        f"{host} is down",
        f"Ended: {host} was down",
    ]
    assert "s3cret" not in log + daemon.log
    assert not [path for path in daemon.state.iterdir() if b"s3cret" in path.read_bytes()]


def test_a_locked_store_is_told_while_it_is_locked_and_a_hung_receiver_delays_no_reload_or_stop(daemon, hooks):
    hooks.answers["/hung"] = "hang"
    hung = [{"url": hooks.url("/hung", scheme), "timeout": "5m"} for scheme in ("http", "json")]
    daemon.configure(ping=QUICK, incidents={"hold": "1s"}, notify=[{"url": hooks.url("/good")}, *hung])
    daemon.start()
    with connect(daemon.state) as db:
        db.execute("BEGIN IMMEDIATE")
        wait_for(lambda: any("write lock" in got["summary"] for got in hooks.got("/good")), 60)
        db.rollback()
    wait_for(lambda: len(hooks.refused) == 2)
    daemon.reload()
    assert daemon.stop() == 0


def test_on_a_full_disk_an_outage_is_told_and_not_told_again(daemon, mounts, responder, hooks):
    daemon.state.mkdir()
    mounts.mount("-t", "tmpfs", "-o", "size=8m", "tmpfs", daemon.state)
    host, inside = responder.address(1), mounts.inside(daemon.state)
    daemon.configure(ping=QUICK | {"hosts": [host]}, incidents={"hold": "1s"}, notify={"url": hooks.url("/good")})
    daemon.start()
    wait_for((inside / "outbox.spare").exists)
    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        (inside / "filler").write_bytes(bytes(8 << 20))
    responder.set(host, [None])
    (opened,) = wait_for(lambda: [got for got in hooks.got("/good") if got["kind"] == "down"], 60)
    wait_for(lambda: any("full" in got["summary"] for got in hooks.got("/good")), 60)
    assert daemon.stop() == 0
    (inside / "filler").unlink()
    daemon.start()
    responder.set(host)
    wait_for(lambda: "closed" in states(hooks, "/good", host), 60)
    assert [(got["id"], got["state"]) for got in hooks.got("/good") if got["targets"]] == [
        (opened["id"], "opened"),
        (opened["id"], "closed"),
    ]
