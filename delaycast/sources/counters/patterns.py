"""Choosing interfaces by name or glob."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Brackets in a name would read as a character class, so each pattern is also tried as it stands.

    >>> matches("ge-0/0/1", ["ge-0/0/*"]), matches("port[1]", ["port[1]"]), matches("eth10", ["eth1"])
    (True, True, False)
    """
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
