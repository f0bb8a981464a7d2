"""The source of deploy/grafana/dashboards/*.json. After a change, run `python -m deploy.dashboards`."""

import json
from pathlib import Path

from deploy.dashboards import fleet, health, host, interface

FOLDER = Path(__file__).resolve().parents[1] / "grafana" / "dashboards"


def files() -> dict[Path, str]:
    boards = (module.DASHBOARD for module in (fleet, host, interface, health))
    return {
        FOLDER / f"{board['uid'].removeprefix('delaycast-')}.json": json.dumps(board, indent=2) + "\n"
        for board in boards
    }
