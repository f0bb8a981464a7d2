"""Users' bytes as text, and users' text made safe to show."""

import math
from collections.abc import Callable, Sequence

from delaycast.errors import UsageError

# Given its full choice, the library takes the "µs" of a Western file for a Korean syllable, and the unit is lost.
# Other code pages come out with garbled words but intact numbers, which is all that a ping log needs.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp866", "latin_1"]


def decode(data: bytes, source: str) -> str:
    """The text of a file in whichever encoding it was saved."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    if match is None:
        raise UsageError(f"{source} is not a text file")
    return str(match)


def printable(text: str) -> str:
    r"""Escape whatever a terminal or a log would act on.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def first_few(names: Sequence[str], most: int = 10, show: Callable[[str], str] = str) -> str:
    """
    >>> first_few(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(show, names[:most])) + more
