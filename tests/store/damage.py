"""Damage to the store in a folder, which no program may have open."""

import sqlite3
from contextlib import closing


def connect(folder):
    return closing(sqlite3.connect(folder / "delaycast.db", isolation_level=None, timeout=30))


def page_of(folder, name):
    """The root page of a table or an index; with no name, the file's first page."""
    with connect(folder) as db:
        return (db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).fetchone() or (1,))[0]


def spoil_page(folder, page):
    with (folder / "delaycast.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
