"""Why a message was not delivered, in words of our own. A library's or a receiver's may quote the URL."""

import re
from http.client import responses

PARTLY = "some of its recipients got the last message and some did not; check them, or give each a table of its own"
_KNOWN = {
    "certificate.verify.failed|doesn't match|Hostname mismatch": (
        "its certificate is not trusted, or is for another name; for a private authority, give ca_file"
    ),
    "WRONG_VERSION_NUMBER|record layer failure|STARTTLS extension": "it does not speak TLS; check the scheme and port",
    "Connection refused": "the connection was refused; check that it is running there",
    "NameResolution|Name or service not known|name resolution": "its host name does not resolve",
    "unreachable|No route to host": "there is no route to it",
    "timed out|Timeout": "it did not answer in time",
    "Connection reset|Connection aborted|unexpectedly closed|Broken pipe": "it closed the connection",
}


def from_status(status: int) -> str:
    """
    >>> from_status(404)
    'it answers 404 Not Found; check the URL'
    """
    said = f"it answers {status} {responses.get(status, '')}".strip()
    if 300 <= status < 400:
        return f"{said}, and redirects are not followed; give the final URL"
    return said + "; check the URL" * (400 <= status < 500 and status != 429)


def from_text(text: str) -> str:
    """From an error or a log, of which only a status code is ever repeated."""
    if status := re.search(r"\berror=([1-5]\d\d)\b", text):
        return from_status(int(status[1]))
    if code := re.search(r"\(([45]\d\d), b['\"]", text):
        if code[1].startswith("4"):
            return f"the mail server puts it off with code {code[1]}, which means to try later"
        return f"the mail server refuses it with code {code[1]}; check the login, the sender and the recipients"
    return next((why for signs, why in _KNOWN.items() if re.search(signs, text)), "it did not accept the message")
