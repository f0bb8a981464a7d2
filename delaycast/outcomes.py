"""What can become of a probe, and the words for each kind of loss."""

from enum import IntEnum


class Outcome(IntEnum):
    """What became of a probe or a poll. The numbers are stored."""

    UNSTATED = 0
    """A value, or a loss for a reason that was not recorded."""
    TIMED_OUT = 1
    UNREACHABLE = 2
    NO_UPLINK = 3
    OTHER_ADDRESS = 4
    REFUSED = 5
    SYN_RETRANSMITTED = 6
    CLOSED = 7
    BAD_ANSWER = 8
    TLS_FAILED = 9
    UNTRUSTED_CERTIFICATE = 10
    EXPIRED_CERTIFICATE = 11
    MISNAMED_CERTIFICATE = 12
    DNS_SERVFAIL = 13
    DNS_REFUSED = 14
    DNS_ERROR = 15
    DNS_TRUNCATED = 16
    HTTP_400 = 50
    """The numbers that follow stand for the statuses up to 599."""
    UNKNOWN = 254
    """This machine failed to measure it, so it is no sample."""
    PENDING = 255
    """It has been sent, and a later measurement will say what became of it."""


LOSS_REASONS: dict[int, str] = {
    Outcome.TIMED_OUT: "timed out",
    Outcome.UNREACHABLE: "unreachable",
    Outcome.NO_UPLINK: "no uplink",
    Outcome.OTHER_ADDRESS: "answered by another address",
    Outcome.REFUSED: "connection refused",
    Outcome.SYN_RETRANSMITTED: "SYN retransmitted",
    Outcome.CLOSED: "closed without an answer",
    Outcome.BAD_ANSWER: "invalid answer",
    Outcome.TLS_FAILED: "TLS handshake failed",
    Outcome.UNTRUSTED_CERTIFICATE: "untrusted certificate",
    Outcome.EXPIRED_CERTIFICATE: "certificate expired or not yet valid",
    Outcome.MISNAMED_CERTIFICATE: "certificate for another name",
    Outcome.DNS_SERVFAIL: "DNS SERVFAIL",
    Outcome.DNS_REFUSED: "DNS REFUSED",
    Outcome.DNS_ERROR: "DNS error",
    Outcome.DNS_TRUNCATED: "truncated DNS answer",
    **{Outcome.HTTP_400 + status - 400: f"HTTP status {status}" for status in range(400, 600)},
}

UNANSWERED = frozenset(
    (Outcome.UNSTATED, Outcome.TIMED_OUT, Outcome.UNREACHABLE, Outcome.NO_UPLINK, Outcome.SYN_RETRANSMITTED)
)
"""The losses that bring no word from the other side, so that the way there may be broken."""
