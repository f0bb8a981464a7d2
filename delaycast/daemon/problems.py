"""Telling of the series that the sources have trouble with."""

import logging
from collections.abc import Mapping

from delaycast.runtime.faults import Faults
from delaycast.runtime.log import RateLimitedLog, log
from delaycast.series import Problem, Watch


class ProblemLog:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._log = RateLimitedLog(logging.ERROR, "`delaycast status` lists them")
        self._told: set[str] = set()
        self._current: tuple[Problem, ...] = ()

    def update(self, problems: tuple[Problem, ...], watches: Mapping[int, Watch]) -> None:
        """Each is logged when it begins. Those that keep a series from being measured are a fault."""
        if problems == self._current:
            return
        lines = {
            f"{watch.series.title}: {problem.text}": problem.blocking
            for problem in problems
            for key in problem.series
            if (watch := watches.get(key))
        }
        self._log.write(sorted(lines.keys() - self._told))
        if self._told and not lines:
            log.info("every host can be probed again")
        self._current, self._told = problems, set(lines)
        if blocked := [line for line, blocking in lines.items() if blocking]:
            others = f"; and {len(blocked) - 1:,} more" * (len(blocked) > 1)
            self._faults.report("not measured", min(blocked) + others, quietly=True)
        else:
            self._faults.clear("not measured", quietly=True)
