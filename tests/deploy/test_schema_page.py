"""docs/schema.md, held against what the real daemon wrote and served."""

import json
import re

import yaml

from tests.deploy.grafana import DEPLOY
from tests.rig.tools import REPOSITORY

PAGE = (REPOSITORY / "docs/schema.md").read_text()


def table(first_heading, page=PAGE):
    """The cells of each row of the table that begins with that heading."""
    (body,) = re.findall(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in body.splitlines()]


def names(cell):
    return re.findall(r"`(\w+)`", cell)


def measurements(database):
    return [row["name"] for row in database.query("SHOW MEASUREMENTS")]


def test_it_lists_exactly_the_measurements_and_tags_written(database):
    written = {
        name: {row["tagKey"] for row in database.query(f'SHOW TAG KEYS FROM "{name}"')} - {"site"}  # a label
        for name in measurements(database)
    }
    assert {names(name)[0]: set(names(tags)) for name, _, tags in table("Measurement")} == written
    assert {names(tag)[0] for tag, _ in table("Tag")} == set().union(*written.values())


def test_it_lists_exactly_the_fields_written(database):
    listed = {
        (measurement, field, kind)
        for fields, kind, places, _ in table("Field")
        for field in names(fields)
        for measurement in names(places)
    }
    assert listed == {
        (name, row["fieldKey"], row["fieldType"])
        for name in measurements(database)
        for row in database.query(f'SHOW FIELD KEYS FROM "{name}"')
    }


def test_every_example_query_gives_data(database):
    queries = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
    assert queries
    for query in queries:
        assert any(None not in row.values() for row in database.query(query)), query


def test_stamps_are_whole_milliseconds_while_the_clock_is_steady(database):
    rows = database.query("SELECT lost FROM delay", epoch="ns")
    assert {row["time"] % 1_000_000 for row in rows} == {0}


def test_it_lists_exactly_the_metrics_served(answers):
    listed = {name for row in table("Host") + table("Daemon") for cell in row[:-1] for name in names(cell)}
    assert listed == set(re.findall(r"^# TYPE (\w+)", answers["/metrics"], re.MULTILINE))


def test_it_lists_the_endpoints_that_answer(answers):
    rows = table("Request", (REPOSITORY / "docs/api.md").read_text())
    listed = {re.search(r"/\w+", request)[0]: names(answer) for request, answer in rows}
    assert listed.keys() == {path.partition("?")[0] for path in answers}
    assert listed["/healthz"] == list(json.loads(answers["/healthz"]))


def test_it_lists_exactly_the_alert_rules():
    groups = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    rules = [rule for group in groups for rule in group["rules"]]
    shipped = [(rule["alert"], rule.get("for", ""), rule["labels"]["severity"]) for rule in rules]
    assert [(names(name)[0], wait, severity) for name, _, wait, severity in table("Alert")] == shipped
