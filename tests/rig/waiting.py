"""Waiting for a condition instead of for a length of time."""

import time


def wait_for(condition, timeout=30.0, every=0.05):
    """The first true value that `condition()` returns."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(
                f"{getattr(condition, '__qualname__', condition)} is still {value!r} after {timeout} s"
            )
        time.sleep(every)
    return value
