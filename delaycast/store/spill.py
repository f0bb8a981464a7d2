"""Records that a stopping daemon could not store. They wait in a file for the next one."""

import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from delaycast.errors import DelaycastError
from delaycast.series import Series
from delaycast.store import catalog, journal, layouts
from delaycast.store.folder import open_file


def write(folder: Path, series: Mapping[int, Series], topics: Mapping[str, NDArray[Any]]) -> Path:
    """The records have the keys of `series` in place of ids."""
    path = folder / f"unstored-{os.urandom(4).hex()}.npz"
    described = json.dumps([(*catalog.to_row(one), key) for key, one in sorted(series.items())])
    draft = path.with_suffix(".part")
    try:
        with os.fdopen(open_file(draft), "wb") as file:
            np.savez_compressed(file, allow_pickle=False, series=np.frombuffer(described.encode(), np.uint8), **topics)
            file.flush()
            os.fsync(file.fileno())
        return draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def waiting(folder: Path) -> list[Path]:
    return sorted(folder.glob("unstored-*.npz"), key=lambda path: path.stat().st_mtime)


def read(path: Path) -> tuple[list[Series], dict[str, NDArray[Any]]]:
    """The series, with their keys as ids and in order of those, and the records."""
    try:
        with np.load(path) as file:
            series = [catalog.from_row(*row) for row in json.loads(file["series"].tobytes())]
            return series, {
                topic: layouts.conform(file[topic], dtype) for topic, dtype in journal.TOPICS.items() if topic in file
            }
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError):
        raise DelaycastError(f"{path} is damaged, so its samples cannot be stored; delete it") from None
