"""Incidents posted on a board, and what real receivers make of them."""

from contextlib import closing

import pytest

from delaycast.config import Config
from delaycast.daemon.connection import Connection
from delaycast.incidents.board import Board, Change
from delaycast.incidents.episode import Episode
from delaycast.incidents.incident import Incident, Member
from delaycast.records import SECOND
from delaycast.runtime.faults import Faults
from delaycast.runtime.schedule import Schedule
from delaycast.series import DELAY, Series
from delaycast.sinks.notify import notifier
from delaycast.store import incidents, silences
from delaycast.store.database import Database
from delaycast.units import unix_microseconds
from tests.rig.receivers import Mailbox
from tests.rig.waiting import wait_for

NOW = unix_microseconds()


def incident(id, kind="down", *sites, cause=""):
    members = tuple(Member(Series(DELAY, site, "", 0.01, {"site": site}, {}), kind, NOW, None) for site in sites)
    return Incident(id, kind, NOW, None, f"{id}.", members, cause)


def ended(one):
    members = tuple(member.ended(NOW + SECOND, "recovered") for member in one.members)
    return one._replace(end=NOW + SECOND, members=members)


class Rig:
    def __init__(self, folder, hooks):
        self.folder, self.hooks, self.notifier, self._marks = folder, hooks, None, 0

    def config(self, tables):
        tables = [{"url": self.hooks.url(one)} if isinstance(one, str) else one for one in tables]
        return Config(notify=tables, incidents={"hold": 0.1})

    def start(self, *tables, restored=()):
        self.stop()
        self.board, self.faults = Board(), Faults()
        self.board.open, self._schedule = tuple(restored), Schedule(self.faults)
        self._store = Connection(self.folder, self.faults)
        self.notifier = notifier.Notifier(self.config(tables), self.board, self._store, self.faults, self._schedule)

    def stop(self):
        if self.notifier:
            with closing(self._store):
                self.notifier.stop()
                self._schedule.stop()
            self.notifier = None

    def open(self, *some):
        self.board.post([Change("opened", one) for one in some])

    def close(self, *some):
        self.board.post([Change("closed", ended(one)) for one in some])

    def heard(self, *paths):
        """All that each path has been sent. A fault follows it to each, to show that nothing else is due."""
        self._marks += 1
        self.open(incident(mark := f"mark {self._marks}", "fault"))
        wait_for(lambda: all(mark in [got["id"] for got in self.hooks.got(path)] for path in paths))
        return [
            [f"{got['id']} {got['state']}" for got in self.hooks.got(path) if got["kind"] != "fault"] for path in paths
        ]

    def silence(self, *patterns):
        silences.change(self.folder, end=silences.active(self.folder))
        silences.change(self.folder, add=[silences.Silence(one, NOW, NOW + 86400 * SECOND) for one in patterns])


@pytest.fixture
def rig(tmp_path, hooks):
    yield (rig := Rig(tmp_path, hooks))
    rig.stop()


def test_destinations_choose_by_label_and_kind_also_once_an_incident_has_changed(rig, hooks):
    east, pager = {"labels": {"site": ["east", "north"]}}, {"kinds": ["Down", "fault"]}
    rig.start("/all", "/all", {"url": hooks.url("/east")} | east, {"url": hooks.url("/pager")} | pager)
    rig.open(a := incident("a", "slow", "west"), b := incident("b", "lossy", "west"))
    assert rig.heard("/all", "/east", "/pager") == [["a opened", "b opened"], [], []]
    rig.board.post([Change("changed", b := incident("b", "down", "west", "east"))])
    assert rig.heard("/all", "/east", "/pager") == [["a opened", "b opened"], ["b opened"], ["b opened"]]
    rig.close(b, a)
    both = ["b opened", "b closed"]
    assert rig.heard("/all", "/east", "/pager") == [["a opened", "b opened", "b closed", "a closed"], both, both]


def test_a_failing_receiver_is_a_fault_holds_up_no_other_and_catches_up_after_a_restart(rig, hooks):
    hooks.answers |= {"/s3cret": 503, "/hung": "hang", "/drip": "drip"}
    rig.start("/s3cret", "/good", *({"url": hooks.url(path), "timeout": 300} for path in ("/hung", "/drip")))
    rig.open(a := incident("a", "down", "a"), b := incident("b", "down", "b"))
    assert wait_for(rig.faults.current) == ("notifications to http #1: it answers 503 Service Unavailable",)
    rig.heard("/good")
    rig.open(own := incident("own", "fault", cause="notifications to http #1"))
    rig.close(a, own)
    assert (before := rig.heard("/good")) == [["a opened", "b opened", "a closed"]]
    rig.start("/s3cret", "/good", restored=rig.board.open)
    wait_for(rig.faults.current)
    del hooks.answers["/s3cret"]
    assert rig.heard("/s3cret", "/good") == [["b opened", "a closed"], *before]
    assert "own" not in [got["id"] for got in hooks.got("/s3cret")]
    wait_for(lambda: not rig.faults.current())
    rig.close(b)
    assert [heard[-1] for heard in rig.heard("/s3cret", "/good")] == ["b closed"] * 2
    rig.stop()  # or the outbox's files could be swapped while they are read
    assert not [path for path in rig.folder.iterdir() if b"s3cret" in path.read_bytes()]


def test_reloads_add_change_and_remove_destinations(rig, hooks):
    hooks.answers |= {"/typo": 404, "/gone": 500}
    rig.start({"name": "ops", "url": hooks.url("/typo")}, "/gone", "/kept")
    rig.open(old := incident("old", "down", "a"), incident("open", "down", "b"))
    rig.heard("/kept")
    rig.close(old)
    rig.heard("/kept")
    wait_for(lambda: len(rig.faults.current()) == 2)
    rig.notifier.config = rig.config(["/new", "/kept", {"name": "ops", "url": hooks.url("/mended")}])
    assert rig.heard("/new", "/kept", "/mended") == [
        ["open opened"],
        ["old opened", "open opened", "old closed"],
        ["open opened", "old closed"],
    ]
    wait_for(lambda: not rig.faults.current())


def test_a_url_that_apprise_cannot_use_is_a_fault_before_any_incident(rig):
    rig.start({"url": "slak://s3cret"})
    assert wait_for(rig.faults.current)[0].startswith("notifications to slak #1: Apprise cannot use this URL")


def test_a_silence_holds_back_openings_but_no_close_and_no_wider_group(rig):
    rig.start("/hook")
    rig.open(told := incident("told", "down", "a"))
    rig.heard("/hook")
    rig.silence("site=a", "b*")
    rig.open(brief := incident("brief", "down", "a", "b"), incident("long", "down", "b"))
    rig.open(incident("wider", "down", "a", "ab"))
    assert rig.heard("/hook") == [["told opened", "wider opened"]]
    rig.close(told, brief)
    rig.heard("/hook")
    rig.silence()
    wait_for(lambda: rig.hooks.posts[-1].json["id"] == "long")
    assert rig.heard("/hook") == [["told opened", "wider opened", "told closed", "long opened"]]


def test_a_silence_that_ends_while_its_host_answers_again_raises_no_alarm(rig):
    def answering(one):
        (member,) = one.members
        return one._replace(members=(member._replace(episode=Episode(0, "down", NOW, respite="recovering")),))

    rig.silence("a", "b")
    rig.start("/hook")
    rig.open(back := incident("back", "down", "a"), relapse := incident("relapse", "down", "b"))
    rig.heard("/hook")
    rig.board.post([Change("changed", answering(one)) for one in (back, relapse)])
    rig.silence()
    assert rig.heard("/hook") == [[]]
    rig.close(back)
    rig.board.post([Change("changed", relapse)])
    assert rig.heard("/hook") == [["relapse opened"]]


def test_of_an_earlier_run_s_incidents_only_those_that_go_on_are_news(rig, hooks):
    rig.start("/hook", restored=[over := incident("over", "down", "a"), incident("on", "down", "b")])
    rig.close(over)
    wait_for(lambda: hooks.posts)
    assert rig.heard("/hook") == [["on opened"]]


def test_an_opening_is_closed_even_if_a_crash_lost_the_incident_or_its_close(rig, hooks, monkeypatch):
    monkeypatch.setattr(notifier, "_STRAYS_EVERY", 0.1)
    rig.start("/hook")
    rig.open(incident("lost", "fault"), stored := incident("stored", "fault"))
    wait_for(lambda: len(hooks.posts) == 2)
    with Database(rig.folder, write=True) as db:
        incidents.save(db, [stored := ended(stored)], 0)
    rig.start("/hook")
    wait_for(lambda: len(hooks.posts) == 4)
    closes = {got["id"]: got for got in hooks.got("/hook") if got["state"] == "closed"}
    assert closes["stored"]["end"] == stored.document()["end"]
    assert "lost track" in closes["lost"]["summary"]


def test_a_long_backlog_is_a_digest_and_a_refused_recipient_causes_no_repeats(rig, hooks):
    with Mailbox() as mailbox:
        rig.start("/hook", {"url": mailbox.url("ops@example.net,nobody@example.net"), "kinds": "down"})
        many = [incident(str(number), "down", f"host{number}") for number in range(300)]
        brief = [(Change("opened", one), Change("closed", ended(one))) for one in many[1:]]
        rig.board.post([Change("opened", many[0]), *(change for pair in brief for change in pair)])
        assert rig.heard("/hook") == [["0 opened", "digest-1-299 closed"]]
        assert len(hooks.got("/hook")[1]["incidents"]) == 299
        assert "some did not" in wait_for(rig.faults.current)[0]
        rig.close(many[0])
        wait_for(lambda: len(mailbox.mails) == 2)
    digest, close = mailbox.mails
    assert (digest["Subject"], close["Subject"]) == ("300 incidents, 1 still open", "Ended: host0 was down for 1 s")
    assert digest.get_content().startswith("host0 is down, from ")
