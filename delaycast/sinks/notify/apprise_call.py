"""Sending through Apprise, in a process for each try.

A process can be ended when a receiver hangs. It also keeps Apprise's memory and its log, which quotes URLs, out of the
daemon, and takes a `ca_file`, for which Apprise has no setting.
"""

import json
import os
import select
import subprocess
import sys
from contextlib import suppress

from delaycast.config import Notify
from delaycast.sinks.interface import UndeliveredError
from delaycast.sinks.notify.message import Message

_START_SECONDS = 60.0


def send(settings: Notify, message: Message | None) -> None:
    """With no message, Apprise only reads the URL."""
    request = {"url": settings.url.get_secret_value(), "timeout": settings.timeout, "message": message and message[1:]}
    trusted = dict.fromkeys(("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"), str(settings.ca_file)) if settings.ca_file else {}
    # The URL goes by a pipe, since any user can read a command line. In its own session, Ctrl-C does not cut it short.
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "delaycast.sinks.notify.apprise_process"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | trusted,
        start_new_session=True,
    ) as process:
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps(request).encode() + b"\n")
        # select() would refuse a descriptor above 1,023, and hung services can take all those below.
        (waiting := select.poll()).register(process.stdout, select.POLLIN)
        answered = waiting.poll(1000 * (settings.timeout + _START_SECONDS))
        outcome = process.stdout.readline().decode() if answered else ""
        process.kill()
    if outcome != "\n":
        raise UndeliveredError(outcome.strip() or "Apprise's process ended or hung without an answer")
