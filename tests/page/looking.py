"""Opening the page, and reading what it has drawn."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.daemon.checks import LISTEN

HOME = f"http://{LISTEN}/"


def settle(page):
    """Wait until the view shows what its address names."""
    page.evaluate("new Promise(done => setTimeout(done))")
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


@contextmanager
def view(browser, address="", **options):
    with browser.page(f"{HOME}#/{address}", **options) as page:
        settle(page)
        yield page


def row(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=name))


def card(page, heading):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=heading))


def names(page):
    """The overview's targets, as a locator."""
    return page.locator(".series th[scope=row] a")


def plotted(page, expression):
    """Of `plot`, which is plotly's element for the main chart."""
    return page.locator("#timeline .plot").evaluate(f"plot => {expression}")


def shown_seconds(page):
    since, until = plotted(page, "plot.layout.xaxis.range")
    return since / 1000, until / 1000


def pixel_of(page, time):
    """Where a Unix time is in the main chart's top panel."""
    box, (since, until) = page.locator("#timeline .nsewdrag").first.bounding_box(), shown_seconds(page)
    return box["x"] + box["width"] * (time - since) / (until - since), box["y"] + box["height"] / 2


def readout(page, time):
    page.mouse.move(*pixel_of(page, time))
    return page.locator("#timeline .readout")


def requests_of(page):
    """A list that gains the address of each request from now on."""
    seen = []
    page.on("request", lambda request: seen.append(request.url))
    return seen
