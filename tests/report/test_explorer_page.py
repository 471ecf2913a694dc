"""The explorer and the map, driven in a real browser."""

import random
from collections import Counter
from itertools import combinations, pairwise

import pytest

import trailchain as tc

COLUMNS = """() => [...document.querySelectorAll("#explorer .column:not(.anchor)")].map((column) => ({
  path: [...column.querySelectorAll("h4 bdi")].map((name) => name.dataset.whole ?? name.textContent),
  forward: column.classList.contains("out"),
  rows: [...column.querySelectorAll(".branch")].map((row) => [
    row.dataset.whole ?? row.querySelector(".name").textContent,
    ...[".count", ".share", ".model"].map((part) => row.querySelector(part).textContent),
  ]),
}))"""
BOXES = "all => all.map((one) => one.getBoundingClientRect().toJSON())"
EDGES = {"Exit (end)": "(end)", "Entry (start)": "(start)"}
ODD = ["<img src=x onerror=y>", "</script><!--", "a&at=b#c %zz+", "שלום 12", "__proto__", "(end)", "%C3%85land_Isles"]


@pytest.fixture(scope="module")
def site():
    rng = random.Random(3)
    host = "https://shop.example.com/catalogue/department"
    names = [*ODD, *(f"{host}/{rng.choice(['men', 'women'])}/WIDE-ARTICLE-NUMBER-{n}" for n in range(200))]
    return tc.report([[names[int(207 * rng.random() ** 2)] for _ in range(4)] for _ in range(3000)])


def shown(page):
    return page.inner_text("#explorer-path b")


def expect(page, path):
    page.wait_for_function("path => document.querySelector('#explorer-path b').textContent === path", arg=path)


def find(page, text, box="Find a state"):
    page.get_by_role("combobox", name=box).focus()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def branch(page, name, side="out"):
    return page.locator(f"#explorer .{side} .branch", has=page.get_by_text(name, exact=True))


def focused(page):
    return page.evaluate("document.activeElement.querySelector('.name')?.textContent ?? document.activeElement.id")


def test_every_column_of_a_random_walk_has_true_counts_adds_up_and_gives_predict(show, shop, shop_trails):
    padded = [["(start)", *trail, "(end)"] for trail in shop_trails]
    counts = Counter(tuple(t[i : i + k]) for t in padded for k in range(1, 8) for i in range(len(t) - k + 1))
    page, rng, lengths = show(shop), random.Random(0), set()
    for _ in range(25):
        choices = page.locator("#explorer .branch:not(.rest, .chosen)")
        choices.nth(rng.choice([0, choices.count() - 3, rng.randrange(choices.count())])).click()
        for column in page.evaluate(COLUMNS):
            path, rows = tuple(column["path"]), column["rows"]
            lengths.add(len(path))
            assert not rows or sum(int(row[1].replace(",", "")) for row in rows) == counts[path]
            for name, count, share, model in (row for row in rows if not row[0].startswith("All others")):
                state = EDGES.get(name, name)
                n = counts[(*path, state) if column["forward"] else (state, *path)]
                assert count == f"{n:,}"
                assert float(share[:-1]) == pytest.approx(100 * n / counts[path], abs=0.0501)
                if column["forward"]:
                    whole = path[0] == "(start)"
                    listed = shop.model.predict(path[whole:], mid_trail=not whole, top=99).predictions
                    [chance] = (item.probability for item in listed if (item.state or "(end)") == state)
                    assert model == f"model {chance:.1%}"
    assert lengths >= {1, 2, 3, 4}
    assert page.events == []


def test_tab_takes_what_was_typed_and_moves_on(show, shop):
    page = show(shop)
    page.get_by_role("combobox", name="Find a state").focus()
    page.keyboard.type("cart")
    page.keyboard.press("Tab")
    assert (shown(page), focused(page)) == ("cart", "find-before")
    page.keyboard.press("ArrowDown")  # only looks at the list
    page.keyboard.press("Tab")
    assert (shown(page), focused(page)) == ("cart", "find-after")


def test_typing_finds_a_state_and_keeps_the_steps_before_it(show, shop):
    page = show(shop)
    find(page, "cart")
    find(page, "product")
    assert (shown(page), focused(page)) == ("product", "find-state")
    find(page, "OME", "Add a step before")
    find(page, "cart", "Add a step after")
    assert shown(page) == "home › product › cart"
    find(page, "category")
    assert shown(page) == "home › category"
    find(page, "purchase")
    assert shown(page) == "purchase"
    assert "Back restores them" in page.inner_text("#explorer-path")
    find(page, "no such page")
    assert shown(page) == "purchase"
    assert "Nothing matches" in page.locator("#explorer .popup").first.inner_text()


def test_the_keyboard_alone_does_everything_and_never_loses_focus(show, shop):
    page = show(shop)
    page.focus("#explorer-restart")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
            assert page.evaluate("Boolean(document.activeElement.closest('#explorer'))")

    press("Tab", "Enter")
    assert (shown(page), focused(page)) == ("search › product", "search")
    press("ArrowRight", "Space", "ArrowRight", "Enter")
    assert (shown(page), focused(page)) == ("search › product › cart › checkout", "checkout")
    press("ArrowLeft", "Enter")
    assert (shown(page), focused(page)) == ("search › product", "cart")
    press("ArrowLeft", *["ArrowDown"] * 6)
    page.go_back()
    expect(page, "search › product › cart › checkout")
    press("ArrowRight", "ArrowRight", "ArrowRight")
    page.go_back()  # takes away the column that has the focus
    expect(page, "search › product › cart")
    press("ArrowUp")
    page.focus("#explorer-restart")
    press("Enter", *["Shift+Tab"] * 4, "ArrowDown", "ArrowDown")
    active = page.get_attribute("#find-state", "aria-activedescendant")
    assert page.inner_text(f"#{active} bdi") == "search"
    press("Enter")
    assert (shown(page), page.get_attribute("#find-state", "aria-expanded")) == ("search", "false")


def test_back_restart_and_the_browsers_buttons_agree(show, shop):
    page = show(shop)
    back, start = page.locator("#explorer-back"), page.url
    assert back.get_attribute("aria-disabled") == "true"
    branch(page, "cart").click()
    branch(page, "checkout").click()
    page.go_back()
    expect(page, "product › cart")
    page.go_forward()
    expect(page, "product › cart › checkout")
    page.click("#explorer-restart")
    assert shown(page) == "product"
    page.reload()
    for path in ("product › cart › checkout", "product › cart", "product"):
        back.click()
        expect(page, path)
    assert (page.url, back.get_attribute("aria-disabled")) == (start, "true")


def test_an_address_can_be_sent_and_a_bad_one_is_harmless(show, shop):
    page = show(shop)
    branch(page, "search", "in").click()
    branch(page, "Entry (start)", "in").first.click()
    branch(page, "Exit (end)").click()
    file, address = page.url.split("#")
    page.goto("about:blank")
    page.goto(f"{file}#{address}")
    assert shown(page) == "(start) › search › product › (end)"
    assert 0 <= page.locator("#explorer").bounding_box()["y"] < 200
    for query, path, note in [
        ("at=%3Cimg+src%3Dx%3E%", "product", "names no state"),
        ("at=cart&after=checkout&after=gone&after=home&before=(end)", "cart › checkout", "3 steps had to go"),
        ("", "product", "names no state"),
        ("at=(end)&after=home&before=cart", "cart › (end)", "1 step had to go"),
    ]:
        page.goto(f"{file}#explore?{query}")
        expect(page, path)
        assert note in page.inner_text("#explorer-path")
    page.goto(f"{file}#elsewhere")
    assert shown(page) == "cart › (end)"
    assert page.events == []


def test_it_works_in_a_notebooks_frame(browser, shop):
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.set_content(shop._repr_html_())
    frame = page.frames[1]
    branch(frame, "cart").click()
    branch(frame, "checkout").click()
    frame.click("#explorer-back")
    assert (shown(frame), page.url, errors) == ("product › cart", "about:blank", [])
    page.close()


def test_a_phone_needs_no_sideways_scrolling_and_a_tapped_branch_stays_put(show, site):
    page = show(site, 360)
    for side in ("out", "in"):
        target = page.locator(f"#explorer .{side} .branch:not(.edge)").nth(1)
        target.evaluate("one => one.scrollIntoView({ block: 'center' })")
        top = target.bounding_box()["y"]
        target.click()
        assert page.locator(":focus").bounding_box()["y"] == pytest.approx(top, abs=2)
    page.fill("#find-state", "article")
    boxes = page.eval_on_selector_all("#explorer :is(.branch, input, li, h4):visible", BOXES)
    assert all(0 <= box["left"] < box["right"] <= 360 for box in boxes)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_odd_and_long_names_are_found_shown_as_text_and_survive_the_address(show, site):
    page = show(site)
    for name in (f'"{name}"' if name == "(end)" else name for name in ODD):
        find(page, name)
        address = page.url
        page.click("#explorer-restart")
        page.goto(address)
        expect(page, name)
    find(page, "number-177 catalogue")
    assert page.get_attribute(".anchor bdi", "data-whole").endswith("NUMBER-177")
    find(page, "aland isles")
    assert shown(page) == ODD[-1]
    page.locator("#explorer .out .rest").click()
    assert focused(page) == "find-after"
    page.locator("#find-after-list li").nth(9).click()
    assert page.locator("#explorer .out .chosen").count() == 1
    assert page.locator("#explorer :is(img, a)").count() == 0
    assert page.events == []


def test_the_map_has_true_figures_and_marks_where_history_matters(shop, shop_trails):
    visits = Counter(state for trail in shop_trails for state in trail)
    steps = Counter(step for trail in shop_trails for step in pairwise([*trail, None]))
    rows = shop.charts["map"].table.records()
    assert {row["state"]: row["visits"] for row in rows} == visits
    assert [row["state"] for row in rows if row["marked"]] == ["product"]
    for row in rows:
        assert row["exit_rate"] == steps[row["state"], None] / row["visits"]
        assert row["links"]
        assert row["links"] == {state: steps[row["state"], state] for state in row["links"]}
    assert len(shop.charts["map"].figure().layout.shapes) == len(rows) + 1


def test_a_state_on_the_map_opens_in_the_explorer(show, shop):
    page = show(shop)
    page.emulate_media(color_scheme="dark")  # which draws the map again
    for name in ("checkout", "(start)", "deals"):
        page.locator("#map .annotation", has_text=name).locator("rect").click()
        assert shown(page) == name
        assert 0 <= page.locator("#explorer").bounding_box()["y"] < 200
    page.locator("#site-map button", has_text="cart").press("Enter")
    assert (shown(page), focused(page)) == ("cart", "checkout")


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (360, "screen"), (700, "print")])
def test_no_label_of_the_map_or_the_flow_overprints_another(show, site, width, media):
    page = show(site, width)
    page.emulate_media(media=media)
    page.wait_for_function("media => media === 'screen' || document.documentElement.matches('.printing')", arg=media)
    for labels in ("#map .annotation-text", "#flow .annotation-text"):
        boxes = [box for box in page.eval_on_selector_all(labels, BOXES) if box["width"]]
        assert len(boxes) > 5
        for a, b in combinations(boxes, 2):
            assert (
                max(a["left"] - b["right"], b["left"] - a["right"], a["top"] - b["bottom"], b["top"] - a["bottom"]) > -1
            )
