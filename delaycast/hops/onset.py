"""The hop from which a loss or a delay carries on to the end. What shows at one hop alone is that router's own."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import pvariance
from typing import NamedTuple

from delaycast.hops.path import Hop

_CLEAN_LOSS = 0.002
_LIMITING = 0.1
"""The chance that a router leaves some probes unanswered for reasons of its own."""
_DOUBT = math.log(3)
"""An earlier hop is blamed in place of a later one only if that is this much likelier."""
_FEWEST_REGULAR = 4
_REGULAR_VARIANCE = 0.4
_SLOW_ANSWER_MS, _SLOW_ANSWER_SHARE = 2.0, 0.1


class Onset(NamedTuple):
    """It begins after `clear`, or this machine if that is None, and no later than at `suspect`."""

    clear: Hop | None
    suspect: Hop
    size: float


def is_rate_limited(answered: Sequence[bool]) -> bool:
    """Once a token bucket is empty, it answers evenly spaced probes at even gaps. A lossy link does not.

    >>> is_rate_limited([c == "!" for c in "!!!!!!.!!.!!.!!!.!!.!!"])
    True
    >>> is_rate_limited([c == "!" for c in "!.!!!!!!..!!!.!!!!!.!!"])
    False
    """
    if answered.count(False) <= _FEWEST_REGULAR or not any(answered):
        return False
    drained = answered[answered.index(False) :]
    rarer = 2 * sum(drained) < len(drained)
    places = [place for place, one in enumerate(drained) if one == rarer]
    if len(gaps := [later - earlier for earlier, later in pairwise(places)]) < 2:
        return answered[0]
    return pvariance(gaps) <= _REGULAR_VARIANCE and len(drained) - places[-1] <= max(gaps) + 1


def _binomial(count: int, trials: int, chance: float) -> float:
    return math.comb(trials, count) * chance**count * (1 - chance) ** (trials - count)


def _log_likelihood(hop: Hop, loss: float) -> float:
    """Of the hop's losses, if the way to it loses that share. A router that limits its answers may lose any more."""
    any_more = sum(_binomial(count, hop.sent + 1, loss) for count in range(hop.lost + 1)) / (hop.sent + 1)
    return math.log((1 - _LIMITING) * _binomial(hop.lost, hop.sent, loss) + _LIMITING * any_more + 1e-300)


def loss_onset(hops: Sequence[Hop]) -> Onset:
    """The likeliest split of these answering hops into clean ones, and ones that lose as much as the last."""
    *routers, end = hops
    routers = [hop for hop in routers if not hop.limited]
    evidence = [_log_likelihood(hop, end.loss) - _log_likelihood(hop, _CLEAN_LOSS) for hop in routers]
    from_here = [*accumulate(reversed(evidence), initial=0.0)][::-1]
    first = max(place for place, total in enumerate(from_here) if total >= max(from_here) - _DOUBT)
    clear = [hop for hop, weight in zip(routers[:first], evidence, strict=False) if weight < -_DOUBT]
    return Onset(clear[-1] if clear else None, [*routers, end][first], end.loss)


def prompt_hops(hops: Sequence[Hop]) -> list[Hop]:
    """Without those that take longer to answer than a hop beyond them."""
    kept, beyond = [], math.inf
    for hop in reversed(hops):
        if hop.fastest <= beyond + max(_SLOW_ANSWER_MS, _SLOW_ANSWER_SHARE * beyond):
            kept.append(hop)
        beyond = min(beyond, hop.median)
    return kept[::-1]


def delay_onsets(hops: Sequence[Hop], delays: Sequence[float]) -> list[Onset]:
    """The steps in these delays, largest first, each of as much as every later hop has too."""
    carried = [*accumulate(reversed(delays), min)][::-1]
    steps = [later - max(earlier, 0) for earlier, later in pairwise([0.0, *carried])]
    return sorted(map(Onset, [None, *hops], hops, steps), key=lambda onset: -onset.size)
