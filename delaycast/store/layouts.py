"""Stored arrays name their layout, and are read by field name, so that a record can gain or lose a field."""

import json
import zlib
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.arrays import R, blank
from delaycast.records import RELEARNT
from delaycast.store.database import Database

_known: dict[str, tuple[np.dtype[np.void], str]] = {}


@cache
def describe(dtype: np.dtype[np.void]) -> str:
    return json.dumps(dtype.descr, separators=(",", ":"))


@cache
def parse(description: str) -> np.dtype[np.void]:
    def fields(listed: list[Any]) -> list[Any]:
        return [
            (name, kind if isinstance(kind, str) else fields(kind), *map(tuple, shape)) for name, kind, *shape in listed
        ]

    return np.dtype(np.lib.format.descr_to_dtype(fields(json.loads(description))))


def register(db: Database, dtype: np.dtype[np.void], signature: str = "") -> str:
    """The layout's name. Call it in the transaction that stores the array."""
    name = f"{zlib.crc32((describe(dtype) + signature).encode()):08x}"
    _known[name] = dtype, signature
    db.rows("INSERT OR IGNORE INTO layouts VALUES (?, ?, ?)", name, describe(dtype), signature)
    return name


def look_up(db: Database, name: str) -> tuple[np.dtype[np.void], str]:
    """The dtype and the signature. A name means the same in every store. ValueError if damage has lost it."""
    if name not in _known:
        ((fields, signature),) = db.rows("SELECT fields, signature FROM layouts WHERE name = ?", name)
        _known[name] = parse(fields), signature
    return _known[name]


def read(db: Database, name: str, data: bytes, dtype: np.dtype[R]) -> NDArray[R]:
    return conform(np.frombuffer(data, look_up(db, name)[0]), dtype)


def conform(records: NDArray[np.void], dtype: np.dtype[R], *, strict: bool = False) -> NDArray[R]:
    """The records with these fields.

    One that they lack in that shape is blank or, if `strict` and it is not RELEARNT, a ValueError.

    >>> conform(np.array([(1, 2)], [("b", "u1"), ("gone", "u1")]), np.dtype([("a", "f4"), ("b", "i8")])).tolist()
    [(nan, 1)]
    """
    if records.dtype == dtype:
        return records.view(dtype)
    conformed = blank(records.shape, dtype)
    for name in dtype.names or ():
        if name in (records.dtype.names or ()) and records.dtype[name].shape == dtype[name].shape:
            nested = dtype[name].base.names
            conformed[name] = conform(records[name], dtype[name].base, strict=strict) if nested else records[name]
        elif strict and name not in RELEARNT:
            raise ValueError(f"no {name} of this shape is stored")
    return conformed
