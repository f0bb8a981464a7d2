"""The alert rules, the scrape config and the real daemon's /metrics, under promtool."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.deploy.grafana import DEPLOY
from tests.rig.tools import tool

RULES = DEPLOY / "prometheus/alerts.yml"


def promtool(*arguments, **options):
    done = subprocess.run([tool("promtool"), *arguments], capture_output=True, text=True, **options)
    return done.returncode and done.stdout + done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("check", "rules", RULES),
        ("check", "config", RULES.with_name("prometheus.yml")),
        ("test", "rules", Path(__file__).with_name("alert_cases.yml")),
    ],
    ids=["rules", "config", "cases"],
)
def test_promtool_passes(arguments):
    assert promtool(*arguments) == 0


def test_the_metrics_are_well_formed(answers):
    assert promtool("check", "metrics", input=answers["/metrics"]) == 0


def test_every_metric_in_a_rule_has_a_value(answers):
    used = set(re.findall(r"delaycast_\w+", RULES.read_text()))
    assert used
    assert used - set(re.findall(r"^\w+", answers["/metrics"], re.MULTILINE)) == set()
