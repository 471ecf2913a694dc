"""Pictures in a real browser: as a page, and as the figures that a notebook gets."""

import random

import pytest

import trailchain as tc

NAMES = [
    *(f"https://shop.example.org/Catalogue/Outdoor+Clothing/{name}+Waterproof+Jacket" for name in ("Men", "Women")),
    "<img src=x onerror=alert(1)>",
    "%{x} costs $1 &amp; $2",
    "עגלת הקניות שלי 12",
    "商品の詳細ページ",
]
# The pairs of texts that overlap, and the texts that leave their chart.
CLASHES = """() => [...document.querySelectorAll(".js-plotly-plot")].flatMap((plot) => {
  const frame = plot.querySelector("svg").getBoundingClientRect();
  const texts = [...plot.querySelectorAll("text")].filter((text) => text.textContent.trim())
    .map((text) => [text.textContent, text.getBoundingClientRect()]);
  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]) > 2;
  return texts.flatMap(([text, a], place) => [
    ...texts.slice(0, place).filter(([, b]) => shared(a, b, "left", "right") && shared(a, b, "top", "bottom"))
      .map(([other]) => [text, other]),
    ...(["left", "top"].some((side) => a[side] < frame[side] - 2)
      || ["right", "bottom"].some((side) => a[side] > frame[side] + 2) ? [[text]] : []),
  ]);
})"""


@pytest.fixture(scope="module")
def results():
    draw = random.Random(0)
    read = tc.trails([draw.choices(NAMES, range(6, 0, -1), k=draw.randint(1, 7)) for _ in range(1500)])
    return [
        tc.paths(read, start=NAMES[0], length=4, top=20),
        tc.paths(read, end=NAMES[4]),
        tc.funnel(read, NAMES[2:]),
        tc.attribute(read, NAMES[1]),
        tc.fit(read, method="tree", max_order=2),
    ]


@pytest.fixture
def page(browser):
    """Whatever it logs, throws, asks or fetches lands in `page.events`."""
    page = browser.new_page()
    page.events = events = []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith("file:") or events.append(request.url))
    yield page
    page.close()


def wait_for_charts(page, number):
    page.wait_for_function("n => document.querySelectorAll('.js-plotly-plot .trace').length >= n", arg=number)


def test_on_a_phone_labels_keep_apart_and_names_stay_text(results, page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    seen = ""
    for result in results:
        result.save_plot(file := tmp_path / "picture.html")
        page.goto(file.as_uri())
        wait_for_charts(page, len(result.charts))
        assert page.evaluate(CLASHES) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        seen += "".join(page.locator(".plot text").all_text_contents())
    assert all(name in seen for name in NAMES[2:]) and "example.org" not in seen
    assert page.events == []


def test_a_figures_title_labels_and_caption_keep_apart(results, page, tmp_path):
    figures = [result.plot(name) for result in results for name in result.charts]
    parts = [one.to_html(include_plotlyjs=one is figures[0], full_html=False, default_width=700) for one in figures]
    (file := tmp_path / "figures.html").write_text("<meta charset=utf-8>" + "".join(parts), encoding="utf-8")
    page.goto(file.as_uri())
    wait_for_charts(page, len(figures))
    assert page.evaluate(CLASHES) == []
    assert "\\u206" not in "".join(page.locator("text").all_text_contents())


def test_a_front_end_without_ipython_gets_the_chart_and_the_tables(results, page):
    funnel = results[2]
    bundle = funnel._repr_mimebundle_()
    assert bundle["application/vnd.plotly.v1+json"]["data"][0]["x"] == list(funnel.plot().data[0].x)
    assert bundle["text/html"] == funnel._repr_html_()
    page.set_content(bundle["text/html"])
    page.frame_locator("iframe").locator(".js-plotly-plot .trace").first.wait_for()
    assert page.frames[1].evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert NAMES[2] in page.locator("table").first.inner_text()
    assert page.events == []
