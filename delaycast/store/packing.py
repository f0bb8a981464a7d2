"""Columns of numbers, compressed without loss.

Each column becomes whole numbers, then the steps between them, in the largest unit that divides them all. Those are
small, so their low bytes go together, then their next bytes, and deflate codes each such plane on its own.
"""

import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_HEAD = struct.Struct("<bBqqq")
"""A column's decimals, its count of planes, its first number, its usual step and its unit."""
_COUNT = struct.Struct("<I")
_INTEGERS, _FLOAT_BITS = -1, -2
_MOST_DECIMALS = 3


def _whole_numbers(values: NDArray[Any]) -> tuple[int, NDArray[np.int64]]:
    """For float32 values, their digits if they have few decimals, or else their bits."""
    if values.dtype.kind != "f":
        return _INTEGERS, values.astype(np.int64)
    if np.abs(values).max(initial=0) < 1e4:
        digits = np.rint(values.astype(float) * 10**_MOST_DECIMALS).astype(np.int64)
        if (_floats(_MOST_DECIMALS, digits).view(np.int32) == values.view(np.int32)).all():
            return _MOST_DECIMALS, digits
    return _FLOAT_BITS, values.view(np.int32).astype(np.int64)


def _floats(decimals: int, numbers: NDArray[np.int64]) -> NDArray[np.float32]:
    if decimals == _FLOAT_BITS:
        return numbers.astype(np.int32).view(np.float32)
    return np.asarray(numbers / 10**decimals, np.float32)


def _pieces(column: NDArray[Any]) -> Iterator[bytes]:
    known = column == column
    decimals, numbers = _whole_numbers(column[known])
    first = int(numbers[0]) if len(numbers) else 0
    steps = np.diff(numbers, prepend=first)
    usual = int(np.sort(steps[:65])[len(steps[:65]) // 2]) if decimals == _INTEGERS and len(steps) else 0
    steps -= usual
    unit = int(np.gcd.reduce(steps)) or 1
    steps //= unit
    # 0 stands for NaN, and the steps 0, -1, 1, -2... for themselves as 1, 2, 3, 4...
    codes = np.zeros(len(column), "<u8")
    codes[known] = (steps << 1 ^ steps >> 63) + 1
    planes = (int(codes.max(initial=0)).bit_length() + 7) // 8
    head = _HEAD.pack(decimals, planes, first, usual, unit)
    for plane in codes.view(np.uint8).reshape(-1, 8).T[:planes]:
        yield head + plane.tobytes()
        head = b""
    yield head


def pack(columns: Sequence[NDArray[Any]]) -> bytes:
    """Each column is of integers or of float32, and all are equally long."""
    deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)
    parts = [deflate.compress(_COUNT.pack(len(columns[0])))]
    for column in columns:
        for piece in filter(None, _pieces(column)):
            parts += deflate.compress(piece), deflate.flush(zlib.Z_BLOCK)
    return b"".join([*parts, deflate.flush()])


def unpack(packed: bytes) -> Iterator[NDArray[Any]]:
    """Raises zlib.error if a bit has changed.

    >>> [column.tolist() for column in unpack(pack([np.array([5, 7]), np.array([np.nan, 0.25], np.float32)]))]
    [[5, 7], [nan, 0.25]]
    """
    data = zlib.decompress(packed)
    (count,), place = _COUNT.unpack_from(data), _COUNT.size
    while place < len(data):
        decimals, planes, first, usual, unit = _HEAD.unpack_from(data, place)
        codes = np.zeros(count, np.uint64)
        for plane in np.frombuffer(data, np.uint8, planes * count, place + _HEAD.size).reshape(planes, count)[::-1]:
            codes = codes << np.uint64(8) | plane
        place += _HEAD.size + planes * count
        known = codes != 0
        zigzag = codes[known] - np.uint64(1)
        steps = (zigzag >> np.uint64(1)).view(np.int64) ^ -(zigzag & np.uint64(1)).view(np.int64)
        numbers = first + (steps * unit + usual).cumsum()
        if decimals == _INTEGERS:
            yield numbers
        else:
            values = np.full(count, np.nan, np.float32)
            values[known] = _floats(decimals, numbers)
            yield values
