"""The page, in a real browser."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import trailchain as tc
from trailchain.engine.report import explorer

# Opens every history that the lists offer, and reads what the page then shows.
EVERY_HISTORY = """() => {
  const lists = () => [...document.querySelectorAll("#history select")];
  const shown = [];
  function visit(back) {
    const list = () => document.getElementById(`back-${back}`);
    for (const { value } of [...(list()?.options ?? [])].filter((option) => option.value)) {
      list().value = value;
      list().dispatchEvent(new Event("change"));
      shown.push([
        lists().filter((each) => each.value).map((each) => each.selectedOptions[0].text),
        [...document.querySelectorAll("#next button")].map((row) => [...row.children].map((cell) => cell.textContent)),
      ]);
      visit(back + 1);
    }
  }
  visit(0);
  return shown;
}"""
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


def predicted(model, history):
    mid_trail = history[0] != "(start of the trail)"
    prediction = model.predict(history if mid_trail else history[1:], top=8, mid_trail=mid_trail)
    return {item.state or "(the trail ends)": item.probability for item in prediction.predictions}


def percent(share):
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def check_explorer(page, model):
    shown = page.evaluate(EVERY_HISTORY)
    for history, rows in shown:
        assert [(name, chance) for name, _, chance, _ in rows] == [
            (name, percent(share)) for name, share in predicted(model, history).items()
        ]
        alone = predicted(model, history[-1:]) if len(history) > 1 else {}
        unlisted = f"≤{percent(min(alone.values()))}".replace("≤<", "<") if alone else ""
        assert [row[3] for row in rows] == [percent(alone[name]) if name in alone else unlisted for name, *_ in rows]
    return [history for history, _ in shown]


def current_history(page):
    return page.locator("#history select:not(.empty) option:checked").all_inner_texts()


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


def test_explorer_equals_predict_for_every_history(show, shop, fixtures):
    model = tc.fit(fixtures / "shop.csv")
    assert len(check_explorer(show(shop), model)) == model.contexts - 1


def test_explorer_offers_only_what_it_holds_when_the_model_is_too_large(show, fixtures, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_HISTORIES", 60)
    log = {"log": fixtures / "search_page.txt", "format": "trails"}
    page, model = show(tc.report(**log)), tc.fit(**log)
    assert len(check_explorer(page, model)) == 60 < model.contexts
    assert "holds its 60 commonest histories" in page.inner_text("#explorer")
    for _ in range(6):
        page.locator("#next button:enabled").last.click()
        chances = predicted(model, current_history(page)).values()
        assert page.locator("#next .chance").all_inner_texts() == list(map(percent, chances))
    assert page.events == []


def test_explorer_moves_on_and_forgets_as_a_reader_clicks(show, shop):
    page = show(shop)
    page.get_by_label("Now at").select_option(label="search")
    page.get_by_role("button", name="product").click()
    assert current_history(page) == ["search", "product"]
    assert page.locator("#next .name").first.inner_text() == "cart"
    page.get_by_role("button", name="cart").click()
    assert current_history(page) == ["product", "cart"]
    assert "looks no further back" in page.inner_text("#basis")
    page.get_by_label("1 step before").select_option(label="(anything)")
    assert current_history(page) == ["cart"]


def test_names_that_look_like_markup_are_plain_text(show, shop_trails):
    trails = [[NAMES.get(state, state) for state in trail] for trail in shop_trails]
    report = tc.report(trails, goal=NAMES["purchase"])
    page = show(report)
    check_explorer(page, report.model)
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
        ([["a"]] * 500, "no sign of depending on where they have been"),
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
    assert frame.locator("#next button").count() == 8
    page.close()
