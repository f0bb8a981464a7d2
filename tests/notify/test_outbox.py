import json

from hypothesis import given
from hypothesis import strategies as st

from delaycast.sinks.notify.message import Notice
from delaycast.sinks.notify.outbox import MAX_ENDED, Outbox

STEPS = ["open", "close", "silence", "take", "deliver", "fail", "restart"]


def notice(number, end=None):
    return Notice(0, end, "", "info", {"id": str(number)})


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 4)), min_size=20, max_size=120), st.booleans())
def test_whatever_happens_each_incident_is_told_at_most_once_each_way_and_in_order(steps, paired):
    outbox, sending, heard, closed, owed = Outbox(), (), {}, set(), set()

    def settle(delivered):
        for one in sending if delivered else ():
            heard.setdefault(int(one.id), []).append(one.state)
        outbox.settle(delivered=delivered)
        return ()

    for step, number in steps:
        if step == "open" and number not in closed:
            outbox.admit(notice(number))
        elif step == "close" and number not in closed:
            closed.add(number)
            owed |= {number} if str(number) in outbox.notices else set()
            outbox.update(notice(number, 1))
        elif step == "silence" and number not in closed:
            outbox.withdraw(str(number))
        elif step == "take" and not sending and outbox.due():
            sending = outbox.take(2, paired=paired)
        elif step in ("deliver", "fail"):
            sending = settle(step == "deliver")
        elif step == "restart":
            outbox, sending = Outbox(**json.loads(json.dumps(outbox.saved()))), ()
    sending = settle(True)
    while outbox.due():
        sending = outbox.take(2, paired=paired)
        settle(True)
    assert owed == closed & heard.keys()
    for number, states in heard.items():
        assert states in ((["opened", "closed"], ["closed"]) if number in closed else (["opened"],))


def test_a_backlog_is_bounded():
    outbox = Outbox()
    outbox.admit(notice("open"))
    for number in range(MAX_ENDED + 50):
        outbox.admit(notice(number))
        outbox.update(notice(number, 1))
    assert [one.id for one in outbox.due()] == ["open", *map(str, range(50, MAX_ENDED + 50))]
