"""Users' bytes as text, and users' text made safe to show."""

from delaycast.errors import UsageError


def decode(data: bytes, source: str) -> str:
    """The text of a file in whichever encoding it was saved."""
    from charset_normalizer import from_bytes

    match = from_bytes(data).best()
    if match is None:
        raise UsageError(f"{source} is not a text file")
    return str(match)


def printable(text: str) -> str:
    r"""Escape whatever a terminal or a log would act on.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
