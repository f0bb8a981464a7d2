"""`delaycast silence`, and mistakes in [[notify]]."""

import os

import pytest

from delaycast.config import load
from delaycast.errors import UsageError
from delaycast.series import DELAY, TRAFFIC, Series
from delaycast.store import catalog, silences
from delaycast.store.database import Database
from tests.rig.daemon import Daemon, toml

HOST = Series(DELAY, "Web[1]", "", 1, {"site": "east"}, {"address": "10.0.0.12"})
PORT = Series(TRAFFIC, "core/eth0", "in", 1, {}, {})


@pytest.mark.parametrize(
    ("pattern", "covered"),
    [
        *((pattern, [HOST]) for pattern in ("web[1]", "10.0.0.12", "east", "SITE=e*", "w*")),
        *((pattern, [PORT]) for pattern in ("core", "core/eth0", "*/eth?")),
        *((pattern, []) for pattern in ("10.0.0.1", "site", "site=west")),
        ("*", [HOST, PORT]),
    ],
)
def test_what_a_pattern_covers(pattern, covered):
    assert [series for series in (HOST, PORT) if silences.Silence(pattern, 0, 1).covers(series)] == covered


def test_silences_are_set_listed_and_ended_with_no_daemon_and_a_locked_store(tmp_path):
    daemon = Daemon(tmp_path)
    daemon.configure(ping={"hosts": [{"name": "mail-server", "address": "127.0.0.2"}]})
    daemon.state.mkdir()
    with Database(daemon.state, write=True) as db:
        catalog.register(db, [HOST, PORT])
        with db.transaction(write=True):
            assert "core is silenced until" in daemon.output("silence", "core", "--for", "1m")
    daemon.output("silence", "core", "--for", "2h")
    listed = daemon.json("silence", "mail", "--for", "1h")["silences"]
    assert [(one["pattern"], one["targets"]) for one in listed] == [
        ("*mail*", ["mail-server"]),
        ("core", [PORT.target]),
    ]
    for arguments, status, said in [
        (("10.0.0.1", "--for", "1h"), 1, "matches no target"),
        (("later", "--for", "1h", "--force"), 0, "warning"),
        (("core",), 2, "--for"),
        (("core", "--for", "soon"), 2, "not a duration"),
        (("east", "--end"), 1, "no silence of east"),
    ]:
        done = daemon.command("silence", *arguments)
        assert (done.returncode, said in done.stderr) == (status, True), done.stderr
    assert [one["pattern"] for one in daemon.json("silence", "mail", "--end")["silences"]] == ["later", "core"]
    assert "Nothing is silenced" in daemon.output("silence", "--end")


def test_a_silence_that_is_over_or_unreadable_hides_nothing(tmp_path):
    silences.change(tmp_path, add=[silences.Silence("*", 0, 1)])
    assert not silences.active(tmp_path)
    (tmp_path / "silences.json").write_bytes(b"[[\xff")
    assert not silences.active(tmp_path)


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
def test_what_root_writes_belongs_to_the_service(tmp_path):
    os.chown(tmp_path, 123, 123)
    for _ in range(2):
        silences.change(tmp_path)
    assert {path.stat().st_uid for path in tmp_path.iterdir()} == {123}


@pytest.mark.parametrize(
    "table",
    [
        {"url": "example.net/s3cret"},
        {"url": "https://me:s3cret/@example.net"},
        {"url": "https://[s3cret/"},
        {"url": "https:///s3cret"},
        {"url": "ntfy://a/s3cret\nntfy://b/s3cret"},
        {"url": "ntfy://a/s3cret, ntfy://b/s3cret"},
        {"url": ["https://example.net/s3cret"]},
        {"url_file": "https://example.net/s3cret"},
        {"url": "https://example.net/s3cret", "kinds": ["dwon"]},
        "https://example.net/s3cret",
    ],
)
def test_a_bad_destination_is_refused_without_its_url(tmp_path, table):
    (path := tmp_path / "config.toml").write_text(toml({"notify": [table]}))
    with pytest.raises(UsageError, match=r"notify\[1\]") as raised:
        load(path)
    assert "s3cret" not in str(raised.value).replace(str(tmp_path), "")
