"""Users' bytes as text, and users' text made safe to show."""

from collections.abc import Callable, Sequence
from typing import SupportsInt

# Given its full choice, the library takes the "µs" of a Western file for another script's letters, and the unit is
# lost. Other code pages come out with garbled words but intact numbers, which is all that a ping log needs.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1251", "cp866"]
_NO_CONTROLS = bytes.maketrans(bytes(range(32)), b" " * 32)


def decode(data: bytes) -> str:
    """The text of a file in whichever encoding it was saved."""
    import chardet

    # A log has NULs where the power failed, and escapes where it had colours. Neither says what its encoding is.
    found = chardet.detect(data.translate(_NO_CONTROLS), max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return data.decode(found["encoding"] or "utf-8", "replace")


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


def counted(number: SupportsInt, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "late reply")
    ('1 row', '1,200 late replies')
    """
    return f"{int(number):,} " + (noun if number == 1 else noun[:-1] + "ies" if noun.endswith("y") else noun + "s")
