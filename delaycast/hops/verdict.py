"""Where on a path the trouble begins, in words. docs/path.md gives the rules."""

from typing import Literal, NamedTuple

from delaycast.hops.onset import Onset, delay_onsets, loss_onset, prompt_hops
from delaycast.hops.path import Path
from delaycast.series import DELAY
from delaycast.units import format_share, format_value

_FEWEST_LOST = {"icmp": 3, "udp": 5}
"""A host limits its answers to UDP, and it takes five losses to tell that from a lossy link."""
_LEAST_LOSS = 0.02
_LONG_STEP_MS = 20.0
_ADDED_MS, _ADDED_SHARE = 5.0, 0.2
_STEP_SHARE = 0.4
"""One hop is blamed for a delay only if it adds this much of it."""
_SECOND_STEP_SHARE = 0.25
_PROBES_FOR_A_SHARE = 100
"""A share of fewer is rough, so it comes with its counts."""


class Finding(NamedTuple):
    """Its text is a clause, such as "nothing answers beyond hop 2 (192.0.2.9)"."""

    kind: Literal["break", "loss", "delay", "route"]
    suspect: int | None
    text: str


class Verdict(NamedTuple):
    suspect: int | None
    sentence: str


def findings(path: Path, usual: Path | None) -> list[Finding]:
    """The gravest first."""
    usual = usual if usual and usual.address == path.address else None
    found = [_break(path, usual)]
    if not found[0] and path.answering:
        found = [_loss(path), _added_delay(path, usual) if usual else _long_step(path)]
    if usual and path.ending != "loop":
        found.append(route_change(path, usual))
    return [one for one in found if one]


def verdict(path: Path, usual: Path | None) -> Verdict:
    found = findings(path, usual)
    text = "; ".join(one.text for one in found) or _all_clear(path, usual)
    if path.ending == "silence" and found and not (usual and usual.at(path.hops[-1].ttl)):
        text += ": the path breaks there, or the host or a firewall ignores these probes"
    return Verdict(next((one.suspect for one in found if one.suspect), None), f"{text[0].upper()}{text[1:]}.")


def _ms(value: float) -> str:
    return format_value(DELAY, value)


def _place(onset: Onset) -> str:
    """Where hops between the two say nothing, it may be at any of them."""
    clear, suspect = onset.clear, onset.suspect
    if suspect.ttl == 1:
        return f"at {suspect.title}, on this machine's own link"
    word = "at" if suspect.ttl == (clear.ttl if clear else 0) + 1 else "at or before"
    return f"after {clear.address}, {word} {suspect.title}" if clear else f"{word} {suspect.title}"


def _break(path: Path, usual: Path | None) -> Finding | None:
    end = path.hops[-1]
    if path.reached or (usual and usual.ending == path.ending and end.ttl >= usual.hops[-1].ttl):
        return None
    if path.ending == "loop":
        first = next(hop for hop in path.hops if hop.address == end.address)
        others = " and ".join(hop.address for hop in path.hops[first.ttl : -1] if hop.address)
        text = f"packets go round in a loop: {first.title} comes again at hop {end.ttl}"
        return Finding("break", first.ttl, f"{text}, by way of {others}" if others else text)
    if not path.answering:
        return Finding("break", end.ttl, path.refusal or "nothing answers, not even the first hop")
    last = path.answering[-1]
    text = f"nothing answers beyond {last.title}"
    if path.refusal.startswith(f"{last.address} "):
        text += f", which {path.refusal.partition(' ')[2]}"
    elif path.refusal:
        text += f", and {path.refusal}"
    elif usual and (following := usual.at(end.ttl)):
        text += f", where {following.address} used to come next"
    return Finding("break", end.ttl, text)


def _loss(path: Path) -> Finding | None:
    end = path.hops[-1]
    if not path.reached or end.limited or end.lost < _FEWEST_LOST[path.protocol] or end.loss < _LEAST_LOSS:
        return None
    onset = loss_onset(path.answering)
    counts = f" ({end.lost} of {end.sent} probes)" if end.sent < _PROBES_FOR_A_SHARE else ""
    return Finding("loss", onset.suspect.ttl, f"{format_share(onset.size)} loss{counts} begins {_place(onset)}")


def _long_step(path: Path) -> Finding | None:
    hops = prompt_hops(path.answering)
    (onset, *lesser), total = delay_onsets(hops, [hop.median for hop in hops]), hops[-1].median
    if onset.size < max(_LONG_STEP_MS, _STEP_SHARE * total):
        return None
    text = f"{_ms(onset.size)} of the {_ms(total)} is added {_place(onset)}"
    return Finding("delay", onset.suspect.ttl, text + _second_step(lesser, total, _LONG_STEP_MS))


def _second_step(lesser: list[Onset], total: float, least: float) -> str:
    if lesser and lesser[0].size >= max(least, _SECOND_STEP_SHARE * total):
        return f", and {_ms(lesser[0].size)} {_place(lesser[0])}"
    return ""


def _added_delay(path: Path, usual: Path) -> Finding | None:
    before = {hop.address: hop.median for hop in prompt_hops(usual.answering)}
    now = prompt_hops(path.answering)
    if (end := now[-1]).address not in before:
        return _long_step(path) if path.reached else None
    if (total := end.median - before[end.address]) < max(_ADDED_MS, _ADDED_SHARE * before[end.address]):
        return None
    # A router that is new to the path is held against the usual delay at its distance.
    by_ttl = [before[hop.address] if hop.address in before else _usual_at(usual, hop.ttl) for hop in now]
    onset, *lesser = delay_onsets(now, [hop.median - delay for hop, delay in zip(now, by_ttl, strict=True)])
    if onset.suspect is end and not path.reached:
        return None
    if onset.size < _STEP_SHARE * total:
        return Finding("delay", None, f"{_ms(total)} added, over several hops")
    text = f"{_ms(onset.size)} added {_place(onset)}"
    return Finding("delay", onset.suspect.ttl, text + _second_step(lesser, total, _ADDED_MS))


def _usual_at(usual: Path, ttl: int) -> float:
    return min((hop.median for hop in usual.answering if hop.ttl >= ttl), default=usual.answering[-1].median)


def route_change(path: Path, before: Path) -> Finding | None:
    """Equal-cost routes may take ICMP and UDP different ways, so only like is compared with like."""
    if (path.address, path.protocol) == (before.address, before.protocol):
        for hop in path.answering:
            if (old := before.at(hop.ttl)) and old.address != hop.address:
                text = f"the route changed at hop {hop.ttl}, from {old.address} to {hop.address}"
                return Finding("route", None, text)
    return None


def _all_clear(path: Path, usual: Path | None) -> str:
    end = path.hops[-1]
    if not path.reached:
        return "the path is as usual for as far as it can be seen: the host does not answer these probes"
    text = f"no hop is to blame: the host answers in {_ms(end.median)}"
    if usual and usual.reached and usual.address == path.address:
        text += f" (usually {_ms(usual.hops[-1].median)})"
    elif _STEP_SHARE * end.median >= _LONG_STEP_MS:
        text += " (built up over several hops)"
    if end.limited:
        return f"{text}, and limits how often it does"
    if end.lost:
        return f"{text}, and {end.lost} lost of {end.sent} are too few to place"
    late = len(prompt_hops(path.answering)) < len(path.answering)
    if quirks := ["missing"] * any(hop.lost for hop in path.hops) + ["late"] * late:
        return f"{text} with no loss, so routers' {' or '.join(quirks)} answers do no harm"
    return f"{text} with no loss"
