"""The process that calls Apprise. It reads a line of JSON, and answers with a line: empty, or why it failed."""

import io
import json
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Sequence

import apprise

from delaycast.sinks.notify import reasons

_ASSET = apprise.AppriseAsset(
    app_id="delaycast",
    app_desc="delaycast",
    image_url_mask="",
    image_url_logo="",
    http_redirects=False,
    interpret_emojis=False,
)
_LITERAL = {"NotifyEmail", "NotifyForm", "NotifyJSON", "NotifyNtfy", "NotifySyslog", "NotifyXML"}
"""Services that act on nothing in plain text."""
_ALWAYS_MARKDOWN = {"NotifyDiscord", "NotifyGuilded", "NotifyMattermost", "NotifyZulip"}
"""Services that read Markdown in what Apprise sends them as plain text."""
_ACTIVE = re.compile(r"[@<]|:(?=//)|\](?=\()")
_MARKDOWN = re.compile(r"[\\*_~`|\[\]]|^[#>]", re.MULTILINE)


def as_text(text: str, service: apprise.NotifyBase) -> str:
    """Apprise escapes for a service's declared markup. This stops mentions and links, and the undeclared Markdown."""
    name = type(service).__name__
    if name in _LITERAL:
        return text
    text = _ACTIVE.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
    if name in _ALWAYS_MARKDOWN and service.resolve_format("text") == apprise.NotifyFormat.TEXT:
        return _MARKDOWN.sub(r"\\\g<0>", text)
    return text


def deliver(url: str, message: Sequence[str] | None, sending: Callable[[], object] = lambda: None) -> str:
    """Why it failed, or nothing. The message is a title, a body and a severity."""
    if (service := apprise.Apprise.instantiate(url, asset=_ASSET)) is None:
        return "Apprise cannot use this URL: its scheme is unknown, a part is missing or wrong, or it needs a package"
    if message is None:
        return ""
    title, body, severity = message
    log, reached = io.StringIO(), list[bool]()
    logging.getLogger("apprise").addHandler(logging.StreamHandler(log))
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    # A service calls this for each recipient that accepts the message and, `per_message`, for extras such as icons.
    vars(service)["mark_delivered"] = lambda key, per_message=False: reached.append(not per_message)
    sending()
    if service.notify(
        title=as_text(title, service), body=as_text(body, service), notify_type=severity, body_format="text"
    ):
        return ""
    return reasons.PARTLY if any(reached) else reasons.from_text(log.getvalue())


def _answer(line: str) -> None:
    os.write(1, f"{line}\n".encode())
    os._exit(0)


def _end_with_parent() -> None:
    """A message that left after its daemon had died would not be recorded, and so be sent again."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    deadline = threading.Timer(request["timeout"], _answer, [reasons.from_text("timed out")])
    try:
        _answer(deliver(request["url"], request["message"], deadline.start))
    except Exception as error:
        _answer(f"Apprise failed with {type(error).__name__}")
