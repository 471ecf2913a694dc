import csv
import shutil
from collections import defaultdict

import pytest

import trailchain as tc

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def shop(fixtures):
    return tc.report(fixtures / "shop.csv", goal="purchase", steps=["product", "cart", "purchase"], within="1h")


@pytest.fixture(scope="session")
def shop_trails(fixtures):
    """Read without the engine."""
    trails = defaultdict(list)
    with (fixtures / "shop.csv").open() as file:
        for row in sorted(csv.DictReader(file), key=lambda row: row["timestamp"]):
            trails[row["user_id"], row["session_id"]].append(row["page"])
    return list(trails.values())


@pytest.fixture(scope="module")
def browser():
    driver = pytest.importorskip("playwright.sync_api", reason="the `browser` extra is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with driver.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report's file. Whatever the page logs, throws, asks or requests lands in `page.events`."""
    context = browser.new_context()
    context.set_default_timeout(60_000)  # a busy machine is no failure

    def show(report, width=1280, theme="light"):
        report.save(file := tmp_path / "report.html")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=theme)
        page.events = events = []
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == file.as_uri() or events.append(request.url))
        page.goto(file.as_uri())
        page.wait_for_function("() => [...document.querySelectorAll('.plot')].every(plot => plot.querySelector('svg'))")
        return page

    yield show
    context.close()
