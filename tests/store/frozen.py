"""Stores that released versions wrote, beside what those versions then printed. Never edit the files."""

import gzip
from pathlib import Path

RELEASED = Path(__file__).with_name("released")


def content(name):
    return gzip.decompress((RELEASED / f"{name}.gz").read_bytes())


def thaw(name, folder):
    folder.mkdir(exist_ok=True)
    (folder / "delaycast.db").write_bytes(content(f"{name}.db"))


def exported(daemon):
    return daemon.output("export") + daemon.output("export", "--kind", "traffic")
