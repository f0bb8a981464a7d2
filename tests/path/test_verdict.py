"""Who is blamed, on made-up paths."""

import random

from hypothesis import given
from hypothesis import strategies as st

from delaycast.hops.onset import is_rate_limited
from delaycast.hops.path import Hop, Path
from delaycast.hops.verdict import verdict


def path(delays, losses=None, names="abcdefghij", sent=30):
    losses = losses or [0] * len(delays)
    hops = [Hop(n + 1, names[n], sent, losses[n], delay, delay) for n, delay in enumerate(delays)]
    return Path(0, "host", "icmp", (*hops[:-1], hops[-1]._replace(address="host")), "reached")


@given(st.lists(st.tuples(st.floats(0, 1000), st.integers(0, 29)), max_size=9), st.floats(0, 15))
def test_nothing_is_blamed_that_does_not_reach_the_end(routers, end):
    delays, losses = zip(*routers, (end, 0), strict=True)
    assert verdict(path(delays, losses), None).suspect is None


def test_a_router_that_answers_late_just_before_a_slow_link_is_passed_over():
    assert verdict(path([1, 120, 71, 72]), None) == (
        3,
        "70.0 ms of the 72.0 ms is added after a, at or before hop 3 (c).",
    )


def test_delay_that_builds_up_evenly_has_no_suspect():
    assert verdict(path([1, 15, 30, 45, 60, 75], [0, 9, 0, 0, 0, 0]), None) == (
        None,
        "No hop is to blame: the host answers in 75.0 ms (built up over several hops) with no loss, "
        "so routers' missing answers do no harm.",
    )


def test_two_slow_links_are_both_named_and_the_first_is_this_machines_own():
    assert verdict(path([40, 41, 91]), None).sentence == (
        "50.0 ms of the 91.0 ms is added after b, at hop 3 (host), "
        "and 40.0 ms at hop 1 (a), on this machine's own link."
    )


def test_a_loop_names_its_routers_and_is_no_new_route():
    hops = (Hop(ttl, name, 4, 0) for ttl, name in enumerate("abxb", 1))
    found = verdict(Path(0, "host", "icmp", tuple(hops), "loop"), path([1, 2, 3, 4]))
    assert found == (2, "Packets go round in a loop: hop 2 (b) comes again at hop 4, by way of x.")


def test_a_long_link_is_no_suspect_once_it_is_usual():
    usual = path([1, 2, 90, 91])
    assert verdict(path([1, 2, 92, 93]), usual).suspect is None
    assert verdict(path([1, 32, 120, 121]), usual) == (2, "30.0 ms added after a, at hop 2 (b).")


def test_a_new_route_is_named_with_what_it_adds():
    found = verdict(path([1, 2, 50, 51, 52], names="abxyz"), path([1, 2, 3, 4]))
    assert found == (3, "47.0 ms added after b, at hop 3 (x); the route changed at hop 3, from c to x.")


def test_random_loss_is_placed_at_its_link_and_a_limit_before_it_is_not_accused():
    dice, blamed = random.Random(1), []
    for _ in range(300):
        loss, rate, tokens, limited = dice.uniform(0.15, 0.5), dice.uniform(0.1, 0.7), 6.0, []
        for _ in range(30):
            limited.append(tokens >= 1)
            tokens += rate - limited[-1]
        answers = [[True] * 30, [True] * 30, limited]
        answers += [[dice.random() > loss for _ in range(count)] for count in (30, 30, 30, 250)]
        hops = (
            Hop(n + 1, str(n), len(own), own.count(False), 1, 1, is_rate_limited(own)) for n, own in enumerate(answers)
        )
        *routers, end = hops
        blamed.append(verdict(Path(0, "6", "icmp", (*routers, end._replace(limited=False)), "reached"), None).suspect)
    assert blamed.count(4) >= 270
    assert sum(ttl < 4 for ttl in blamed) <= 3
