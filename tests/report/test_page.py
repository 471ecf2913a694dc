"""The page, in a real browser."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import trailchain as tc

NAMES = {
    "product": "<script>alert(1)</script>",
    "search": "<a href='x'>link</a>",
    "cart": "<img src=x onerror=y>",
    "home": "<b>%{x}</b> &amp; $y$",
    "category": "<!--<script>",
    "deals": "{{ 7 * 7 }}<br>",
    "reviews": "__proto__",
    "purchase": "<i>buy</i>",
}


@pytest.mark.parametrize("width", [1280, 360])
def test_draws_every_chart_with_no_error_no_request_and_no_overflow(show, shop, width):
    page = show(shop, width)
    assert sorted(page.eval_on_selector_all("figure:has(svg)", "all => all.map(one => one.id)")) == sorted(shop.charts)
    for summary in page.locator("summary").all():
        summary.click()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.events == []


def test_the_policy_stops_requests_and_added_scripts(show, shop):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = show(shop)
        page.evaluate(
            """async (url) => {
              document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = true" }));
              await fetch(url, { mode: "no-cors" }).catch(() => {});
              await Object.assign(new Image(), { src: url }).decode().catch(() => {});
            }""",
            f"http://127.0.0.1:{server.server_port}/",
        )
        server.shutdown()
    assert (asked, page.evaluate("window.ran")) == ([], None)
    assert any("Content Security Policy" in event for event in page.events)


def test_names_that_look_like_markup_are_plain_text(show, shop_trails):
    trails = [[NAMES.get(state, state) for state in trail] for trail in shop_trails]
    report = tc.report(trails, goal=NAMES["purchase"])
    page = show(report)
    for chart in ("states", "removal"):
        names = report.charts[chart].table.columns["state"][:8]
        assert page.locator(f"#{chart} .annotation-text").all_text_contents()[:8] == names
        bar = page.locator(f"#{chart} .point path").first
        bar.hover(force=True)
        assert page.locator(f"#{chart} .hovertext").text_content().startswith(names[0])
    labels = page.locator("#flow .node-label").all_text_contents()
    for state in ("search", "home"):
        place = next(place for place, label in enumerate(labels) if label.startswith(NAMES[state]))
        page.locator("#flow .node-rect").nth(place).hover(force=True)
        page.locator("#flow .hovertext", has_text=NAMES[state]).wait_for()
    for part in ("#cases", "#states h3", "#states table", "#flow table", "#goal"):
        assert NAMES["product"] in page.locator(part).text_content()
    assert NAMES["cart"] in page.locator("#chances").text_content()
    assert NAMES["search"] in page.locator("#lift .annotation-text").first.text_content()
    assert NAMES["purchase"] in page.inner_text("#goal h2")
    assert NAMES["purchase"] in page.inner_text("#command")
    assert page.locator("main :is(a, img, script:not([type]), br)").count() == 0
    assert page.events == []


@pytest.mark.parametrize(
    ("log", "headline"),
    [
        ([["a"]], "cannot tell"),
        ([["a", "b", "c"], ["a", "c"]], "cannot tell"),
        ([["a"]] * 500, "cannot tell"),
        ([["a", "b", "c", "d", "e", "f", "g"]] * 500, "only on where they are now"),
        ([["a", "x", "b"], ["c", "x", "d"]] * 200, "their last 2 steps"),
    ],
)
def test_odd_logs_give_a_whole_page(show, log, headline):
    page = show(tc.report(log))
    assert headline in page.inner_text("h1")
    assert not {"nan", "nan%", "none%", "undefined", "inf", "inf%"} & set(page.inner_text("body").lower().split())
    assert page.events == []


def test_the_notebook_form_draws_the_page(browser, shop):
    page = browser.new_page()
    page.set_content(shop._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#gain svg").first.wait_for()
    page.close()
