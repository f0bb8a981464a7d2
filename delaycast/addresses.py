"""The URL of a service, and the part of it that may be shown. No error from here quotes a URL."""

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes, urlsplit

_PORTS = {"tcp": None, "dns": 53, "http": 80, "https": 443}
_EXAMPLES = "tcp://192.0.2.2:443, dns://192.0.2.53/example.net or https://example.net/health"
_LONGEST = 8000
_DNS_NAME = re.compile(r"(?=.{1,253}\.?$)([\w*-]{1,63}(\.|$))+", re.ASCII)
RECORD_TYPES = {"A": 1, "NS": 2, "CNAME": 5, "SOA": 6, "PTR": 12, "MX": 15, "TXT": 16, "AAAA": 28, "SRV": 33}


@dataclass(frozen=True)
class Service:
    address: str
    """The URL without its login, query and fragment."""
    scheme: str
    machine: str
    """A host name or an IP address."""
    port: int
    path: str
    """For DNS, the name to ask for."""
    record_type: str = ""
    login: bytes = field(default=b"", repr=False)
    """USER:PASSWORD."""
    query: str = field(default="", repr=False)


def is_url(text: str) -> bool:
    return "://" in text


def ascii_name(name: str) -> str:
    """A host name as browsers look it up. Python's own codec would take this one for strasse.example.

    >>> ascii_name("_sip.Straße.example")
    '_sip.xn--strae-oqa.example'
    """
    if not name.isascii():
        import idna

        labels = idna.uts46_remap(name, std3_rules=False).split(".")
        name = ".".join(label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels)
    return name.encode("idna").decode()  # for the UnicodeError if a label is empty or too long


def parse(url: str) -> Service:
    """
    >>> parse("HTTPS://me:secret@example.net/health?token=secret").address
    'https://example.net/health'
    >>> parse("dns://[2001:db8::53]/example.net?type=aaaa").address
    'dns://[2001:db8::53]/example.net/AAAA'
    """
    url = url.strip()
    if len(url) > _LONGEST or not url.isprintable() or " " in url:
        raise ValueError(f"a URL has at most {_LONGEST:,} characters, and no spaces or control characters")
    try:
        parts = urlsplit(url)
        scheme, name, port = parts.scheme, parts.hostname or "", parts.port
    except ValueError:
        scheme, name, port = url.partition(":")[0].lower(), "", None
    if scheme not in _PORTS:
        raise ValueError(f"write a service like {_EXAMPLES}")
    # In me:1234/word@example.net, half of a password would pass for a port and a path.
    doubtful = name and ":" in parts.netloc and "@" in url.partition(parts.netloc)[2]
    if not name or port == 0 or (doubtful and not re.search("[.:]|^localhost$", name)):
        advice = "; put IPv6 in [brackets]" * (url.count(":") > 2)
        advice += "; %-encode any / ? # or @ in a password" * ("@" in url)
        raise ValueError(f"the URL needs a valid host and port{advice or f'; write it like {_EXAMPLES}'}")
    if not (port := port or _PORTS[scheme]):
        raise ValueError("a tcp:// address needs a port, as in tcp://192.0.2.2:443")
    login, at, place = parts.netloc.rpartition("@")
    origin, machine = f"{scheme}://{place}", re.sub("%25(?=.)", "%", name)
    if scheme.startswith("http"):
        basic = unquote_to_bytes(login if ":" in login else f"{login}:") if at else b""
        return Service(origin + parts.path, scheme, machine, port, parts.path or "/", "", basic, parts.query)
    if at or (scheme == "tcp" and (parts.path.strip("/") or parts.query)):
        raise ValueError(f"only http:// and https:// take a login, and tcp:// takes no path; write it like {_EXAMPLES}")
    if scheme == "tcp":
        return Service(origin, scheme, machine, port, "")
    asked, record_type = _question(parts.path, parts.query)
    address = f"{origin}/{asked}" + f"/{record_type}" * bool(record_type)
    return Service(address, scheme, machine, port, asked, record_type or "A")


def _question(path: str, query: str) -> tuple[str, str]:
    """The record type may follow the name or, as in RFC 4501, `?type=`."""
    name, _, record_type = path.strip("/").partition("/")
    if query:
        record_type = "?" if record_type else query.upper().removeprefix("TYPE=")
    if record_type.upper() == "PTR":
        with suppress(ValueError):
            name = ipaddress.ip_address(name).reverse_pointer
    try:
        valid = name == "." or bool(_DNS_NAME.fullmatch(ascii_name(name)))
    except UnicodeError:
        valid = False
    if not valid:
        raise ValueError("a dns:// address needs a server and a name to ask for, as in dns://192.0.2.53/example.net")
    if record_type and record_type.upper() not in RECORD_TYPES:
        raise ValueError(f"the name may be followed by / and one of the record types {', '.join(RECORD_TYPES)}")
    return name, record_type.upper()


def public(text: str) -> str:
    """A name as it is, and a URL as its target is named. One that is mistyped loses all that could be a secret.

    >>> public("https://me:pass/word@example.net/?key=1"), public("https://*"), public("who? me@home")
    ('https://example.net/', 'https://*', 'who? me@home')
    """
    if not is_url(text):
        return text
    try:
        return parse(text).address
    except ValueError:
        scheme, _, rest = text.partition("://")
        return f"{scrubbed(scheme)}://{scrubbed(rest)}"


def spellings(target: str) -> list[str]:
    """Itself, and then any other way to write it. A browser adds the slash that people leave out.

    >>> spellings("https://example.net"), spellings("https://example.net/a/")
    (['https://example.net', 'https://example.net/'], ['https://example.net/a/'])
    """
    if not re.fullmatch("[a-z]+://[^/]+/?", target):
        return [target]
    return [target, target[:-1] if target.endswith("/") else f"{target}/"]


def scrubbed(text: str) -> str:
    """What lies after any `@` and before any `?` or `#`."""
    return re.split("[?#]", text)[0][text.rfind("@") + 1 :]


def machine_of(address: str) -> str:
    """The host name or IP address in any host's address.

    >>> machine_of("tcp://[2001:db8::1]:443"), machine_of("example.net")
    ('2001:db8::1', 'example.net')
    """
    return parse(address).machine if is_url(address) else address
