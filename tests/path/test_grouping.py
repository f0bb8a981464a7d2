"""Hosts that fail at once, by the routers that they are behind."""

import pytest

from delaycast.daemon.tracing.turns import Turns
from delaycast.incidents.correlation import Correlator
from delaycast.incidents.incident import UPLINK, Member, Traced
from delaycast.incidents.routes import Routes
from delaycast.records import SECOND
from delaycast.series import DELAY, Series

WAYS = {"a": ("home", "isp", "A"), "b": ("home", "isp", "B"), "c": ("home", "isp", "C"), "d": ("home", "D"), "l": ()}


class Site:
    def __init__(self, labelled="", ways=WAYS, cut_short=""):
        names = [f"{letter}{n}" for letter in ways for n in range(4)]
        self.series = {
            one: Series(DELAY, one, "", 1, {"power": "x"} if one[0] in labelled else {}, {}) for one in names
        }
        routes = Routes({one: ways[one[0]] for one in names}, [one for one in names if one[0] in cut_short])
        self.correlator = Correlator(self.series.values(), lambda: routes)

    def fail(self, *starts, at=0, traced=(), kind="down"):
        """Returns the incidents that this opens or changes."""
        own = [one for name, one in self.series.items() if name.startswith(starts)]
        self.correlator.update([Member(one, kind, at * SECOND, None) for one in own])
        for target, found in dict(traced).items():
            self.correlator.note(self.series[target].identity, found)
        return [change.incident for change in self.correlator.changes(lambda _: False)]


@pytest.mark.parametrize(
    ("failing", "shared"),
    [
        (["a"], ["4 of 4 behind A"]),
        (["a", "b"], ["4 of 4 behind A", "4 of 4 behind B"]),
        (["a", "b", "c"], ["12 of 12 behind isp"]),
        (["a", "b", "c", "d"], ["16 of 16 behind home"]),
        (["a0", "a1", "d0"], ["2 of 4 behind A", ""]),
        (["a", "l0"], ["4 of 4 behind A", ""]),
    ],
)
def test_they_are_parted_by_router(failing, shared):
    assert [one.shared for one in Site().fail(*failing)] == shared


def test_loss_is_not_parted_by_who_was_told_first():
    assert [one.shared for one in Site().fail("a0", "a1", "b0", "b1", kind="lossy")] == ["4 of 12 behind isp"]
    site = Site()
    assert site.fail("a0", kind="lossy")[0].id == site.fail("b0", at=2, kind="lossy")[0].id


def test_every_host_failing_is_one_incident():
    assert [one.cause for one in Site().fail(*WAYS)] == [UPLINK]


def test_a_label_of_their_own_keeps_them_together():
    assert [len(one.targets) for one in Site(labelled="ad").fail("a", "d")] == [8]


def test_failures_behind_many_routers_are_one_incident():
    assert len(Site(ways={letter: ("home", letter) for letter in "abcdefgh"}).fail(*"abcdef")) == 1


def test_a_trace_that_blames_a_shared_router_joins_them_and_draws_in_latecomers():
    site = Site()
    (first,) = site.fail("a", "b", traced={"a0": Traced("down", "nothing answers beyond hop 1 (home)", 2, "isp")})
    assert "On the path to a0, nothing answers beyond hop 1 (home)" in first.summary
    assert [one.id for one in site.fail("c", at=20)] == [first.id]
    assert [one.targets for one in site.fail("d0", at=20)] == [["d0"]]


@pytest.mark.parametrize(("cut_short", "sizes"), [("x", [8]), ("", [4, 4])])
def test_a_host_first_traced_during_the_failure_goes_with_the_router_that_would_have_come_next(cut_short, sizes):
    site = Site(ways={"a": WAYS["a"], "d": WAYS["d"], "x": ("home",)}, cut_short=cut_short)
    assert [len(one.targets) for one in site.fail("a", "x")] == sizes


def test_when_every_branch_of_a_fork_fails_each_is_named_once():
    found = {f"{one}0": Traced("down", f"{router} is gone", 3, router) for one, router in ("aA", "bB", "cB")}
    (incident,) = Site().fail("a", "b", "c", traced=found)
    assert incident.summary.endswith("behind isp. On the path to a0, A is gone. On the path to b0, B is gone.")


def test_the_uplink_is_not_blamed_for_a_break_far_away():
    site = Site(ways={"a": WAYS["a"]})
    (incident,) = site.fail("a", traced={"a0": Traced("down", "nothing answers beyond hop 2 (isp)", 3, "A")})
    assert "uplink" not in incident.summary


def test_ten_thousand_hosts_take_turns_subnets_first_and_at_a_bounded_pace():
    turns, traced = Turns(), []
    turns.watch({key: key // 250 for key in range(1, 10_000)}, {})
    for now in range(1000):
        turns.bring_forward(traced[:1])
        if waiting := turns.waiting(now):
            turns.take(waiting[0], now, len(waiting) - 1)
            turns.postpone(waiting[:1], now + 1800)
            traced.append(waiting[0])
    assert len({key // 250 for key in traced[:40]}) == 40
    assert 330 < len(set(traced)) < len(traced) <= 300 + 700 / 5
