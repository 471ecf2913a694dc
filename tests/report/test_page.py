"""The page, in a real browser."""

import io
import random
import re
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
HOST = "https://shop.example-merchandise-store.com/catalogue/"
HEBREW, ARABIC = "מוצר", "سلة"
# The elements that reach past the sides of the page or of the card that they are in.
OVERFLOWING = """(selector) => [...document.querySelectorAll(selector)].filter((element) => {
  const box = element.getBoundingClientRect();
  const frame = (element.closest(".card") ?? document.documentElement).getBoundingClientRect();
  return box.width && (box.left < frame.left - 1 || box.right > frame.right + 1);
}).map((element) => element.textContent)"""
# Where each of these texts begins on the screen, in one element.
PLACES = """(element, texts) => texts.map((text) => {
  const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (nodes.nextNode() && !nodes.currentNode.data.includes(text));
  const range = new Range();
  range.setStart(nodes.currentNode, nodes.currentNode.data.indexOf(text));
  range.setEnd(nodes.currentNode, range.startOffset + text.length);
  return range.getBoundingClientRect().left;
})"""


def renamed(trails, names):
    return [[names.get(state, state) for state in trail] for trail in trails]


@pytest.fixture(scope="module")
def long_names(shop_trails):
    log = [[HOST + state for state in trail] for trail in shop_trails]
    return tc.report(log, goal=HOST + "purchase", steps=[HOST + "product", HOST + "cart"], max_order=2)


def open_tables(page):
    page.evaluate("document.querySelectorAll('details').forEach((details) => details.open = true)")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))")


def contrast(*colours):
    """WCAG's ratio for two colours, as the browser gives them."""
    lights = []
    for colour in colours:
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        lights.append(0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05)
    return max(lights) / min(lights)


def test_the_answer_comes_first_and_then_what_the_reader_asked_about(show, shop, fixtures):
    page = show(shop)
    assert sorted(page.eval_on_selector_all("figure:has(svg)", "all => all.map(one => one.id)")) == sorted(shop.charts)
    assert page.locator("header").bounding_box()["height"] < 720
    assert "Use the last 2 steps" in page.inner_text("#advice")
    assert "almost only at “product”" in page.inner_text("#advice")
    history, models = ["evidence", "why", "where", "explore"], ["size", "robustness", "method"]
    assert page.eval_on_selector_all("section", "all => all.map(one => one.id)") == [
        "goal",
        "dropout",
        *history,
        *models,
    ]
    plain = tc.report(fixtures / "shop.csv", max_order=2).html
    assert re.findall('<section id="(.*?)"', plain) == [*history, "dropout", *models]

    page.get_by_role("link", name="Robustness").press("Enter")
    assert page.evaluate("document.activeElement.id") == "robustness"
    assert 0 <= page.locator("#robustness").bounding_box()["y"] < 100
    assert page.events == []


@pytest.mark.parametrize("width", [1280, 360])
def test_nothing_lies_off_the_screen_with_long_names(show, long_names, width):
    page = show(long_names, width)
    open_tables(page)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(OVERFLOWING, "nav a, td, th, h3, .case small, figure > div:not(.wide) text") == []
    assert page.locator("#advice").bounding_box()["y"] < 400
    assert HOST not in page.inner_text("main").replace(page.inner_text("#command"), "")
    assert page.events == []


def test_a_shortened_name_is_whole_on_hover_and_on_focus(show, long_names):
    page = show(long_names)
    open_tables(page)
    tip = page.locator("#whole-name")
    for place in ("#advice bdi", "#states h3 bdi", "#states td bdi", "#states .annotation-text", "#cases bdi"):
        name = page.locator(place, has_text="product").first
        assert name.text_content() == "…/product"
        for act in (name.hover, name.focus):
            page.keyboard.press("Escape")
            assert tip.is_hidden()
            act(**{"force": True} if act == name.hover else {})
            assert (tip.is_visible(), tip.text_content()) == (True, HOST + "product")
        page.mouse.move(0, 0)


def test_a_right_to_left_name_leaves_the_words_round_it_in_order(show, shop_trails):
    log = renamed(shop_trails, {"product": HEBREW, "cart": ARABIC, "purchase": "קנייה"})
    report = tc.report(log, goal="קנייה", steps=[HEBREW, ARABIC], max_order=2)
    page = show(report)
    share = re.search(r"\d+%", report.charts["states"].title)[0]
    for selector, text, parts in [
        ("#states h3", HEBREW, ["most at", HEBREW, share]),
        ("#goal > p", "קנייה", ["reach", "קנייה", "14.21%"]),
        ("#funnel", HEBREW, [HEBREW, "984", ARABIC, "48.0%"]),
        ("#funnel_next .annotation-text", HEBREW + "\u2069 › \u2068", ["1.", HEBREW, "›"]),
    ]:
        places = page.locator(selector, has_text=text).first.evaluate(PLACES, parts)
        assert places == sorted(places), selector
    assert page.events == []


def test_the_dark_theme_reaches_the_charts_and_follows_the_system(show, shop):
    page = show(shop, theme="dark")

    def style(selector, name):
        return set(page.eval_on_selector_all(selector, f"all => all.map(one => getComputedStyle(one).{name})"))

    [card] = style(".card", "backgroundColor")
    assert contrast(card, "rgb(0, 0, 0)") < 1.5
    assert style(".plot .main-svg:first-child", "backgroundColor") == {card}
    for colour in style(".plot text", "fill") | style("h1, .card > p, td, th, nav a, .tiles strong", "color"):
        assert contrast(colour, card) > 4.5
    assert all(contrast(colour, card) > 3 for colour in style("#gain .js-line", "stroke"))

    page.emulate_media(color_scheme="light")
    page.wait_for_function("() => getComputedStyle(document.querySelector('#gain text')).fill === 'rgb(28, 39, 51)'")
    assert page.events == []


def test_printing_from_a_wide_dark_window_keeps_every_chart_whole_on_a4(show, shop):
    page = show(shop, theme="dark")
    sheets = pytest.importorskip("pypdf").PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    words = []

    def found(text, outer, own, *_):
        words.append((text.strip(), own[4] * outer[0] + own[5] * outer[2] + outer[4]))

    for sheet in sheets:
        sheet.extract_text(visitor_text=found)
    margin = 14 * 72 / 25.4
    assert all(margin - 1 <= x <= float(sheets[0].mediabox.width) - margin for text, x in words if text)
    # Had these charts kept the window's widths, their last tick would be cut off or in mid page.
    by_order = [chart for chart in shop.charts.values() if "order" in chart.table.columns]
    assert sum(text == "5" and 480 < x < 530 for text, x in words) == len(by_order) == 5

    page.set_viewport_size({"width": 688, "height": 900})  # A4 between its margins
    page.emulate_media(media="print")
    page.wait_for_selector(".printing #pruning .main-svg[viewBox]")
    assert page.evaluate(OVERFLOWING, ".main-svg, .plot text") == []
    assert page.evaluate("getComputedStyle(document.querySelector('#gain text')).fill") == "rgb(28, 39, 51)"
    assert page.events == []


def test_tables_say_where_they_stop_and_use_the_words_of_the_legend(show):
    rng = random.Random(0)
    log = [[*(f"p{rng.randrange(250)}" for _ in range(4)), rng.choice(["buy", "p0"])] for _ in range(1500)]
    page = show(tc.report(log, goal="buy", max_order=2))
    assert page.locator("#chance tbody tr").count() == 200
    assert "the first 200 of 250 rows" in page.locator("#chance .cut").text_content()
    for chart in page.locator("figure:has(.legendtext)").all():
        assert set(chart.locator(".legendtext").all_text_contents()) <= set(chart.locator("th").all_text_contents())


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
    report = tc.report(renamed(shop_trails, NAMES), goal=NAMES["purchase"])
    page = show(report)
    for chart in ("states", "removal"):
        names = report.charts[chart].table.columns["state"][:8]
        assert page.locator(f"#{chart} .annotation-text").all_text_contents()[:8] == names
        bar = page.locator(f"#{chart} .point path").first
        bar.hover(force=True)
        assert page.locator(f"#{chart} .hovertext").text_content().startswith(names[0])
    for state in ("search", "home"):
        page.locator("#flow .annotation", has_text=NAMES[state]).first.hover(force=True)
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
