"""The dashboards' JSON is current, and fits Grafana's own TypeScript types."""

import copy
import json
import re
import subprocess

import pytest

from deploy import dashboards
from tests.deploy.grafana import BOARDS, DEPLOY
from tests.rig.npm import TYPESCRIPT, node_modules
from tests.rig.tools import tool

(VERSION,) = re.findall(r"image: grafana/grafana:(\S+)", (DEPLOY / "compose.yaml").read_text())
PANELS = {"timeseries": "TimeSeries", "stat": "Stat", "table": "Table"}
# JSON holds an enum's value, which TypeScript does not take for the enum. Grafana fills in the options left out.
PRELUDE = """
import type { Dashboard, FieldConfig } from "@grafana/schema";
type Plain<T> =
  unknown extends T ? T : T extends string ? `${T}` : T extends object ? { [K in keyof T]: Plain<T[K]> } : T;
type Some<T> = Partial<Plain<T>>;
"""


@pytest.fixture(scope="module")
def packages():
    return node_modules(f"@grafana/schema@{VERSION}", TYPESCRIPT)


def typed_values(board):
    """The dashboard, and then each part that its type leaves open, with the type that the panel gives it."""
    board = copy.deepcopy(board)
    for annotation in board["annotations"]["list"]:
        # The rest of a target belongs to the data source, whose types are not published.
        annotation["target"] = {"refId": annotation["target"]["refId"]}
    yield "Plain<Dashboard>", board
    for panel in board["panels"]:
        kind, config = panel["type"], panel["fieldConfig"]
        yield f"Some<{kind}.Options>", panel["options"]
        if custom := config["defaults"].get("custom"):
            yield f"Some<{kind}.FieldConfig>", custom
        for setting in (setting for override in config["overrides"] for setting in override["properties"]):
            group, _, key = setting["id"].rpartition(".")
            yield f"Some<{kind}.FieldConfig>" if group == "custom" else "Some<FieldConfig>", {key: setting["value"]}


def complaints(packages, folder, boards):
    lines = [PRELUDE]
    for kind, name in PANELS.items():
        module = f"@grafana/schema/dist/types/raw/composable/{kind}/panelcfg/x/{name}PanelCfg_types.gen"
        lines.append(f'import type * as {kind} from "{module}";')
    values = (pair for board in boards for pair in typed_values(board))
    lines += (f"const v{number}: {kind} = {json.dumps(value)};" for number, (kind, value) in enumerate(values))
    (folder / "boards.ts").write_text("\n".join(lines))
    (folder / "node_modules").symlink_to(packages)
    flags = "--noEmit", "--strict", "--skipLibCheck", "--target", "es2022", "--moduleResolution", "node"
    command = tool("node"), packages / "typescript/bin/tsc", *flags, "boards.ts"
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_the_committed_files_are_current():
    committed = {path: path.read_text() for path in dashboards.FOLDER.iterdir()}
    assert committed == dashboards.files(), "run python -m deploy.dashboards"


def test_the_dashboards_fit_the_schema(packages, tmp_path):
    assert complaints(packages, tmp_path, BOARDS.values()) == ""


def test_the_schema_catches_mistakes(packages, tmp_path):
    board = copy.deepcopy(BOARDS["host"])
    graph = next(panel for panel in board["panels"] if panel["type"] == "timeseries")
    board["refersh"] = "1m"
    graph["options"]["legend"]["placement"] = "underneath"
    graph["fieldConfig"]["overrides"][0]["properties"].append({"id": "custom.fillUnder", "value": "lower"})
    said = complaints(packages, tmp_path, [board])
    assert all(word in said for word in ("refersh", "underneath", "fillUnder")), said
