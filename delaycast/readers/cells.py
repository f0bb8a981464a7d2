"""Millions of pieces of text, parsed without a Python call for each.

A cell's *form* is its text with every digit turned into 0. A file has few forms, so a parser runs its regular
expressions once a form, says where the digits are, and numpy reads them out of all the cells at once.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike, NDArray

from delaycast.arrays import Bools, Ints

Span: TypeAlias = tuple[int, int]
NOWHERE: Span = (-1, -1)
"""The span of a regular expression's group that did not match."""

MARK = "\x1f"
"""What stands between cells once a table is split."""

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_BLOCK = 1 << 14
_WIDEST = 128


def form_of(text: str) -> str:
    return text.encode().translate(_ZEROS).decode()


def byte_span(text: str, span: Span) -> Span:
    return len(text[: max(span[0], 0)].encode()), len(text[: max(span[1], 0)].encode())


def positions(data: bytes, byte: bytes) -> Ints:
    """Where `byte` occurs, and last where `data` ends. It works in blocks, to spare memory."""
    codes, step = np.frombuffer(data, np.uint8), _BLOCK * 256
    blocks = (np.flatnonzero(codes[at : at + step] == ord(byte)) + at for at in range(0, len(data), step))
    return np.concatenate([*(block.astype(np.int32) for block in blocks), np.array([len(data)], np.int32)])


def latest(marked: Bools) -> Ints:
    """For each element, the index of the nearest marked one at or before it, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked), dtype=np.int32), -1))


def upcoming(marked: Bools) -> Ints:
    """For each element, the index of the nearest marked one at or after it, or the length."""
    return len(marked) - 1 - latest(marked[::-1])[::-1]


def compact(rows: Ints | Bools | slice) -> Ints | Bools | slice:
    """A mask of one unbroken stretch as a slice, which copies nothing."""
    if isinstance(rows, slice) or rows.dtype != bool or not len(rows):
        return rows
    first, count = int(rows.argmax()), int(np.count_nonzero(rows))
    return slice(first, first + count) if rows[first : first + count].all() else rows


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
        ends = positions(data, b"\n")
        return cls(data, np.append(np.int32(0), ends[:-1] + 1), ends, np.arange(1, len(ends) + 1, dtype=np.int32))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Cells":
        rows = compact(rows)
        return Cells(self.data, self.starts[rows], self.ends[rows], self.lines[rows])

    def text(self, row: int) -> str:
        return self.data[self.starts[row] : self.ends[row]].decode().strip()

    def texts(self) -> list[str]:
        return [piece.decode().strip() for piece in self._pieces()]

    def beside(self, other: "Cells") -> "Cells":
        """Each cell joined to the other's by a space."""
        pairs = zip(map(Cells._pieces, self._blocks()), map(Cells._pieces, other._blocks()), strict=True)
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

    def _blocks(self) -> Iterator["Cells"]:
        return (self[at : at + _BLOCK] for at in range(0, len(self), _BLOCK))

    def _pieces(self) -> list[bytes]:
        return [self.data[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def _runs(self, table: bytes | None) -> tuple[list[bytes], Ints]:
        """The translated text of each run of equal cells, and each cell's run. Cells are compared as rows of a grid."""
        lengths = self.ends - self.starts
        width = max(min(int(lengths.max()), _WIDEST), 1)
        off_grid = (lengths > width) | (self.starts > len(self.data) - width)
        grid = sliding_window_view(np.frombuffer(self.data or b" ", np.uint8), width)[self.starts * ~off_grid]
        grid *= np.arange(width, dtype=np.int32) < lengths[:, None]
        texts = np.frombuffer(grid.tobytes().translate(table), f"S{width}")
        begins = off_grid | np.append(True, (texts[1:] != texts[:-1]) | off_grid[:-1])
        pieces, runs = texts[begins].tolist(), np.cumsum(begins) - 1
        for run, piece in zip(runs[off_grid].tolist(), self[off_grid]._pieces(), strict=True):
            pieces[run] = piece.translate(table)
        return pieces, runs

    def _factorise(self, table: bytes | None) -> tuple[list[str], Ints]:
        index: defaultdict[bytes, int] = defaultdict(count().__next__)
        found = (block._runs(table) for block in self._blocks())
        codes = [np.fromiter(map(index.__getitem__, pieces), np.int32, len(pieces))[runs] for pieces, runs in found]
        return [piece.decode() for piece in index], np.concatenate([np.empty(0, np.int32), *codes])


@dataclass(frozen=True)
class Forms:
    """Cells grouped by form. Each method takes one item for each form and returns one for each cell."""

    cells: Cells
    texts: list[str]
    codes: Ints

    def __getitem__(self, rows: Ints | Bools | slice) -> "Forms":
        return Forms(self.cells[rows], self.texts, self.codes[compact(rows)])

    def pruned(self) -> "Forms":
        """With only the forms that its cells have."""
        used = np.zeros(len(self.texts), bool)
        used[self.codes] = True
        if used.all():
            return self
        codes = (np.cumsum(used, dtype=np.int32) - 1)[self.codes]
        return Forms(self.cells, [self.texts[i] for i in np.flatnonzero(used)], codes)

    def where(self, test: Callable[[str], object]) -> Bools:
        """The cells whose form passes a test."""
        return self.spread([bool(test(form)) for form in self.texts], bool)

    def spread(self, items: Sequence[object], dtype: DTypeLike) -> NDArray[Any]:
        return np.array(items, dtype)[self.codes]

    def cut(self, spans: Sequence[Span]) -> Cells:
        """The part of each cell that lies in its form's span."""
        edges = list(map(byte_span, self.texts, spans))
        first, last = np.array(edges, np.int32).reshape(-1, 2).T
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
