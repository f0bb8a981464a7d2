"""Telling why a host gives no delay to forecast."""

from delaycast.outcomes import LOSS_REASONS, Outcome

_FROM_THE_SERVER = {reason for outcome, reason in LOSS_REASONS.items() if outcome >= Outcome.CLOSED}
_ADVICE = {LOSS_REASONS[Outcome.UNTRUSTED_CERTIFICATE]: "; to trust it, set ca_file under [ping] in the config"}


def failure(target: str, reason: str) -> str:
    """
    >>> failure("shop", "timed out"), failure("shop", "HTTP status 503")
    ('shop is unreachable: timed out', 'shop is failing: HTTP status 503')
    """
    return (
        f"{target} is {'failing' if reason in _FROM_THE_SERVER else 'unreachable'}: {reason}{_ADVICE.get(reason, '')}"
    )
