"""Millions of pieces of text, parsed without a Python call for each.

A cell's *form* is its text with every digit turned into 0. A file has few forms, so a parser runs its regular
expressions once a form, says where the digits are, and numpy reads them out of all the cells at once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from delaycast.records import Bools, Ints

Span: TypeAlias = tuple[int, int]
NOWHERE: Span = (-1, -1)
"""The span of a regular expression's group that did not match."""

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_BLOCK = 1 << 16


def form_of(text: str) -> str:
    return text.encode().translate(_ZEROS).decode()


def positions(data: bytes, byte: bytes) -> Ints:
    """Where `byte` occurs. It works in blocks, as a mask of the whole file would double the memory in use."""
    codes, step = np.frombuffer(data, np.uint8), _BLOCK * 64
    found = [np.flatnonzero(codes[at : at + step] == ord(byte)) + at for at in range(0, len(data) + 1, step)]
    return np.concatenate(found, dtype=np.uint32, casting="unsafe")


def latest(marked: Bools) -> Ints:
    """For each element, the index of the nearest marked one at or before it, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1))


def upcoming(marked: Bools) -> Ints:
    """For each element, the index of the nearest marked one at or after it, or the length."""
    return len(marked) - 1 - latest(marked[::-1])[::-1]


@dataclass(frozen=True)
class Cells:
    """Slices of UTF-8 `data`, in the file's order, each with the number of its line."""

    data: bytes
    starts: Ints
    ends: Ints
    lines: Ints

    @classmethod
    def split(cls, data: bytes) -> "Cells":
        """The lines of `data`."""
        breaks = positions(data, b"\n").astype(np.int64)
        return cls(data, np.append(0, breaks + 1), np.append(breaks, len(data)), np.arange(1, len(breaks) + 2))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Cells":
        return Cells(self.data, self.starts[rows], self.ends[rows], self.lines[rows])

    def text(self, row: int) -> str:
        return self.data[self.starts[row] : self.ends[row]].decode().strip()

    def texts(self) -> list[str]:
        return [piece.decode().strip() for block in self._blocks() for piece in block]

    def beside(self, other: "Cells") -> "Cells":
        """Each cell joined to the other's by a space."""
        pairs = zip(self._blocks(), other._blocks(), strict=True)
        joined = Cells.split(b"\n".join(b"\n".join(map(b" ".join, zip(*pair, strict=True))) for pair in pairs))
        return Cells(joined.data, joined.starts, joined.ends, self.lines)

    def distinct(self) -> tuple[list[str], Ints]:
        """The different texts, stripped, and each cell's index among them."""
        pieces, codes = self._factorise(None)
        index: dict[str, int] = {}
        merged = [index.setdefault(piece.strip(), len(index)) for piece in pieces]
        return list(index), np.array(merged, np.int32)[codes]

    def forms(self) -> "Forms":
        return Forms(self, *self._factorise(_ZEROS))

    def _blocks(self, table: bytes | None = None) -> Iterator[list[bytes]]:
        for at in range(0, len(self), _BLOCK):
            starts, ends = self.starts[at : at + _BLOCK], self.ends[at : at + _BLOCK]
            pieces = [self.data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
            yield b"\n".join(pieces).translate(table).split(b"\n") if table else pieces

    def _factorise(self, table: bytes | None) -> tuple[list[str], Ints]:
        index: defaultdict[bytes, int] = defaultdict(count().__next__)
        codes = [np.fromiter(map(index.__getitem__, block), np.int32, len(block)) for block in self._blocks(table)]
        return [piece.decode() for piece in index], np.concatenate([np.empty(0, np.int32), *codes])


@dataclass(frozen=True)
class Forms:
    """Cells grouped by form. Each method takes one item for each form and returns one for each cell."""

    cells: Cells
    texts: list[str]
    codes: Ints

    def __getitem__(self, rows: Ints | Bools | slice) -> "Forms":
        """Some of the cells, with only the forms that they use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        return Forms(self.cells[rows], [self.texts[i] for i in np.flatnonzero(used)], (np.cumsum(used) - 1)[codes])

    def spread(self, items: Sequence[object], dtype: DTypeLike) -> NDArray[Any]:
        return np.array(items, dtype)[self.codes]

    def cut(self, spans: Sequence[Span]) -> Cells:
        """The part of each cell that lies in its form's span."""
        edges = [
            [len(text[: max(at, 0)].encode()) for at in span] for text, span in zip(self.texts, spans, strict=True)
        ]
        first, last = np.array(edges, np.int64).reshape(-1, 2).T
        cells = self.cells
        return Cells(cells.data, cells.starts + first[self.codes], cells.starts + last[self.codes], cells.lines)

    def digits(self, spans: Sequence[Span], dtype: DTypeLike = np.int64) -> NDArray[Any]:
        """The digits in each form's span as one whole number, whatever stands between them; 0 if there are none."""
        places = [
            [at for at, byte in enumerate(text[a:b].encode(), len(text[: max(a, 0)].encode())) if byte == ord("0")]
            for text, (a, b) in zip(self.texts, spans, strict=True)
        ]
        width = max(map(len, places), default=0)
        table = np.array([[-1] * (width - len(row)) + row for row in places], np.int32).reshape(len(places), width)
        data, total = np.frombuffer(self.cells.data, np.uint8), np.zeros(len(self.codes), dtype)
        for at in range(0, len(total), _BLOCK):
            block, codes, starts = (whole[at : at + _BLOCK] for whole in (total, self.codes, self.cells.starts))
            for column in table.T:
                offsets = column.take(codes)
                block *= 10
                block += (data.take(starts + offsets, mode="clip") & 15) * (offsets >= 0)
        return total
