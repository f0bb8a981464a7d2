"""What writing to a server and reading from one share: the login, and saying what went wrong without giving it away."""

import base64
import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urljoin

from delaycast.errors import UsageError
from delaycast.text import printable

if TYPE_CHECKING:
    from ssl import SSLContext


class Login:
    """A user name with a secret goes as HTTP Basic, and a secret alone as a token under `scheme`."""

    def __init__(self, username: str | None, secret: str | None, scheme: str) -> None:
        self.headers: dict[str, str] = {}
        self._secrets: list[str] = []
        if secret:
            basic = base64.b64encode(f"{username}:{secret}".encode()).decode()
            # Headers are sent as Latin-1, so this sends the secret's UTF-8.
            token = secret.encode().decode("latin-1")
            self.headers["Authorization"] = f"Basic {basic}" if username else f"{scheme} {token}"
            self._secrets = [basic, secret, quote(secret, safe="")]

    def quote(self, said: bytes | str) -> str:
        """A server's words as one short line, without the secret that it may have echoed."""
        said = said.decode(errors="replace") if isinstance(said, bytes) else said
        for secret in self._secrets:
            said = said.replace(secret, "***")
        said = printable(" ".join(said.split()))
        return said if len(said) < 400 else f"{said[:300]} ... {said[-80:]}"

    def redirect(self, url: str, location: str) -> str:
        """Why a redirect ends the request. Following it would hand the secret, or the data, to another address."""
        target = without_secrets(location if "//" in location else urljoin(url, location))
        return f"{url} redirects to {self.quote(target)}, and redirects are not followed"


def without_secrets(url: str) -> str:
    """
    >>> without_secrets("https://me:p@ss/word@example.net/query?p=word")
    'https://example.net/query'
    """
    return re.split("[?#]", re.sub("//[^?#]*@", "//", url))[0]


def tls_context(ca_file: Path | None, key: str = "ca_file") -> "SSLContext":
    """One that trusts the authorities in this file or, without one, the system's. `key` is where it was given."""
    import ssl

    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UsageError(f"{key}: {ca_file} gives no certificates in PEM: {error.strerror}") from None


def why_unreachable(error: BaseException) -> str:
    """The system's own words from inside one of urllib3's errors."""
    cause = error if isinstance(error, OSError) else error.__cause__ or error.__context__ or error
    return getattr(cause, "strerror", None) or type(error).__name__
