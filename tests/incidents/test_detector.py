"""Each kind of trouble on made-up paths, and what is no trouble."""

from itertools import groupby

import numpy as np
import pytest
from numpy.testing import assert_allclose

from delaycast.incidents.episode import Episode
from delaycast.records import HOUR, INCIDENT_KINDS, SECOND
from delaycast.series import TRAFFIC
from tests.incidents.made_up import START, calm, cycles, dead, detector, judged, losing, observations, outcomes

ROW = np.array([0])
PACES = pytest.mark.parametrize(("interval", "hold"), [(1, 30), (0.1, 2), (0.2, 1), (60, 30), (3600, 30)])


def near(place, within):
    return pytest.approx(place, abs=within)


@PACES
def test_an_outage_is_down_from_its_first_loss_to_the_first_reply(interval, hold):
    assert judged(calm(100), dead(60), calm(100), interval=interval, hold=hold) == [("down", 100, 160)]


def test_down_opens_after_hold_and_closes_once_the_host_has_answered_for_hold():
    told = detector().take(observations(np.concatenate([calm(100), dead(60), calm(20), dead(6), calm(100)])))
    news = [((one.at - START) // SECOND, one.respite) for one in told]
    assert news == [(129, None), (160, "recovering"), (184, None), (186, "recovering"), (216, None)]
    assert outcomes(told) == [("down", 100, 186)]
    assert (told[-1].outages, told[-1].longest, told[-1].ending) == (2, 60, "recovered")


def test_a_host_that_never_answered_is_down():
    assert judged(dead(1000)) == [("down", 0, None)]


@pytest.mark.parametrize(
    "trouble",
    [
        dead(29),
        np.concatenate([dead(20), calm(40), dead(20)]),
        losing(20_000, 0.01),
        losing(20_000, 0.03),
        calm(20, 500),
        calm(2000, 35),
        calm(2000, 2),
        np.where(np.arange(2000) % 10, 22, 400),
    ],
    ids=["short outage", "two", "1%", "3%", "brief delay", "a little slower", "faster", "spikes"],
)
def test_what_is_no_incident(trouble):
    assert judged(calm(300), trouble, calm(20)) == []


def test_four_losses_are_no_outage_however_long_they_take():
    assert judged(calm(50), dead(4), calm(50), interval=600) == []


@pytest.mark.parametrize(("up", "down"), [(10, 8), (50, 10), (25, 40), (600, 6)])
def test_flapping_is_one_episode_and_never_becomes_normal(up, down):
    assert judged(calm(100), cycles(up, down, 200), calm(3000)) == [("flapping", 100, 100 + 200 * (up + down) - up)]


def test_outages_that_were_told_apart_become_flapping_at_the_third():
    kinds = judged(calm(100), cycles(60, 60, 20), calm(600))
    assert kinds == [("down", 100, 160), ("down", 220, 280), ("flapping", 340, 2440)]


def test_a_long_outage_says_more_than_the_flaps_before_it():
    assert judged(calm(100), cycles(10, 8, 4), dead(2000)) == [("down", 100, None)]


@pytest.mark.parametrize(("flaps", "told_after"), [(cycles(10, 8, 4), 30), (cycles(45, 45, 2), 90)])
def test_a_flapping_host_that_dies_is_down_as_soon_as_that_outlasts_its_flaps(flaps, told_after):
    told = detector().take(observations(np.concatenate([calm(100), flaps, dead(300), calm(1000)])))
    died = START + (100 + len(flaps)) * SECOND
    assert next((one.at - died) // SECOND for one in told if one.at > died and one.kind == "down") == told_after - 1
    assert (told[-1].kind, told[-1].longest) == ("down", 300)


def test_a_host_that_answers_slowly_after_an_outage_is_not_recovering():
    told = detector().take(observations(np.concatenate([calm(200), calm(70, 81), dead(50), calm(20, 81)])))
    assert [(one.kind, one.respite) for one in told] == [("slow", None), ("down", None), ("down", "answering")]


@PACES
@pytest.mark.parametrize("trouble", [losing(5000, 0.08), losing(5000, 0.15), losing(5000, 0.4), cycles(36, 4, 125)])
def test_scattered_loss_and_bursts_are_lossy(trouble, interval, hold):
    found = judged(calm(100), trouble, calm(400), interval=interval, hold=hold)
    assert {kind for kind, *_ in found} == {"lossy"}
    assert (found[0][1], found[-1][2]) == (near(100, 150), near(5100, 150))
    assert len(found) == 1


@PACES
def test_a_step_in_delay_is_slow_until_it_recovers(interval, hold):
    count = min(2000, round(5 * 3600 / interval))
    found = judged(calm(100), calm(count, 81), calm(100), interval=interval, hold=hold)
    assert found == [("slow", 100, 100 + count)]


def test_slowness_that_lasts_ends_as_the_new_level():
    judge = detector(10.0)
    opened, ended = judge.take(observations(np.append(calm(500), calm(20_000, 81)), 10))
    assert (opened.usual, opened.value) == (near(22.4, 0.3), near(81.5, 0.3))
    assert ended.ending == "new level"
    assert 6 * HOUR <= ended.end - ended.start < 7 * HOUR
    assert judge.conditions(ROW)[["kind", "usual"]].tolist() == [(0, near(81.4, 0.3))]


def test_jitter_alone_is_slow():
    shaky = 100 + np.random.default_rng(1).uniform(-60, 60, 600)
    told = detector().take(observations(np.concatenate([calm(200, 100), shaky, calm(200, 100)])))
    assert outcomes(told) == [("slow", near(200, 5), near(800, 5))]
    assert (told[-1].jittery, told[-1].jitter) == (True, near(40, 4))


def test_what_is_forecast_for_an_hour_is_usual_then_and_does_not_end_slowness():
    hours, evening = np.arange(24), np.where(np.arange(1440) // 60 >= 19, 81.0, 22.0)
    judge = detector(60.0)
    judge.expect(hours * 0, START + hours * HOUR, evening[::60], evening[::60] + 2)
    evening[600:700] = 81
    told = judge.take(observations(evening[:650], 60))
    judge.expect(hours * 0, START + hours * HOUR, np.full(24, 81.0), np.full(24, 83.0))
    told += judge.take(observations(evening, 60)[650:])
    assert outcomes(told, 60) == [("slow", 600, 700)]


def test_a_forecast_that_follows_slowness_before_it_is_confirmed_does_not_hide_it():
    values, hours, judge, told = np.append(calm(30), calm(5, 81)), np.arange(24), detector(3600.0), []
    for sample in observations(values, 3600)[:, None]:
        told += judge.take(sample)
        followed = sample["actual"].repeat(24)
        judge.expect(hours * 0, sample["time"] + (hours + 1) * HOUR, followed, followed)
    assert outcomes(told, 3600) == [("slow", 30, None)]


@PACES
def test_a_quarter_of_replies_above_the_threshold(interval, hold):
    spiky = np.where(np.arange(1000) % 4, 22, 620)
    assert judged(calm(100), spiky, calm(200), threshold=100, interval=interval, hold=hold) == [
        ("threshold", 100, near(1097, 1))
    ]
    rare = np.where(np.arange(5000) % 50, 22, 620)
    assert judged(rare, threshold=100, interval=interval, hold=hold) == []


def test_traffic_has_only_thresholds_and_its_gaps_are_no_losses():
    parts = calm(100, 1e6), dead(100), calm(100, 5e7), calm(100, 9e7), dead(50), calm(9, 9e7), calm(100, 1e6)
    assert judged(*parts, metric=TRAFFIC, threshold=8e7, interval=5) == [("threshold", 300, 459)]


def test_trouble_that_changes_its_face_is_one_episode():
    parts = calm(200), calm(200, 81), losing(300, 0.2), dead(100), cycles(10, 8, 20), calm(400)
    told = detector().take(observations(np.concatenate(parts)))
    assert [kind for kind, _ in groupby(one.kind for one in told)] == ["slow", "lossy", "down", "flapping"]
    assert outcomes(told) == [("flapping", 200, 1150)]


def test_a_gap_is_neither_good_nor_bad():
    samples = observations(np.concatenate([calm(100), dead(40), calm(100)]))
    for first, expected in ((120, []), (135, [("down", 100, 7340)]), (140, [("down", 100, 140)])):
        moved = samples.copy()
        moved["time"][first:] += 2 * HOUR
        assert outcomes(detector().take(moved)) == expected


def test_a_step_of_the_clock_neither_opens_nor_reverses_an_episode():
    samples = observations(np.concatenate([calm(100), dead(8), calm(100), dead(40), calm(400), dead(40), calm(40)]))
    samples["time"][104:] += 120 * SECOND
    samples["time"][240:] -= HOUR
    first, second = (one for one in detector().take(samples) if one.end)
    assert first.start == first.end == samples["time"][208]
    assert (second.start, second.end) == tuple(samples["time"][[648, 688]])


def test_neither_the_end_of_loss_nor_of_a_threshold_passes_for_the_recovery_of_delay():
    values = np.concatenate([calm(100), losing(1000, 0.2, level=81), calm(1000, 81)])
    assert [one.ending for one in detector(60.0).take(observations(values, 60)) if one.end] == ["new level"]
    judge, samples = detector(threshold=10), observations(calm(200))
    judge.take(samples[:100])
    judge.configure(ROW, np.array([1.0]), np.array([np.nan]))
    assert [(one.ending, one.threshold) for one in judge.take(samples[100:])] == [("no threshold", 10)]


@pytest.mark.parametrize(
    ("kind", "trouble"),
    [("down", dead(500)), ("flapping", cycles(10, 8, 30)), ("lossy", losing(500, 0.15)), ("slow", calm(500, 81))],
)
@pytest.mark.parametrize("goes_on", [True, False])
@pytest.mark.parametrize("figures", [True, False])
def test_an_episode_is_resumed_without_opening_again(kind, trouble, goes_on, figures):
    first, second, before = detector(), detector(), observations(np.append(calm(100), trouble))
    (opened,) = first.take(before)
    second.recall(ROW, before["time"][-1:], first.conditions(ROW))
    second.resume([opened if figures else Episode(0, kind, opened.start)])
    assert INCIDENT_KINDS[second.conditions(ROW)["kind"][0] - 1] == kind
    after = observations(np.append(trouble[: len(trouble) * goes_on], calm(900)), start=before["time"][-1] + SECOND)
    (ended,) = (one for one in second.take(after) if not one.respite)
    assert (ended.kind, ended.start, ended.ending) == (kind, opened.start, "recovered")
    assert ended.end == near(after["time"][-900], 25 * SECOND)


def test_slowness_whose_usual_level_is_lost_does_not_pass_for_recovered():
    judge = detector()
    judge.resume([Episode(0, "slow", START - HOUR)])
    assert [one.ending for one in judge.take(observations(calm(500, 81)))] == ["new level"]


def test_a_shorter_hold_applies_to_an_outage_under_way():
    judge, samples = detector(hold=600), observations(dead(101))
    assert judge.take(samples[:100]) == []
    assert judge.brewing()[1].tolist() == [START]
    judge.set_hold(30)
    assert outcomes(judge.take(samples[100:])) == [("down", 0, None)]


def test_the_condition_counts_loss_over_its_window():
    judge = detector(threshold=30)
    judge.take(observations(np.concatenate([dead(500), calm(700), np.tile([np.nan, 20, 20, 20, 40], 20)])))
    (now,) = judge.conditions(ROW)
    assert (now["window"], now["recent"]) == (300, 20)
    assert_allclose([now["loss"], now["above"]], [20 / 300, 20 / 280])


def eventful(rng):
    def some():
        count = int(rng.integers(5, 150))
        kinds = calm(count), calm(2 * count), dead(count // 3), losing(count, 0.3), calm(count, 90), cycles(7, 6, 4)
        return [*kinds, calm(count, noise=90)][rng.integers(7)]

    return np.concatenate([calm(30), *(some() for _ in range(14))])


@pytest.mark.parametrize("seed", range(8))
def test_episodes_depend_neither_on_batches_nor_on_other_series_and_never_overlap(seed):
    rng, interval = np.random.default_rng(seed), [1, 600][seed % 2]
    series = [observations(eventful(rng), interval, row) for row in range(4)]
    for samples in series:
        samples["time"][rng.integers(len(samples)) :] += 20 * HOUR
    settings = {"interval": interval, "hold": 10, "threshold": [np.nan, 120][seed // 2 % 2], "count": 4}
    mixed, together = np.sort(np.concatenate(series), order="time"), detector(**settings)
    told = [one for part in np.split(mixed, np.sort(rng.integers(len(mixed), size=150))) for one in together.take(part)]
    for row, samples in enumerate(series):
        alone = detector(**settings)
        expected, own = alone.take(samples), [one for one in told if one.series == row]
        assert [(*one[:6], one.respite) for one in own] == [(*one[:6], one.respite) for one in expected] != []
        assert_allclose([one[6:-1] for one in own], [one[6:-1] for one in expected])
        assert_allclose(together.conditions(ROW + row).tolist(), alone.conditions(ROW + row).tolist())
        ended = [time for one in own if one.end for time in (one.start, one.end)]
        assert ended == sorted(ended)


@pytest.mark.parametrize("seed", range(8))
def test_half_lost_at_random_is_lossy_even_if_it_first_passed_for_flapping(seed):
    trouble = np.append(cycles(4, 6, 4), losing(2000, 0.5, seed=seed))
    judge = detector(0.5, 10)
    assert judge.take(observations(np.append(calm(100), trouble), 0.5))[-1].kind == "lossy"
    assert INCIDENT_KINDS[judge.conditions(ROW)["kind"][0] - 1] in ("lossy", "down")


def test_an_episode_knows_how_much_of_it_was_measured():
    samples = observations(np.concatenate([calm(50), dead(200), calm(50)]))
    samples["time"][150:] += 5 * HOUR
    closed = detector().take(samples)[-1]
    assert (closed.end - closed.start, closed.measured) == (5 * HOUR + 200 * SECOND, 200)
