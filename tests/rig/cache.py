"""Folders that are slow to make, made once however many test processes want them."""

import fcntl
import hashlib
import shutil


def digest(*ingredients):
    """For a cached folder's name, so that a change of recipe makes a new one."""
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:8]


def made_once(folder, make):
    """Calls `make(folder)` on an empty folder, unless an earlier call finished."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.made").open("a+") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        mark.seek(0)
        if not (mark.read() and folder.exists()):
            mark.truncate(0)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            mark.write("made\n")
    return folder


def run_folder(tmp_path_factory):
    """The temporary folder that all of this test run's xdist workers share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if own.name.startswith("popen-") else own
