"""Who may see the page and /api/, and what a browser may do with them."""

import hashlib
import hmac
import ipaddress
import re

from werkzeug import Request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from delaycast.config import Http

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
HEADERS = (
    ("Content-Security-Policy", "; ".join(_POLICY)),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Frame-Options", "DENY"),
    ("Vary", "Accept-Encoding"),
)
HOW_TO_SET = "set password or password_file under [http] in the config"
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?")


def is_loopback(host: str) -> bool:
    """
    >>> [is_loopback(host) for host in ("localhost", "127.0.0.2", "::1", "0.0.0.0", "127.0.0.1.example.net")]
    [True, True, True, False, False]
    """
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check(request: Request, settings: Http, address: str) -> None:
    """Raises unless the request may be answered. `address` is the one that the server is bound to."""
    if settings.password:
        login = request.authorization
        given = login.password if login and login.type == "basic" else None
        if not hmac.compare_digest(_digest(given or ""), _digest(settings.password.get_secret_value())):
            challenge = WWWAuthenticate("basic", {"realm": "delaycast", "charset": "UTF-8"})
            raise Unauthorized("give the password of [http], with any user name", www_authenticate=challenge)
    elif not is_loopback(address):
        raise Forbidden(f"off loopback, the page and its API need http.password; {HOW_TO_SET}")
    elif any(name in request.headers for name in _PROXY_HEADERS):
        raise Forbidden(f"behind a proxy, the page and its API need http.password; {HOW_TO_SET}")
    else:
        # Any site can point its own name at 127.0.0.1, and a browser would then let it read the answers.
        named = _HOST.fullmatch(request.headers.get("Host", "localhost").lower())
        if not (named and (is_loopback(named[1] or named[2]) or named[2] == settings.endpoint[0].lower())):
            raise Forbidden(
                f"without http.password, the page answers only as localhost; to use another name, {HOW_TO_SET}"
            )


def _digest(password: str) -> bytes:
    """Digests are equally long, so comparing them tells nothing of a password's length."""
    return hashlib.sha256(password.encode()).digest()
