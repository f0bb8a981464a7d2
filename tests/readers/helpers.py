import math
from typing import Any

from delaycast import readers
from delaycast.records import SECOND

START = 1_767_225_600
"""2026-01-01T00:00:00Z"""
END = (START + 200 * 86_400) * SECOND


def read(content: str | bytes, **options: Any) -> readers.Recording:
    data = content.encode() if isinstance(content, str) else content
    return readers.read(data, "file", readers.ReadOptions(end=END, **options))


def values(series: readers.Recording) -> list[float | None]:
    return [None if math.isnan(value) else float(f"{value:.12g}") for value in series.values]


def seconds(series: readers.Recording) -> list[float]:
    """Since START."""
    return ((series.times - START * SECOND) / SECOND).round(3).tolist()


def noted(series: readers.Recording, words: str) -> bool:
    return any(words in note for note in series.notes)
