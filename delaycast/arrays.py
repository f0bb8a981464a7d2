"""The types of arrays, and what numpy lacks or does slowly for arrays of records."""

from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar, cast, get_args

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
R = TypeVar("R", bound=np.void)


def layout(record: type[R]) -> np.dtype[R]:
    """The dtype with a class's annotations as fields, after those of its bases.

    `Annotated` gives a field's shape, or the most bytes of a text.
    """
    fields: list[tuple[str, np.dtype[Any], Any]] = []
    for base in reversed(record.__mro__):
        for name, hint in vars(base).get("__annotations__", {}).items():
            kind, *shape = get_args(hint) or (hint,)
            if kind is np.bytes_:
                fields.append((name, np.dtype(f"S{shape[0]}"), ()))
                continue
            fields.append((name, layout(kind) if issubclass(kind, np.void) else np.dtype(kind), tuple(shape)))
    return cast("np.dtype[R]", np.dtype(fields))


def blank(shape: int | tuple[int, ...], dtype: np.dtype[R]) -> NDArray[R]:
    """Records whose floats are all NaN and whose other fields are zero."""
    records = np.zeros(shape, dtype)
    for name in dtype.names or ():
        if dtype[name].base.kind == "f":
            records[name] = np.nan
        elif dtype[name].base.names:
            records[name] = blank(1, dtype[name].base)[0]
    return records


def joined(parts: Iterable[NDArray[R]], dtype: np.dtype[R]) -> NDArray[R]:
    """Like `np.concatenate`, but as bytes: that copies records a field at a time."""
    whole = bytearray()
    for part in parts:
        whole += part.view(np.uint8).data
    return np.frombuffer(whole, dtype)


def copied(records: NDArray[R]) -> NDArray[R]:
    """Like `copy`, but as bytes."""
    return records.view(np.uint8).copy().view(records.dtype)


def grown(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """The array with at least so many rows, the new ones zero."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, len(array) * 5 // 4), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal keys begins.

    >>> run_starts(np.array([4, 4, 2, 4])).tolist()
    [0, 2, 3]
    """
    changes = np.ones(len(keys), bool)
    changes[1:] = keys[1:] != keys[:-1]
    return np.flatnonzero(changes)


def locate(ordered: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """The places in an ascending array of those wanted numbers that it has, and which those are."""
    places = ordered.searchsorted(wanted)
    found = ordered.take(places, mode="clip") == wanted if len(ordered) else np.zeros(len(wanted), bool)
    return places[found], found


def opaque(records: NDArray[np.void]) -> NDArray[np.void]:
    """The same memory without its fields, which numpy would otherwise copy one at a time."""
    return records.view(f"V{records.itemsize}")
