"""The daemon's own faults as incidents."""

from delaycast.incidents.board import Change
from delaycast.incidents.faults import FaultIncidents, Moment
from delaycast.incidents.jumps import ClockJumps
from delaycast.records import SECOND
from delaycast.sinks.notify.message import Notice

FULL = {"the status file": "the status file: no space", "storing": "storing: the disk is full; free some space"}


def run(faults, *stretches, start=0):
    """Each stretch is so many seconds with those faults. `hold` is 30 s."""
    each_second = [messages for seconds, messages in stretches for _ in range(seconds)]
    return [
        (second, *change)
        for second, messages in enumerate(each_second, start)
        for change in faults.update(messages, Moment(second * SECOND, second), 30)
    ]


def test_one_cause_is_one_incident_however_it_shows_and_flickers():
    backlog = {"the backlog": "the backlog: samples are being dropped"}
    opened, closed = run(FaultIncidents(), (20, FULL), (80, {}), (100, FULL), (20, {}), (60, backlog), (40, {}))
    assert (opened[:2], closed[:2], closed[2].id) == ((130, "opened"), (310, "closed"), opened[2].id)
    assert (closed[2].start, closed[2].end, closed[2].cause) == (100 * SECOND, 280 * SECOND, "storing")
    assert closed[2].summary == "delaycast had a fault: storing: the disk is full. It ended after 3 min."
    assert Notice.of(opened[2]).title == "delaycast has a fault (storing)"


def test_one_that_keeps_coming_back_is_told_twice_and_keeps_its_true_end():
    changes = run(FaultIncidents(), *[(60, FULL), (120, {})] * 10, (1200, {}), (60, FULL), (40, {}))
    assert [state for _, state, _ in changes] == ["opened", "closed"] * 3
    assert (changes[3][2].start, changes[3][2].end) == (180 * SECOND, 1680 * SECOND)


def test_a_close_says_if_the_clock_jumped_meanwhile():
    opened, closed = ([Change(*change[1:])] for change in run(FaultIncidents(), (40, FULL), (40, {})))
    for jump, ending in ((1, "after 40 s."), (7200, "ahead by 2 h, or the machine slept."), (-600, "back by 10 min.")):
        jumps = ClockJumps()
        assert list(jumps.noted(opened, Moment(0, 0))) == opened
        ((_, incident),) = jumps.noted(closed, Moment((40 + jump) * SECOND, 40))
        assert incident.summary.endswith(ending)


def test_causes_are_kept_apart_but_devices_that_fall_silent_together_are_one():
    devices = {f"SNMP device {name}": f"SNMP device {name}: no answer" for name in "abc"}
    first, influx = dict(list(devices.items())[:1]), {"InfluxDB": "InfluxDB: refused", "InfluxDB is falling behind": ""}
    changes = run(FaultIncidents(), (40, first | influx), (60, devices | influx), (60, first), (40, {}))
    told = [(state, incident.cause[:4], second) for second, state, incident in changes if state != "changed"]
    assert sorted(told) == [
        ("closed", "Infl", 130),
        ("closed", "SNMP", 190),
        ("opened", "Infl", 30),
        ("opened", "SNMP", 30),
    ]
    assert "no answer. The same goes for 2 other devices. It ended" in changes[-1][2].summary


def test_one_that_the_last_run_left_goes_on_or_ends_when_that_did():
    ((_, _, incident),) = run(FaultIncidents(), (40, FULL))
    for messages in (FULL, {}):
        (faults := FaultIncidents()).resume(incident, Moment(40 * SECOND, 1010))
        changes = run(faults, (5, {}), (60, messages), start=1000)
        assert [(state, one.end) for _, state, one in changes] == [("closed", 40 * SECOND)] * (not messages)
    assert changes[0][2].summary.endswith("It was gone when delaycast started again.")


def test_a_device_that_moves_to_another_shard_is_not_said_to_be_mended():
    faults = FaultIncidents()
    run(faults, (40, {"SNMP device core": "SNMP device core: no answer"}))
    faults.moved_devices = {"core"}
    ((_, _, closed),) = run(faults, (40, {}), start=40)
    assert closed.summary.endswith("no answer. It may go on at another shard, to which a device has moved.")
