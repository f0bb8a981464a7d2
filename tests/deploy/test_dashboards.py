"""Every query that Grafana would send, against the database that two real daemons filled."""

import re

import pytest
import yaml

from tests.deploy.grafana import BOARDS, DEPLOY, View, numbers, time_filter
from tests.deploy.sites import (
    BRANCH,
    DEAD,
    FALLEN,
    HOSTS,
    IN_BPS,
    LINK,
    LOOKALIKE,
    ODD,
    OFFICE,
    OUT_BPS,
    RTT_MS,
    SHARED,
)

CHOSEN = {"host": {"probe": OFFICE, "target": SHARED}}


@pytest.fixture
def now(database):
    """When the office stopped, in Unix ms."""
    return database.query(f"SELECT last(rate_bps) FROM traffic WHERE probe = '{OFFICE}'", epoch="ms")[0]["time"]


@pytest.fixture
def view(database, now):
    return lambda name, **chosen: View(database, name, now, **chosen)


def pairs(rows):
    return [(row["probe"], row["target"]) for row in rows]


@pytest.mark.parametrize("name", ["fleet", "host", "interface", "health"])
def test_every_query_gives_data_in_every_column(view, name):
    shown = view(name, **CHOSEN.get(name, {}))
    assert all(shown.options.values())
    assert all(shown.annotations().values())
    for panel in BOARDS[name]["panels"]:
        rows = shown.panel(panel["title"])
        columns = {column for row in rows for column in row}
        filled = {column for row in rows for column, value in row.items() if value is not None}
        assert rows, panel["title"]
        assert filled == columns, panel["title"]

        # Grafana passes over a name that matches nothing, and leaves the column out or unstyled.
        named = {override["matcher"]["options"] for override in panel["fieldConfig"]["overrides"]}
        if panel["type"] == "table":
            named |= {*panel["transformations"][0]["options"]["include"]["names"]}
            named.add(panel["options"]["sortBy"][0]["displayName"])
        named |= {*re.findall(r"\$tag_(\w+)", panel["targets"][0].get("alias", ""))}
        assert named <= columns | {"Time"}, panel["title"]


def test_the_variables_offer_each_probes_own_targets(view):
    assert view("fleet").options["probe"] == sorted(HOSTS)
    for probe, hosts in HOSTS.items():
        assert view("host", probe=probe).options["target"] == sorted(hosts)
    assert view("interface").options == {"probe": [OFFICE], "target": [LINK], "horizon": ["20s", "1s"]}


def test_the_host_dashboard_shows_just_the_chosen_host_whatever_its_name(database, view):
    rows = database.query("SELECT min(rtt_ms), mean(lost) FROM delay GROUP BY probe, target")
    for probe, target in RTT_MS:
        shown = view("host", probe=probe, target=target)
        fastest = min(numbers(shown.panel("Spread"))["fastest"])
        (own,) = (row for row in rows if (row["probe"], row["target"]) == (probe, target))
        assert (fastest, shown.stat("Lost")) == (own["min"], pytest.approx(own["mean"]))


def test_a_host_that_both_watch_is_told_apart(view):
    office, branch = (view("host", probe=probe, target=SHARED) for probe in (OFFICE, BRANCH))
    fastest = {}
    for row in office.panel("From every probe"):
        if row["mean"] is not None:
            fastest[row["probe"]] = min(row["mean"], fastest.get(row["probe"], row["mean"]))
    assert fastest.keys() == {OFFICE, BRANCH}
    assert fastest[OFFICE] < RTT_MS[BRANCH, SHARED] <= fastest[BRANCH]
    outage = f"{SHARED} is down"
    assert outage in [row["text"] for row in office.annotations()["Events"]]
    assert outage not in [row["text"] for row in branch.annotations()["Events"]]


def test_forecasts_reach_into_the_future(view, now):
    host, interface = view("host", **CHOSEN["host"]), view("interface")
    for rows in (host.panel("Forecast $horizon ahead"), interface.panel("In: forecast $horizon ahead")):
        future = [row for row in rows if row["time"] > now and row["forecast"] is not None]
        assert future
        assert all(row["lower"] <= row["forecast"] <= row["upper"] for row in future)
    for direction, rate in (("In", IN_BPS), ("Out", OUT_BPS)):
        curve = numbers(interface.panel(f"{direction}: the next 24 hours"))["forecast"]
        assert len(curve) >= 22
        assert rate / 2 < sum(curve) / len(curve) < 2 * rate
        assert len(numbers(interface.panel(f"{direction}: the next 7 days"))["forecast"]) >= 166
    tonight = numbers(host.panel("The next 24 hours"))
    assert len(tonight["forecast"]) >= 22
    assert tonight["forecast"] == pytest.approx([RTT_MS[OFFICE, SHARED] + 1] * len(tonight["forecast"]), rel=0.2)
    assert all(p95 >= median for median, p95 in zip(tonight["forecast"], tonight["p95"], strict=True))


def test_only_links_with_a_date_are_ranked_and_only_by_their_newest_row(view, now):
    (filling,) = view("fleet").panel("Links, soonest full first")
    assert (filling["target"], filling["direction"], filling["state"]) == (LINK, "in", "filling")
    assert now < filling["earliest"] <= filling["expected"] <= filling["latest"]
    assert filling["days left"] == pytest.approx((filling["expected"] - now) / 86_400_000, abs=0.1)
    assert filling["growth a year"] == pytest.approx(2 ** (52 / 30) - 1, rel=0.5)
    states = {row["direction"]: (row["state"], row["expected"]) for row in view("interface").panel("Capacity")}
    assert states == {"in": ("filling", filling["expected"]), "out": ("too_far", None)}


def test_the_fleet_adds_up_and_narrows_by_probe_and_name(view):
    everything = view("fleet")
    assert everything.stat("Hosts") == view("fleet", probe=[OFFICE, BRANCH]).stat("Hosts") == 30
    assert [everything.stat(title) for title in ("Interfaces", "Down", "Over threshold")] == [1, 1 + len(FALLEN), 1]
    assert [view("fleet", probe=[probe]).stat("Hosts") for probe in HOSTS] == [len(hosts) for hosts in HOSTS.values()]
    assert view("fleet", probe=[BRANCH]).stat("Down") == len(FALLEN)
    for text, found in (("b.e", {SHARED}), ("web", {SHARED, LOOKALIKE}), (ODD[3:], {ODD}), ("/a\\", {ODD})):
        assert {row["target"] for row in view("fleet", contains=text).panel("Slowest hosts")} == found


def test_rankings_keep_the_worst_twenty(view):
    fleet = view("fleet")
    slowest, lossiest = fleet.panel("Slowest hosts"), fleet.panel("Lossiest hosts")
    assert len(slowest) == len(lossiest) == 20
    assert set(pairs(slowest)) >= {(OFFICE, LOOKALIKE), (BRANCH, SHARED), (OFFICE, ODD)}
    assert pairs([max(lossiest, key=lambda row: row["loss"])]) == [(OFFICE, DEAD)]


def test_conditions_that_have_ended_need_no_attention(view):
    fleet = view("fleet")
    down = [row for row in fleet.panel("Hosts that need attention") if row["condition"] == "down"]
    assert set(pairs(down)) == {(OFFICE, DEAD), *((BRANCH, name) for name in FALLEN)}
    over = [row for row in fleet.panel("Interfaces that need attention") if row["condition"] == "threshold"]
    assert [(row["target"], row["direction"]) for row in over] == [(LINK, "in")]
    assert [row["text"] for row in view("fleet", contains=DEAD).panel("Events")] == [f"{DEAD} is down"]


def test_each_daemon_has_its_own_health(view):
    series = {row["probe"]: row["series"] for row in view("health").panel("Daemons")}
    assert series == {OFFICE: len(HOSTS[OFFICE]) + 2, BRANCH: len(HOSTS[BRANCH])}
    assert {row["probe"] for row in view("health", probe=[BRANCH]).panel("Memory")} == {BRANCH}


def test_the_alert_fires_for_what_stands_and_not_for_what_ended(database, now):
    provisioned = DEPLOY / "grafana/provisioning"
    (source,) = yaml.safe_load((provisioned / "datasources/delaycast.yaml").read_text())["datasources"]
    rule, _ = yaml.safe_load((provisioned / "alerting/delaycast.yaml").read_text())["groups"][0]["rules"]
    query, reduction, threshold = rule["data"]
    chain = query["datasourceUid"], reduction["model"]["expression"], threshold["model"]["expression"]
    assert (*chain, rule["condition"]) == (source["uid"], query["refId"], reduction["refId"], threshold["refId"])

    window = time_filter(now - query["relativeTimeRange"]["from"] * 1000, now)
    rows = database.query(query["model"]["query"].replace("$timeFilter", window))
    assert {*re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])} <= rows[0].keys()
    down = {(row["probe"], row["target"]): row["last"] for row in rows if row["kind"] == "down"}
    assert down == {(OFFICE, DEAD): 1, (OFFICE, SHARED): 0, (BRANCH, "(group 1)"): 1}
    assert [row["target"] for row in rows if row["kind"] == "threshold" and row["last"]] == [LINK]

    # The daemons have stopped, and said nothing of it.
    later = time_filter(now + 60_000, now + 60_000 + query["relativeTimeRange"]["from"] * 1000)
    assert database.query(query["model"]["query"].replace("$timeFilter", later)) == []


def test_a_group_is_one_row_and_a_closed_incident_is_history(view):
    fleet = view("fleet")
    down = {row["probe"]: row for row in fleet.panel("Open incidents") if row["kind"] == "down"}
    assert {probe: row["targets"] for probe, row in down.items()} == {OFFICE: 1, BRANCH: len(FALLEN)}
    assert DEAD in down[OFFICE]["summary"]
    assert fleet.stat("Incidents") == len(fleet.panel("Open incidents"))
    assert {row["targets"] for row in view("fleet", contains=FALLEN[0]).panel("Open incidents")} == {len(FALLEN)}
    (past,) = (row for row in fleet.panel("Past incidents") if row["kind"] == "down")
    (mark, *_) = view("host", **CHOSEN["host"]).annotations()["Incidents"]
    assert (mark["text"], mark["time"], mark["end_ms"]) == (f"{SHARED}: down", past["start"], past["end"])
    (mark,) = view("host", probe=BRANCH, target=FALLEN[-1]).annotations()["Incidents"]
    assert (mark["text"], mark["end_ms"]) == (f"{FALLEN[-1]}: down", None)


def test_links_lead_to_dashboards_and_variables_that_exist():
    variables = {board["uid"]: {one["name"] for one in board["templating"]["list"]} for board in BOARDS.values()}
    links = re.findall(r"'/d/([\w-]+)\?([^']*)'", str(BOARDS))
    assert {uid for uid, _ in links} == {"delaycast-host", "delaycast-interface"}
    assert all({*re.findall(r"var-(\w+)", query)} <= variables[uid] for uid, query in links)
