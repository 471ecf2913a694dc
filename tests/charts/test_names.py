"""The labels of states, in charts and in HTML."""

import random
import re

import pytest

from trailchain.engine.base.results import Table
from trailchain.engine.charts.markup import StateMarkup
from trailchain.engine.charts.names import LONGEST_LABEL, Names, literal, one_naming, unmarked

HOST = "https://shop.example-merchandise-store.com"
HEBREW = "עגלת קניות"


def test_long_names_lose_what_they_share():
    names = Names([f"{HOST}/basket.html", f"{HOST}/apparel/mens", "home"])
    assert [names.short(name) for name in (f"{HOST}/basket.html", f"{HOST}/apparel/mens", "home")] == [
        "…/basket.html",
        "…/apparel/mens",
        "home",
    ]


def test_a_home_page_keeps_more_than_its_slash():
    assert Names([f"{HOST}/", f"{HOST}/a", f"{HOST}/b"]).short(f"{HOST}/").endswith("merchandise-store.com/")
    host = "https://shop.examplemerchandisestor.com"
    assert Names([f"{host}/", f"{host}/a"]).short(f"{host}/") == "…shop.examplemerchandisestor.com/"


@pytest.mark.parametrize("seed", range(5))
def test_labels_are_distinct_even_for_states_that_come_later(seed):
    rng = random.Random(seed)
    parts = ["/a", "/b" * 12, "\n", "\\n", "x" * 30, "…", " #2", HEBREW]
    states = {"".join(rng.choices(parts, k=rng.randint(1, 6))) for _ in range(400)}
    names = Names(sorted(states)[::2])
    labels = {names.short(state): state for state in states}
    assert len(labels) == len(states)
    assert all(names.state_of(label) == state and len(label) <= LONGEST_LABEL + 4 for label, state in labels.items())


def test_a_page_gives_a_state_one_label():
    basket = f"{HOST}/basket.html"
    with one_naming([basket, f"{HOST}/store.html"]):
        assert Names([basket]).short(basket) == "…/basket.html"
    assert Names([basket]).short(basket) != "…/basket.html"


def test_only_right_to_left_names_are_isolated():
    names = Names([HEBREW, "cart"])
    assert (names.quoted("cart"), names.quoted(HEBREW)) == ("“cart”", f"“\u2068{HEBREW}\u2069”")
    assert literal(f"{names.quoted(HEBREW)}: 5%") == f"“\u2068{HEBREW}\u2069”: 5&#37;"
    assert unmarked(names.quoted(HEBREW)) == f"“{HEBREW}”"
    assert Names().label("a\u202eb\u2069") == "a\\u202eb\\u2069"


def test_sentences_and_tables_mark_their_states_up():
    basket = f"{HOST}/<basket>"
    names = Names([basket, f"{HOST}/store", HEBREW, "it's"])
    markup = StateMarkup(names)
    whole = f'<bdi tabindex="0" data-whole="{HOST}/&lt;basket&gt;">…/&lt;basket&gt;</bdi>'
    assert (
        markup.prose(f"<At> {names.quoted(basket)}, users' {basket!r}") == f"&lt;At&gt; “{whole}”, users&#39; “{whole}”"
    )
    sentence = f"{HEBREW!r} or {names.quoted(HEBREW)}, 'none' or " + repr("it's")
    assert re.findall("<bdi>(.*?)</bdi>", markup.prose(sentence)) == [HEBREW, HEBREW, "it&#39;s"]
    table = Table("", {"path": [[None, basket]], "state": [basket], "n": [1200]}, {"path": "", "state": "", "n": ",d"})
    assert list(markup.rows(table, 5)) == [[f"<bdi>(start)</bdi> › {whole}", whole, "1,200"]]


def test_names_that_a_sentence_does_not_quote_are_found_too():
    basket = f"{HOST}/basket.html"
    markup = StateMarkup(Names([basket, f"{HOST}/store", "of"]))
    assert (
        markup.prose(f"5 of 9 reach {basket}: 56%", [basket, "of"]).striptags() == "5 of 9 reach “…/basket.html”: 56%"
    )
    assert markup.prose(f"5 reach {HEBREW}: 56%") == f"5 reach <bdi>{HEBREW}</bdi>: 56%"


def test_a_remedy_stays_whole_so_that_it_can_be_copied():
    name = f"{HOST}/my basket"
    shown = StateMarkup(Names([name])).prose(f"--drop-doubles '{name}' or `segment` helps")
    assert shown == f"<code>--drop-doubles &#39;{name}&#39;</code> or <code>segment</code> helps"


def test_of_very_many_states_only_those_that_are_shown_are_shortened(monkeypatch):
    monkeypatch.setattr("trailchain.engine.charts.names.MOST_AT_ONCE", 100)
    states = [f"{HOST}/item/{number}" for number in range(1000)]
    with one_naming(states):
        assert states[7] in Names()
        assert Names().state_of("…/7") is None
        assert Names([states[7]]).short(states[7]) == Names().short(states[7]) == "…/7"
