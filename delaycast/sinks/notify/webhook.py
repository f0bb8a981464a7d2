"""POSTing JSON to an http or https URL."""

import json
from typing import Any
from urllib.parse import unquote

from delaycast.config import Notify
from delaycast.sinks.interface import UndeliveredError
from delaycast.sinks.notify import reasons

_LONGEST_RETRY = 300.0
_TOO_LARGE = 413
_FEW_TARGETS = 100


def send(settings: Notify, document: dict[str, Any]) -> None:
    status, retry_after = _post(settings, document)
    if status == _TOO_LARGE:
        # It would never fit, and every later message waits behind it.
        short = {key: value for key, value in document.items() if key != "incidents"}
        status, retry_after = _post(settings, short | {"targets": short["targets"][:_FEW_TARGETS], "truncated": True})
    if not 200 <= status < 300:
        wait = min(float(retry_after), _LONGEST_RETRY) if retry_after.isdecimal() else None
        raise UndeliveredError(reasons.from_status(status), wait)


def _post(settings: Notify, document: dict[str, Any]) -> tuple[int, str]:
    """The answer's status and its Retry-After. Its body is never read."""
    # Not at the top: a daemon with nothing to tell has no use for them.
    import urllib3

    from delaycast.sinks.deadline import Deadline

    try:
        url = urllib3.util.parse_url(settings.url.get_secret_value())
        headers = {"Content-Type": "application/json", "User-Agent": "delaycast"}
        if url.auth:
            user, _, password = url.auth.partition(":")
            headers |= urllib3.make_headers(
                basic_auth=f"{unquote(user)}:{unquote(password)}", basic_auth_encoding="utf-8"
            )
        with urllib3.PoolManager(ca_certs=settings.ca_file and str(settings.ca_file)) as manager:
            pool = manager.connection_from_url(url.url)
            with Deadline(pool, settings.timeout).enforced():
                answer = pool.urlopen(
                    "POST",
                    url.request_uri,
                    json.dumps(document).encode(),
                    headers,
                    retries=False,
                    redirect=False,
                    timeout=settings.timeout,
                    preload_content=False,
                )
                answer.close()
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        raise UndeliveredError(reasons.from_text(f"{error!r} {error}")) from None
    return answer.status, answer.headers.get("Retry-After", "")
