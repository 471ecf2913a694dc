import random

import pytest

import trailchain as tc
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.layout import shortened
from trailchain.engine.base.results import Table
from trailchain.engine.base.text import width_of
from trailchain.engine.journeys.likeliest_trails.mine import model_to_mine

HOST = "https://shop.example.com/catalogue/outdoor-equipment"
PAGES = [f"{HOST}/{name}" for name in ("tents", "stoves", "sleeping-bags", "maps", "boots")]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    file = tmp_path_factory.mktemp("layout") / "model.duckdb"
    tc.fit([PAGES, PAGES[::-1], PAGES[:1] * 6] * 20).save(file)
    return file


def test_names_lose_what_they_share():
    assert shortened(PAGES, 30)[PAGES[0]] == "…/tents"
    titles = [f"{name} | The Outdoor Equipment Store" for name in ("Tents", "Stoves")]
    assert list(shortened(titles, 12).values()) == ["Stoves |…", "Tents | The…"]


@pytest.mark.parametrize("seed", range(20))
def test_shortened_names_fit_and_stay_distinct(seed):
    rng = random.Random(seed)
    pieces = ["/", "a" * 9, "b", "…", "語語", " ", "#2"]
    names = {"".join(rng.choices(pieces, k=rng.randrange(1, 14))) for _ in range(200)}
    width = rng.randrange(12, 30)
    short = shortened(names, width)
    assert len(set(short.values())) == len(names)
    assert max(map(width_of, short.values())) <= width
    assert all(short[name] == name for name in names if width_of(name) <= width)


@pytest.mark.parametrize("columns", [40, 60, 80, 132])
@pytest.mark.parametrize("command", ["mine", "states"])
def test_commands_fit_the_terminal_and_keep_their_figures(cli, model, monkeypatch, command, columns):
    def figures(text):
        return sorted(word for word in text.split() if word[0].isdigit() and "." in word)

    monkeypatch.setenv("COLUMNS", "1000")
    whole, document = cli.text(command, model), cli.json(command, model)
    monkeypatch.setenv("COLUMNS", str(columns))
    text = cli.text(command, model)
    assert max(map(width_of, text.split("\n"))) <= columns
    assert figures(text) == figures(whole) != []
    assert "/stoves" in text
    assert cli.json(command, model) == document


def test_a_pipe_gets_whole_names_and_folded_trails(cli, model, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    text = cli.text("mine", model)
    assert max(map(len, text.split("\n"))) <= 120
    assert {word for word in text.split() if "/" in word} == set(PAGES)


def test_prose_is_wrapped_and_not_cut(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    sentence = "three pages always fire twice, and that accounts for most of the gain"
    assert str(Table("", {"why": [sentence]})).split()[2:] == sentence.split()


def test_mining_a_log_points_to_paths(fixtures, model):
    assert model_to_mine(model).labels[1:] != []
    for log in (fixtures / "shop.csv", fixtures, fixtures / "*.txt"):
        with pytest.raises(TrailchainError, match="`paths`"):
            model_to_mine(log)


def test_a_terminal_shows_the_start_and_end_of_a_long_trail(monkeypatch):
    table = Table("", {"trail": [[f"page{number}" for number in range(2000)]]})
    monkeypatch.setenv("COLUMNS", "80")
    lines = str(table).splitlines()
    assert len(lines) < 15
    assert all(words in "".join(lines) for words in ("page0 ", "more lines)", "page1999"))
    monkeypatch.delenv("COLUMNS")
    assert "page1000" in str(table)


def test_a_long_name_in_a_trail_takes_the_room_that_short_ones_leave(monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    trails = [["a", "x" * 45, "b"], ["a", "y" * 90, "b"]]
    lines = str(Table("Paths", {"path": trails, "n": [1, 2]}, {"path": "", "n": "d"})).split("\n")
    assert f"a > {'x' * 45} > b" in lines[3]
    assert len(lines[4]) == 70 and lines[4].endswith(" > b  2")
