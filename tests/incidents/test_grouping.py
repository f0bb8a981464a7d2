"""Which episodes become one incident, and what its summary says."""

from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delaycast.incidents.correlation import Correlator, group
from delaycast.incidents.episode import Episode
from delaycast.incidents.incident import Member
from delaycast.outcomes import LOSS_REASONS, Outcome
from delaycast.query.incidents import documents
from delaycast.records import SECOND
from delaycast.series import DELAY, TRAFFIC, Series
from delaycast.sinks.notify.message import Notice

BEGINNING = 1_700_000_000 * SECOND


def hosts(name, count, subnet=1, interval=1.0, details=None, **labels):
    addresses = ({"address": f"10.{subnet}.{n // 250}.{n % 250}"} | (details or {}) for n in range(count))
    return [Series(DELAY, f"{name}{n}", "", interval, labels, own) for n, own in enumerate(addresses)]


EAST, WEST = hosts("e", 20, upstream="east", env="prod"), hosts("w", 20, upstream="west", env="prod")


def episode(number, start, end, kind="down", ending="recovered", **figures):
    times = (None if seconds is None else BEGINNING + round(seconds * SECOND) for seconds in (start, end))
    return Episode(number, kind, *times, ending=end and ending, outcome=Outcome.TIMED_OUT, **figures)


def incidents(fleet, *episodes):
    return group(episodes, dict(enumerate(fleet)))


def together(numbers, start=0, end=300, **options):
    return [episode(number, start + place / len(numbers), end, **options) for place, number in enumerate(numbers)]


def test_hosts_that_fail_together_are_one_incident_that_names_their_label():
    first, second = incidents(EAST + WEST, *together(range(20)), *together(range(20), 400, 460))
    assert first.summary == (
        "20 hosts were down for 5 min (timed out): e0, e1, e2 and 17 more. "
        "That is 20 of 20 with upstream=east. All have recovered."
    )
    assert (len(second.targets), second.start, second.end) == (20, BEGINNING + 400 * SECOND, BEGINNING + 460 * SECOND)
    assert first.id != second.id
    assert first.id == incidents(WEST + EAST, *together(range(20, 40)))[0].id


@pytest.mark.parametrize(
    ("failing", "shared"),
    [
        (hosts("a", 5, subnet=7), "5 of 5 in 10.7.0.0/24"),
        (hosts("a", 5, details={"interface": "wwan0"}), "5 of 5 via wwan0"),
        (hosts("a", 4, site="x", rack="2"), "4 of 4 with site=x, rack=2"),
        (hosts("a", 4, site="x") + hosts("b", 3, site="y"), "4 of 4 with site=x and 3 of 3 with site=y"),
        (hosts("a", 2, subnet=7)[:1] + hosts("b", 2, subnet=8)[:1], ""),
    ],
)
def test_what_they_share_is_what_tells_them_from_the_rest(failing, shared):
    (incident,) = incidents(failing + WEST, *together(range(len(failing))))
    assert (incident.shared, incident.cause) == (shared, "")


def test_ports_are_named_by_their_device_and_never_grouped_with_hosts():
    names = ("core/1", "core/2", "edge/1")
    ports = [Series(TRAFFIC, name, way, 60, {}, {}) for name in names for way in ("in", "out")]
    over = together(range(4), kind="threshold", above=0.5, threshold=8e7)
    full, down = incidents(ports + EAST, *over, episode(6, 0.9, 300))
    assert full.summary.startswith(
        "2 interfaces were over the threshold for 5 min (at worst 50% of samples above 80.0 M"
    )
    assert (full.shared, down.targets) == ("2 of 2 on core", ["e0"])


def test_only_when_every_host_fails_is_the_uplink_blamed():
    assert "own uplink is the likely cause" in incidents(EAST + WEST, *together(range(40)))[0].summary
    assert "uplink" not in incidents(EAST + WEST, *together(range(39)))[0].summary
    assert "uplink" not in incidents(EAST[:1], episode(0, 0, 60))[0].summary


def test_a_host_that_joins_late_or_recovers_early_and_fails_again_makes_no_other():
    late, early = episode(19, 200, 900), [episode(18, 0.5, 60), episode(18, 250, 900)]
    (incident,) = incidents(EAST + WEST, *together(range(18), end=900), late, *early)
    assert (incident.shared, len(incident.members)) == ("20 of 20 with upstream=east", 21)


def test_a_failure_that_spreads_through_a_label_is_one():
    assert len(incidents(EAST + WEST, *(episode(number, 10 * number, 600) for number in range(20)))) == 1


def test_intervals_that_differ_do_not_split_one_moment():
    fleet = hosts("quick", 2, interval=0.2) + hosts("slow", 2, subnet=2, interval=30) + WEST
    assert len(incidents(fleet, *(episode(number, start, 600) for number, start in enumerate((0, 0.1, 12, 29))))) == 1


@pytest.mark.parametrize(
    "episodes",
    [
        [episode(0, 0, 600), episode(20, 5, 600)],
        [*together(range(20), end=600), episode(20, 5, 600)],
        [*together(range(19), end=9000), episode(19, 3600, 9000)],
        [episode(0, 0, None), episode(1, 0.1, 60), episode(1, 3600, 4000)],
        [episode(0, 0, 600, "slow"), episode(1, 10, 600)],
        [episode(0, 0, 600, "slow"), episode(20, 0.1, 600)],
        [episode(0, 0, 600, "lossy"), episode(20, 0.1, 600)],
        [episode(0, 0, None), *together(range(1, 20), end=60), *together(range(1, 20), 150, 200)],
    ],
    ids=[
        "two hosts",
        "beside a group",
        "an hour later",
        "again, beside one that stays dead",
        "another kind",
        "another kind at once",
        "another kind of loss",
        "all again, but for one that stays dead",
    ],
)
def test_failures_that_merely_overlap_are_not_merged(episodes):
    assert len(incidents(EAST + WEST, *(one._replace(at=BEGINNING + 10**11) for one in episodes))) == 2


def test_kinds_that_differ_are_one_incident_where_most_of_a_label_or_of_all_hosts_fail():
    site = hosts("a", 3, site="x")
    assert len(incidents(site + WEST, episode(0, 0, 60), episode(1, 0.1, 60, "slow"), episode(2, 0, 60, "lossy"))) == 1
    assert len(incidents(hosts("a", 5), *together(range(4)), episode(4, 0.9, 300, "lossy"))) == 1


def test_an_outage_at_the_end_of_other_trouble_is_not_made_longer():
    (incident,) = incidents(EAST, episode(0, 0, 600, outages=1, longest=40))
    assert incident.summary == "e0 was down for 40 s, in 10 min of trouble: timed out. It has recovered."
    assert Notice.of(incident).title == "Ended: e0 was down for 40 s"


def test_a_group_was_down_for_as_long_as_a_typical_member():
    (straggler,) = incidents(EAST, *together(range(8), end=40.5), episode(8, 0, 260))
    (after_loss,) = incidents(EAST, *together(range(3), end=260, outages=1, longest=40))
    assert straggler.summary.startswith("9 hosts were down for 40 s, in 4 min 20 s of trouble")
    assert after_loss.summary.startswith("3 hosts were down for 40 s, in 4 min 20 s of trouble")


def told(correlator, *episodes):
    """The changes of two turns, as a daemon would post them."""
    correlator.update([Member.of(EAST[one.series], one) for one in episodes])
    return [*correlator.changes(lambda _: False), *correlator.changes(lambda _: False)]


def test_an_open_headline_counts_only_those_that_are_still_down():
    told(correlator := Correlator(EAST + WEST), *together(range(9), end=None))
    ((_, most),) = told(correlator, *together(range(8), end=None, respite="recovering"))
    assert (most.summary.partition(". ")[0], most.recovering) == ("1 of 9 hosts is still down (timed out): e8", False)
    ((_, last),) = told(correlator, episode(8, 0, None, respite="recovering"))
    assert (last.summary.partition(" (")[0], last.recovering) == ("9 hosts were down, and answer again", True)


@pytest.mark.parametrize(("first", "then", "states"), [(1, 8, ["opened"]), (1, 2, ["changed"]), (8, 8, ["changed"])])
def test_latecomers_who_far_outnumber_those_told_of_are_news(first, then, states):
    told(correlator := Correlator(EAST + WEST), *together(range(first), end=None))
    changes = told(correlator, *together(range(first, first + then), 25, None))
    assert [state for state, _ in changes] == states
    assert len(changes[0].incident.targets) == (then if states == ["opened"] else first + then)
    closes = told(correlator, *together(range(first + then), end=100))
    assert sum(len(incident.targets) for state, incident in closes if state == "closed") == first + then


def test_many_hosts_that_are_late_only_by_their_long_interval_are_no_news():
    fleet = EAST[:2] + hosts("slow", 10, interval=60)
    correlator, states = Correlator(fleet + WEST), []
    for episodes in (together(range(2), end=None), together(range(2, 12), 50, None), []):
        correlator.update([Member.of(fleet[one.series], one) for one in episodes])
        states += [state for state, _ in correlator.changes(lambda _: False)]
    assert states == ["opened", "changed"]


def test_a_summary_owns_up_to_a_gap():
    (incident,) = incidents(EAST, episode(0, 0, 20_000, measured=2040))
    assert incident.summary.startswith("e0 was down for 5 h 33 min, of which only 34 min was measured: timed out")


def test_a_clock_that_was_set_back_leaves_the_length_to_the_samples():
    assert incidents(EAST, episode(0, 60, 60, measured=30))[0].summary.startswith("e0 was down for 30 s: ")


def test_a_direction_that_has_recovered_is_no_longer_named():
    ports = [Series(TRAFFIC, "t0", way, 60, {}, {}) for way in ("in", "out")]
    correlator, summaries = Correlator(ports), []
    for episodes in ([(0, 0, None), (1, 0, None)], [(0, 0, 60)]):
        correlator.update([Member.of(ports[one[0]], episode(*one, "threshold", above=1)) for one in episodes])
        summaries += [incident.summary.split(" over")[0] for _, incident in correlator.changes(lambda _: False)]
    assert summaries == ["t0 in and out are", "t0 out is"]


def test_each_member_keeps_its_own_reason():
    refused = episode(1, 0.1, 60)._replace(outcome=Outcome.REFUSED)
    (document,) = documents(incidents(EAST, episode(0, 0, 60), refused))
    assert [one["detail"] for one in document["members"]] == ["timed out", LOSS_REASONS[Outcome.REFUSED]]


def test_a_title_says_what_a_group_shares():
    titles = [Notice.of(incidents(EAST + WEST, *together(range(count)))[0]).title for count in (20, 40)]
    assert titles == [
        "Ended: 20 hosts were down for 5 min (20 of 20 with upstream=east)",
        "Ended: 40 hosts were down for 5 min (every host)",
    ]


def test_ten_thousand_make_a_short_summary():
    (incident,) = incidents(hosts("host-", 10_000, site="lab"), *together(range(10_000)))
    assert (len(incident.targets), incident.cause, len(incident.summary) < 250) == (10_000, "uplink", True)


@pytest.mark.parametrize(
    ("kind", "ending", "figures", "summary"),
    [
        ("down", "removed", {}, "down for at least 10 min: timed out. It was removed and is no longer watched."),
        ("lossy", "recovered", {"loss": 0.17}, "lossy for 10 min: 17% lost, timed out. It has recovered."),
        (
            "flapping",
            "end of data",
            {"loss": 0.44, "outages": 41, "longest": 8},
            "flapping for at least 10 min: 41 outages of up to 8 s, 44% lost, timed out. "
            "It was still so at the end of the data.",
        ),
        (
            "slow",
            "new level",
            {"value": 81, "usual": 22},
            "slow for 10 min: delay went from 22.0 ms to 81.0 ms. It has stayed there, so this is the new level.",
        ),
    ],
)
def test_a_summary_gives_the_figures_and_how_it_ended(kind, ending, figures, summary):
    assert incidents(EAST, episode(0, 0, 600, kind, ending, **figures))[0].summary == f"e0 was {summary}"


def test_an_open_one_says_who_is_left_and_takes_the_most_telling_kind():
    tell = partial(told, Correlator(EAST + WEST))
    ((state, opened),) = tell(episode(0, 0, None, "lossy", loss=0.2), episode(1, 0, None, "lossy", loss=0.3))
    assert (state, opened.summary[:43]) == ("opened", "2 hosts are lossy (at worst 30% lost, timed")
    assert not tell(episode(0, 0, None, "lossy", loss=0.21))
    ((state, changed),) = tell(episode(0, 0, None), episode(1, 0, 50, "lossy"))
    assert (state, changed.id, changed.kind, changed.end) == ("changed", opened.id, "down", None)
    assert changed.summary.endswith("e1 has recovered; e0 has not.")


STRETCHES = st.lists(
    st.tuples(st.integers(1, 400), st.integers(1, 400), st.sampled_from(["down", "lossy", "slow"])), max_size=3
)


@settings(max_examples=60)
@given(st.lists(STRETCHES, min_size=1, max_size=8))
def test_each_episode_is_in_exactly_one_incident_which_spans_it(plans):
    fleet, episodes = EAST[:4] + WEST[:4], []
    for number, stretches in enumerate(plans):
        time = 0
        for pause, length, kind in stretches:
            episodes.append(episode(number, time + pause, time := time + pause + length, kind))
    found = incidents(fleet, *episodes)
    members = [member for incident in found for member in incident.members]
    assert sorted(member.episode[:4] for member in members) == sorted(one[:4] for one in episodes)
    assert len({incident.id for incident in found}) == len(found)
    for incident in found:
        assert incident.start == min(member.start for member in incident.members)
        assert incident.end == max(member.end for member in incident.members)
