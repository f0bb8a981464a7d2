"""When a forecast that a threshold will be passed becomes an incident, and when it stops being one."""

import math

from delaycast.incidents.incident import Expected, Identity, Member
from delaycast.records import DAY, HOUR
from delaycast.series import Series

FULL_WITHIN = 30 * DAY
QUIET = {"day ahead": 12 * HOUR, "capacity": 14 * DAY}
"""How long after one has closed the same forecast is not told of again."""
_WELL_UNDER = 0.9


def _calls_for_one(expected: Expected) -> bool:
    if expected.basis == "capacity":
        return expected.time - expected.issued <= FULL_WITHIN
    return expected.value > expected.threshold


def _withdraws(old: Expected, new: Expected) -> bool:
    """A forecast must move well clear, or its hour must go by, since each reissue moves it a little."""
    if new.basis == "capacity":
        return new.time - new.issued > 2 * FULL_WITHIN
    if new.issued < old.time or math.isnan(new.threshold):
        return not new.value >= _WELL_UNDER * new.threshold
    return new.issued >= old.time + HOUR and not _calls_for_one(new)


class Expectations:
    def __init__(self) -> None:
        self._quiet_until: dict[tuple[Identity, str], int] = {}

    def note_ended(self, member: Member) -> None:
        """A passing that has come and gone, forecast or not, has said all that its forecast would."""
        if member.kind == "threshold" and member.end is not None:
            for basis in [member.expected.basis] if member.expected else ["day ahead"]:
                self._quiet_until[member.series.identity, basis] = member.end + QUIET[basis]

    def judge(self, series: Series, new: Expected, standing: Member | None) -> Member | None:
        """News of the series' member, if this reissue makes any. `standing` is its forecast or passing that lasts."""
        if not standing:
            quiet = self._quiet_until.get((series.identity, new.basis), 0) - new.issued
            # Any longer than that, and the clock was wrong then.
            if _calls_for_one(new) and not 0 < quiet <= QUIET[new.basis]:
                return Member(series, "threshold", new.issued, None, expected=new)
        elif standing.origin == "forecast" and standing.expected and standing.expected.basis == new.basis:
            if _withdraws(standing.expected, new):
                return standing.ended(new.issued, "withdrawn")
            if _calls_for_one(new):
                return standing._replace(expected=new)
        return None
