"""Series from users' ping logs, tables and RRD files."""

import re
import unicodedata

from delaycast import text
from delaycast.errors import DelaycastError, UsageError
from delaycast.readers.ping import is_ping_log, read_ping
from delaycast.readers.reading import Reading
from delaycast.readers.recording import ReadOptions, Recording
from delaycast.readers.stores.rrd import is_rrd, read_rrd
from delaycast.readers.stores.rrd_fetch import is_fetch_output, parse_fetch_output
from delaycast.readers.table import read_table

__all__ = ["MAX_BYTES", "ReadOptions", "Recording", "check_size", "read"]

MAX_BYTES = 1_000_000_000

_NOT_READ = {
    b"PK\x03\x04": "is a workbook or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "is a workbook; save it as CSV",
    b"\x1f\x8b": "is compressed; pipe it in with zcat, and give - as the file",
}
_PLAIN = {"\0": "", "\ufeff": "", "\a": "", "\x1a": "", "\x1f": " ", "\xa0": " ", "\u202f": " ", "\u2009": " "}
_PLAIN |= {"\u200e": "", "\u200f": ""} | dict(zip("０１２３４５６７８９．", "0123456789.", strict=True))
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")


def check_size(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise DelaycastError(f"{source} is larger than the limit of {MAX_BYTES // 10**9} GB; cut it down or split it")


def _tidy(data: bytes) -> bytes:
    """UTF-8 with one kind of line end, space, accent and digit, and nothing that a terminal or an editor would hide."""
    content = unicodedata.normalize("NFC", text.decode(data))
    if "\r" in content:
        content = content.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    for odd, plain in _PLAIN.items():
        content = content.replace(odd, plain)
    tidy = (_COLOUR.sub("", content) if "\x1b" in content else content).encode()
    return data if tidy == data else tidy  # so that only one copy stays in memory


def read(data: bytes, source: str, options: ReadOptions) -> Recording:
    """The series in a file's bytes, with at least one sample. `source` names the file in messages.

    >>> series = read(b"time;rtt (ms)\\n1767225600;12,5\\n1767225601;\\n", "pings.csv", ReadOptions())
    >>> series.kind, series.values.tolist(), series.interval
    ('delay', [12.5, nan], 1.0)
    """
    check_size(len(data), source)
    reading = Reading(source, options)
    if options.interval is not None and not 0.001 <= options.interval <= 31 * 86_400:
        raise UsageError("--interval must be between 1ms and 31d")
    if is_rrd(data):
        return read_rrd(data, reading)
    for signature, cause in _NOT_READ.items():
        if data.startswith(signature):
            raise reading.unreadable(cause)
    data = _tidy(data)
    check_size(len(data), source)
    if not data or data.isspace():
        raise reading.unreadable("is empty")
    if re.match(rb'\s*(?:\[\s*)?\{\s*"', data[:1000]):
        raise reading.unreadable("is JSON; save the series as CSV")
    reading.check_count(data.count(b"\n"), "lines")
    if is_rrd(data):  # a dump that was saved in another encoding
        return read_rrd(data, reading)
    if re.match(rb"(?i)\s*<(?:\?xml|!doctype|html)", data[:1000]):
        raise reading.unreadable("is XML or HTML, and no RRD's dump; save the series as CSV")
    if is_fetch_output(data):
        return read_rrd(data, reading, parse_fetch_output)
    series = read_ping(data, reading) if is_ping_log(data) else read_table(data, reading)
    if options.interval and series.stamped and abs(series.interval / options.interval - 1) > 0.1:
        reading.note("The file has time stamps, and they count for more than --interval.")
    return series
