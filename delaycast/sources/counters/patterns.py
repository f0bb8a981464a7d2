"""Choosing interfaces, and their settings, by name or glob."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from delaycast.config.links import Rule

T = TypeVar("T")


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Brackets in a name would read as a character class, so each pattern is also tried as it stands.

    >>> matches("ge-0/0/1", ["ge-0/0/*"]), matches("port[1]", ["port[1]"]), matches("eth10", ["eth1"])
    (True, True, False)
    """
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def setting_for(rules: Sequence[Rule[T]], names: Sequence[str], direction: str) -> T | None:
    """From the rule that gives one of an interface's names, the earlier the better, or else the first glob that fits.

    >>> rules = [Rule("eth*", "in", 1), Rule("eth0", "in", 2), Rule("*", "out", 3)]
    >>> [setting_for(rules, [name], "in") for name in ("eth0", "eth1", "wg0")], setting_for(rules, ["eth0"], "out")
    ([2, 1, None], 3)
    """
    own = [rule for rule in rules if rule.direction == direction]
    exact = (rule for name in names for rule in own if rule.pattern == name)
    fitting = (rule for rule in own if any(matches(name, [rule.pattern]) for name in names))
    rule = next(exact, None) or next(fitting, None)
    return rule.value if rule else None
