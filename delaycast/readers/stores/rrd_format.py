"""The archives in an RRD file, or in the XML that `rrdtool dump` makes of one."""

import io
import itertools
import re
import struct
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from delaycast.readers.recording import Values

_MAGIC = b"RRD\0"
_DUMP = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<[?!][^<]*)*<rrd[\s>]")
_FLOAT_COOKIE = 8.642135e130
_PARAMETERS = 80
"""The bytes of the ten parameters that end most of the header's structures."""
_LAST_SECOND = 253_402_300_799
_LONGEST_ROW = 366 * 86_400
_ELSEWHERE = "run `rrdtool dump` on the machine that made it, and give that XML instead"


class Archive(NamedTuple):
    function: str
    """What makes a row of several steps: AVERAGE, MAX..."""
    steps: int
    rows: Values
    """`[row, data source]`, oldest first. NaN is unknown."""


class Rrd(NamedTuple):
    step: int
    """In seconds, as is the time of the last update."""
    updated: int
    sources: dict[str, str]
    """Each data source's name and type."""
    archives: list[Archive]


def is_rrd(data: bytes) -> bool:
    return data.startswith(_MAGIC) or bool(_DUMP.match(data[:2000]))


def parse(data: bytes) -> Rrd:
    """A ValueError says what is wrong, in words that follow the file's name."""
    rrd = _native(data) if data.startswith(_MAGIC) else _dump(data)
    sound = rrd.sources and 0 <= rrd.updated <= _LAST_SECOND and rrd.step > 0
    if not sound or not all(0 < rrd.step * archive.steps <= _LONGEST_ROW for archive in rrd.archives):
        raise ValueError("is a damaged RRD: its header makes no sense")
    if any(archive.rows.shape[1:] != (len(rrd.sources),) for archive in rrd.archives):
        raise ValueError("is a damaged RRD: its rows do not have a value for each data source")
    return rrd


def _native(data: bytes) -> Rrd:
    """It is C structures as its machine lays them out. Each layout is tried until one accounts for every byte."""
    if len(data) < 128:
        raise ValueError("is an RRD that has been cut short; copy it again")
    if data[4:9] not in (b"0001\0", b"0002\0", b"0003\0", b"0004\0", b"0005\0"):
        raise ValueError(f"is a damaged RRD, or one of a version that is not known; {_ELSEWHERE}")
    faults = []
    # The byte order, the alignment of a double, and the sizes of long and time_t.
    for order, (align, word, stamp) in itertools.product("<>", ((8, 8, 8), (8, 4, 4), (8, 4, 8), (4, 4, 4), (4, 4, 8))):
        if struct.unpack_from(f"{order}d", data, 8 + align)[0] == _FLOAT_COOKIE:
            try:
                return _laid_out(data, order, align, word, stamp)
            except ValueError as fault:
                faults.append(fault)
    faults.sort(key=lambda fault: "bytes" not in str(fault))
    raise faults[0] if faults else ValueError(f"is damaged, or an RRD of an unknown architecture; {_ELSEWHERE}")


def _laid_out(data: bytes, order: str, align: int, word: int, stamp: int) -> Rrd:
    at, long = 16 + align, {4: "I", 8: "Q"}[word]

    def take(fields: str, count: int = 1) -> list[tuple[int, ...]]:
        nonlocal at
        start, at = at, at + struct.calcsize(order + fields) * count
        if at > len(data):
            raise ValueError("is an RRD that is damaged or has been cut short within its header; copy it again")
        return list(struct.iter_unpack(order + fields, data[start:at]))

    def text(field: object) -> str:
        return bytes(field).partition(b"\0")[0].decode("ascii", "replace")  # type: ignore[call-overload, no-any-return]

    ((width, count, step),) = take(f"3{long}{-3 * word % align + _PARAMETERS}x")
    sources = {text(name): text(kind) for name, kind in take(f"20s20s{_PARAMETERS}x", width)}
    shapes = take(f"20s{-20 % word}x2{long}{-(20 + -20 % word + 2 * word) % align + _PARAMETERS}x", count)
    if not all(re.fullmatch(r"[\w-]+", name) for name in [*sources, *(text(shape[0]) for shape in shapes)] or [""]):
        raise ValueError(f"is a damaged RRD, or one of an unknown architecture; {_ELSEWHERE}")
    microseconds = (word + -(stamp + word) % min(stamp, align)) * (data[4:8] >= b"0003")
    ((updated,),) = take(f"{'i' if stamp == 4 else 'q'}{microseconds}x")
    at += width * (32 + _PARAMETERS) + width * count * _PARAMETERS  # what is on its way to becoming a row
    newest = take(long, count)
    if (size := at + 8 * width * sum(rows for _, rows, _ in shapes)) != len(data):
        cause = "has been cut short" if size > len(data) else "is damaged"
        raise ValueError(f"is an RRD that {cause}: it has {len(data):,} bytes, and its header describes {size:,}")
    archives = []
    for (function, rows, steps), (last,) in zip(shapes, newest, strict=True):
        if last >= rows:
            raise ValueError("is a damaged RRD: an archive's newest row lies outside it")
        ring = np.frombuffer(data, f"{order}f8", rows * width, at).reshape(rows, width)
        archives.append(Archive(text(function), steps, np.roll(ring, -last - 1, axis=0).astype(float)))
        at += ring.nbytes
    return Rrd(step, updated, sources, archives)


def _dump(data: bytes) -> Rrd:
    """No dump declares entities, so none is ever expanded; and the DTD that a dump names is not fetched."""
    if b"<!ENTITY" in data:
        raise ValueError("declares XML entities, which `rrdtool dump` never does")
    archives, rows = [], list[list[float]]()
    try:
        for _, element in ElementTree.iterparse(io.BytesIO(data)):
            element.tag = element.tag.rpartition("}")[2]
            if element.tag == "row":
                rows.append([float((value.text or "").replace(",", ".")) for value in element])
                element.clear()
            elif element.tag == "rra":
                if len(set(map(len, rows))) != 1:
                    raise ValueError("an archive has no rows, or rows of different lengths")
                archives.append(Archive(_field(element, "cf"), int(_field(element, "pdp_per_row")), np.array(rows)))
                rows = []
                element.clear()
        sources = {_field(source, "name"): _field(source, "type") for source in element.findall("ds")}
        return Rrd(int(_field(element, "step")), int(_field(element, "lastupdate")), sources, archives)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ValueError(f"is an RRD dump that is damaged or has been cut short: {str(error)[:100]}") from None


def _field(element: ElementTree.Element, name: str) -> str:
    if not (text := (element.findtext(name) or "").strip()):
        raise ValueError(f"<{element.tag}> has no <{name}>")
    return text
