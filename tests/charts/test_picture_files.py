"""Pictures from the command line, and the files that they may replace."""

import pytest

import trailchain as tc

MARK = "Drawn with trailchain"


@pytest.fixture(autouse=True)
def folder(fixtures, tmp_path, monkeypatch):
    (tmp_path / "log.csv").write_text("".join((fixtures / "shop.csv").read_text().splitlines(keepends=True)[:4000]))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "chart"),
    [
        ("sweep log.csv --max-order 2", "gain"),
        ("paths log.csv --from cart", "flow"),
        ("funnel log.csv --step cart --step purchase", "steps"),
        ("attribute log.csv --goal purchase --order 1", "credit"),
        ("compare log.csv --by device", "groups"),
        ("segment log.csv --segments 2 --max-order 2", "segments"),
        ("fit log.csv --method budget --budget 10 --max-order 2", "budget"),
        ("states model.duckdb", "visits"),
        ("mine model.duckdb", "trails"),
    ],
)
def test_an_output_named_like_a_page_gets_the_picture(cli, folder, command, chart):
    if "model" in command:
        tc.fit("log.csv", max_order=2).save("model.duckdb")
    assert cli.json(*command.split(), "-o", "out.html")
    assert f'data-chart="{chart}"' in (folder / "out.html").read_text()


def test_plot_goes_beside_other_outputs(cli, folder):
    cli.text("fit", "log.csv", "--method", "tree", "-o", "m.duckdb", "--table", "t.csv", "--plot", "p.html")
    assert tc.load("m.duckdb").charts["thresholds"].title in (folder / "p.html").read_text()
    assert (folder / "t.csv").read_text().startswith("length,kept")
    assert "name the same file" in cli.error("fit", "log.csv", "-o", "p.html", "--plot", "p.html")


def test_only_an_earlier_picture_is_replaced(cli, folder):
    page = folder / "page.html"
    page.write_text("<!doctype html><p>Mine")
    assert "--force" in cli.error("paths", "absent.csv", "-o", page)  # before the log is read
    with pytest.raises(tc.TrailchainError, match="`force`"):
        tc.paths("log.csv").save_plot(page)
    assert MARK not in page.read_text()
    cli.text("paths", "log.csv", "-o", page, "--force")
    cli.text("funnel", "log.csv", "--step", "cart", "-o", page)
    assert 'data-chart="steps"' in page.read_text()
    assert "--force" in cli.error("report", "log.csv", "-o", page)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("sweep absent.csv --plot out.png", "with .html"),
        ("sweep log.csv --force --plot log.csv", "is an input"),
        ("sweep absent.csv -o nowhere/out.html", "does not exist"),
        ("predict absent.duckdb -o out.html", ".csv or .parquet"),
        ("count absent.csv -o out.html", "named like a page"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_the_work(cli, folder, command, advice):
    assert advice in cli.error(*command.split())
    assert [file.name for file in folder.iterdir()] == ["log.csv"]
