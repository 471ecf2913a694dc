import duckdb
import pytest

from trailchain import TrailchainError
from trailchain.engine.backends.container import open_file, save_file
from trailchain.engine.backends.duck import Database
from trailchain.engine.base.files import forcing

NUMBERS = {"numbers": "select range * range as square from range(5000)"}


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "it's [a].duckdb"
    save_file(Database(), path, "model", {"name": "it's"}, NUMBERS, "create view v as from numbers")
    return path


def altered(path, sql):
    with duckdb.connect(path) as connection:
        connection.execute(sql)
    return path


def test_what_is_saved_comes_back(file):
    saved = open_file(file, "model")
    file.unlink()
    db, table = saved.db, saved.copy("numbers", {"square": "bigint"})
    assert (saved.kind, saved.format, saved.metadata) == ("model", 3, {"name": "it's"})
    assert db.execute(f"select sum(square) from {table}") == [(sum(i * i for i in range(5000)),)]


def test_a_failed_save_leaves_the_old_file(file):
    before = file.read_bytes()
    with forcing(True), pytest.raises(TrailchainError, match="nowhere"):
        save_file(Database(), file, "model", {}, NUMBERS, "create view v as from nowhere")
    assert (file.read_bytes(), list(file.parent.iterdir())) == (before, [file])


def test_a_newer_format_is_refused_by_name(file):
    with pytest.raises(TrailchainError, match=r"model of format 4, which is newer.*Upgrade"):
        open_file(altered(file, "update about set format = 4"))


def test_other_files_are_told_apart(file, fixtures):
    with pytest.raises(TrailchainError, match="is a saved model, but saved counts"):
        open_file(file, "counts")
    with pytest.raises(TrailchainError, match="is not saved counts"):
        open_file(fixtures / "shop.csv")
    with pytest.raises(TrailchainError, match="is not saved counts"):
        open_file(altered(file, "drop table about"))
    with pytest.raises(TrailchainError, match="There is no file"):
        open_file(file.parent / "absent.duckdb")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:100], lambda data: data[: len(data) // 2], lambda data: data[:13000] + data[13008:]]
)
def test_a_damaged_file_says_so(file, damage):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(TrailchainError, match="is damaged"):
        open_file(file).copy("numbers", {"square": "bigint"})


@pytest.mark.parametrize(
    "stand_in",
    [
        "create view numbers as select size as square from read_text('{}')",
        "create table numbers (a int, square as (len('{}') + a))",
    ],
)
def test_loading_runs_none_of_a_files_own_code(file, fixtures, stand_in):
    altered(file, "drop table numbers; " + stand_in.format(fixtures / "news.txt"))
    with pytest.raises(TrailchainError, match="no plain table called numbers"):
        open_file(file).copy("numbers", {"square": "bigint"})


@pytest.mark.parametrize("query", ["from peek", "from peeking()", "set enable_external_access = true"])
def test_a_files_views_and_macros_reach_no_other_file(file, fixtures, query):
    read = f"from read_text('{fixtures / 'news.txt'}')"
    saved = open_file(altered(file, f"create view peek as {read}; create macro peeking() as table {read}"))
    saved.seal()
    db = saved.db
    assert db.execute("select count(*) from v") == [(5000,)]
    with pytest.raises(TrailchainError, match=r"disabled by configuration|locked"):
        db.execute(query)


@pytest.mark.parametrize("command", [["count"], ["fit", "--method", "fixed", "--order", 1], ["report"]])
def test_only_tables_get_the_name_of_a_table(cli, fixtures, tmp_path, command):
    assert "named like a table" in cli.error(*command, fixtures / "shop.csv", "-o", tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
