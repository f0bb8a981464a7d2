"""A stored interface with the speed and threshold that today's config gives it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from delaycast.series import Series

if TYPE_CHECKING:
    from delaycast.config import Config
    from delaycast.config.links import Rule

T = TypeVar("T")


def as_configured(config: "Config", series: Series) -> Series:
    """No daemon may have stored them yet. A host is left as it is.

    What is only imported goes by [traffic], unless it is named after a device. A setting for all interfaces gives way
    to `import --speed`, and to what is stored of a device that the config does not have.
    """
    if not series.direction:
        return series
    from delaycast.sources.counters.patterns import setting_for

    device = next((one for one in config.snmp if series.target.startswith(f"{one.name}/")), None)
    settings, details = device or config.traffic, dict(series.details)
    names = [series.target.removeprefix(f"{device.name}/") if device else series.target]
    names += [details["port"]["plain_name"]] if "port" in details else []
    foreign = "/" in series.target and not device

    def setting(rules: Sequence["Rule[T]"], has_own: bool) -> T | None:
        return setting_for([rule for rule in rules if not has_own or rule.pattern != "*"], names, series.direction)

    imported = details.get("imported_speed_bps") == series.speed
    if (speed := setting(settings.speed, imported or (foreign and series.speed > 0))) and speed != series.speed:
        details["speed_bps"] = speed
        details.pop("threshold_bps", None)
    threshold = setting(settings.threshold, foreign and "threshold_bps" in details)
    if threshold and (rate := threshold.on(details.get("speed_bps", math.nan))) > 0:
        details["threshold_bps"] = rate
    return series._replace(details=details)
