"""Rows, names and the options that pick them."""

import csv
import io
import random

import duckdb
import pandas as pd
import pytest

import trailchain as tc

ODD = ["007", "7", "1.1", "1.10", "NA", "NULL", "null", "yes", "1234567890.1709287200", "1234567890.17092872"]
MARKUP = ["a,b", "a > b", 'say "hi"', "it's", "two\nlines", "🛒", "<script>", "=1+1", "[bold]", "{{ x }}", "a\\", "#1"]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize(("files", "threads"), [(1, 1), (5, 2)])
def test_neither_row_order_nor_files_nor_threads_matter(read, tmp_path, suffix, files, threads):
    rng = random.Random(files)
    trails = [[rng.choice("abc") for _ in range(rng.randint(1, 14))] for _ in range(30)]
    rows = [(user, n // 12, n, state) for user, trail in enumerate(trails) for n, state in enumerate(trail)]
    rng.shuffle(rows)
    for number in range(files):
        part = pd.DataFrame(rows[number::files], columns=["user", "time", "n", "page"])
        duckdb.connect().execute(f"copy part to '{tmp_path}/{number}.{suffix}'")
    assert len(part) > 10
    assert read(tmp_path, order_by="n", threads=threads).lists == sorted(trails)


def test_ties_go_by_order_by_then_file_name_then_row(read, write):
    second = write("user,time,n,page\nu,5,1,b\nu,5,0,y\nu,5,1,a\n", "2.csv")
    first = write("user,time,n,page\nu,5,1,z\nu,4,9,start\n", "1.csv")
    assert read([second, first], order_by="n").trails == ["start y z b a"]
    log = read([second, first])
    assert (log.trails, log.account.tied_share) == (["start z b y a"], 0.6)


def test_file_order_holds_across_threads(read, tmp_path):
    duckdb.execute(
        f"copy (select 'u' as user, range % 7 as page, repeat('x', 99) pad from range(700000)) to '{tmp_path}/a.csv'"
    )
    assert read(tmp_path, threads=4).lists == [[str(n % 7) for n in range(700_000)]]


def test_order_by_takes_several_keys_and_expressions(read, write):
    log = write("user,major,minor,page\nu,10,1,d\nu,9,,c\nu,9,10,b\nu,9,9,a\n")
    assert read(log, order_by="major, coalesce(minor, '99')").trails == ["a b c d"]
    assert read(log, order_by=["-major", "minor"]).trails == ["d a b c"]


def test_ids_and_states_stay_text(read, write):
    log = read(write(as_csv([("user", "page"), *((name, name) for name in ODD)])))
    assert log.trails == sorted(ODD)


def test_states_are_kept_exactly(read, write):
    assert read(write(as_csv([("user", "page"), *(("u", state) for state in MARKUP)]))).lists == [MARKUP]
    assert read([MARKUP]).lists == [MARKUP]
    assert read([MARKUP], outside=MARKUP[1::2]).lists == sorted([state] for state in MARKUP[::2])
    assert read(pd.DataFrame({"user": 1, "page": MARKUP}), outside=MARKUP[1::2]).trails == sorted(MARKUP[::2])


def test_column_names_work_as_typed_in_any_case(read, write):
    log = write('Case ID,order,case:concept:name,"a ""b"", c"\n1,2,x,q\n1,1,y,p\n')
    assert read(log, user="case id", order_by="ORDER", state="Case:Concept:Name").trails == ["y x"]
    assert read(log, user="Case ID", order_by='a "b", c', state='A "B", C').trails == ["p q"]


@pytest.mark.parametrize(
    "header", ["USER_ID,Timestamp,Page", "case:concept:name,time:timestamp,concept:name", "Visitor Id,Zeit,eventName"]
)
def test_usual_names_are_found_and_printed(cli, read, write, header):
    log = write(f"{header}\nu,2024-03-01 10:01,b\nu,2024-03-01 10:00,a\n")
    assert read(log).trails == ["a b"]
    printed = cli.run("sweep", log, "--no-holdout").stderr
    assert all(name in printed for name in ["--user", "--time", "--state", *header.split(",")])


def test_equally_likely_columns_are_an_error(read, refusal, write):
    log = write("user,page,url\nu,a,/a\n")
    assert "'page', 'url'. Choose with --state" in refusal(log)
    assert read(log, state="url").trails == ["/a"]
    assert "'sent', 'received'" in refusal(write("user,page,sent,received\nu,a,2024-03-01 10:00,2024-03-01 10:00\n"))


def test_a_missing_column_lists_those_that_exist(refusal, write):
    log = write("who,what\nu,a\n")
    assert "--user. The log has 'who', 'what'" in refusal(log)
    assert "--state 'pgae' is neither" in refusal(log, user="who", state="pgae")


def test_an_option_is_one_expression_and_never_a_statement(refusal, write, tmp_path):
    stray = f"page) as v from (select 1 as page); copy (select 1) to '{tmp_path}/stray.csv'; select (1"
    assert "neither a column" in refusal(write("user,page\nu,a\n"), referrer=stray)
    assert not (tmp_path / "stray.csv").exists()


def test_incomplete_rows_are_dropped_by_reason_and_never_pooled(read, write):
    text = 'user,time,page\n,1,a\n"",2,b\n ,3,c\nu,1,\nu,,d\nu,2,e\n'
    wanted = ["e"], {"no user": 3, "no state": 1, "no time": 1}
    for log in (write(text), pd.read_csv(io.StringIO(text), skipinitialspace=True).fillna({"user": "", "page": ""})):
        assert (read(log).trails, read(log).dropped) == wanted


def test_a_trail_is_a_user_and_a_session(read, write):
    log = write("user,session,page\nu,1,a\nv,1,b\nu,2,c\nu,1,d\nv,,e\nw,,f\n")
    assert read(log).trails == ["a d", "b", "c", "e", "f"]
    assert read(log, session="none").trails == ["a c d", "b e", "f"]
    assert read(write("session,page\n1,a\n2,b\n1,c\n")).trails == ["a c", "b"]


def test_a_bot_with_a_million_events_is_counted_and_reported(tmp_path):

    rows = "select least(range, 2) as user, range % 3 as page from range(1000002)"
    duckdb.execute(f"copy ({rows}) to '{tmp_path}/log.parquet'")
    assert tc.trails(tmp_path).account.longest_trails == (1_000_000, 1, 1)


def test_an_id_as_the_state_gets_a_note(read, caplog):
    read(pd.DataFrame({"user": [1, 2] * 100, "page": range(200)}))
    assert "Nearly every state is unique" in caplog.text


def test_each_kind_of_nothing_says_which_it_is(refusal, write):
    assert "log.csv is empty" in refusal(write(""))
    assert "log.csv is empty" in refusal(write("\ufeff\r\n\r\n"))
    assert "no rows of data" in refusal(write("user,time,page\n"))
    assert "1 (filtered by --where)" in refusal(write("user,page\nu,a\n"), where="page = 'b'")
    assert "1 (short trail)" in refusal(write("user,page\nu,a\n"), min_length=2)


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ("n > 9", "b c"),
        ("n > m", "b"),
        ("n between 9 and 10", "a b"),
        ("abs(n) = 9", "a"),
        ("id = '007'", "a"),
        ("n * 2 > 19 and id != '7' -- a remark", "c"),
        ("row_number() over (order by page desc) < 3", "b c"),
    ],
)
def test_where_compares_numbers_in_text_as_numbers(read, write, where, wanted):
    assert read(write("user,page,n,m,id\nu,a,9,10,007\nu,b,10,9,7\nu,c,11,100,8\n"), where=where).trails == [wanted]


def test_unique_keeps_the_earliest_and_all_without_a_key(read, write):
    log = read(write("user,time,page,id\nu,3,a,1\nu,2,b,\nu,1,a,1\nu,4,c,\n,0,d,2\nu,5,d,2\n"), unique="id")
    assert (log.trails, log.dropped) == (["a b c d"], {"duplicate": 1, "no user": 1})


def test_weights_are_whole_numbers_of_copies(read, refusal, write):
    log = read(write("user,page,n\nu,a,2\nu,b,2\nv,c,1.0\nw,d,0\n"), weight="n")
    assert (log.trails, log.dropped) == (["a b", "a b", "c"], {"zero weight": 1})
    for weight in ("1.5", "-1", "many", "1e30", "1.000"):
        assert f"line 2: Cannot read the weight «{weight}»" in refusal(
            write(f"user,page,n\nu,a,{weight}\n"), weight="n"
        )


def test_options_that_would_be_ignored_are_refused(refusal, write):
    log = write("user,page\nu,a\n")
    for name, value in {"gap": "1m", "separator": ",", "since": "2024-01-01", "screen": "2x2", "dwell": "1"}.items():
        assert f"--{name} cannot apply" in refusal(log, **{name: value})
    assert "--gap cannot apply" in refusal(log, format="trails", gap="1m")
    assert "must be a whole number" in refusal(log, min_length="2")


def test_ids_that_probably_pool_users_get_a_warning(read, write, caplog):
    read(write("user,page\nu,a\n"))
    assert "user" not in caplog.text
    assert read(write("user,page\nNULL,a\nNULL,b\n1.23457E+15,c\n")).trails == ["a b", "c"]
    assert "nullif(COLUMN, 'NULL')" in caplog.text
    assert "spreadsheet rounded" in caplog.text


def test_integer_states_when_fitting_are_text_when_predicting():
    frame = pd.DataFrame({"user": [1, 1, 2, 2, 2], "page": [1, 2, 1, 2, None]})
    model = tc.fit(frame, method="fixed", order=1, smoothing="none")
    for history in (["1"], [1], [1.0]):
        assert model.predict(history).to_dict()["predictions"][0]["state"] == "2"
        assert model.predict(history).to_dict() == model.predict(["1"]).to_dict()


def test_a_usual_name_that_may_mean_something_else_is_not_trusted(read, refusal, write):
    daily = write("user,date,step,page\nu,2024-03-02,1,c\nu,2024-03-01,2,b\nu,2024-03-01,1,a\n")
    assert "--time date --order-by step" in refusal(daily)
    assert read(daily, order_by="step").trails == ["a b c"]
    assert "--path path" in refusal(write("user,path\nu,a > b\n"))


def test_times_are_found_by_content_among_many_columns(read, write):
    header, rest = "".join(f",c{n}" for n in range(300)), ",1709287200" * 300
    log = write(f"user,timestamp_ms,page{header}\nu,1709287201000,b{rest}\nu,1709287200000,a{rest}\n")
    assert read(log).trails == ["a b"]


@pytest.mark.parametrize("name", ["rowid", "file_row_number", "file_index", "position", "dropped"])
def test_no_column_is_taken_for_file_order(read, tmp_path, name):
    frame = pd.DataFrame({"user": 1, name: [5, 3], "page": ["a", "b"], "bin": pd.cut([1, 2], 2)})
    frame.drop(columns="bin").to_parquet(tmp_path / "log.parquet")
    frame.to_csv(tmp_path / "log.csv")
    for log in (
        tmp_path / "log.parquet",
        tmp_path / "log.csv",
        duckdb.connect().read_csv(str(tmp_path / "log.csv")),
        frame,
    ):
        assert read(log).trails == ["a b"]


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ("n = 0", "b"),
        ("n <> 0", "a c d e"),
        ("10 = n", "d"),
        ("n = -1", "e"),
        ("n = 9.99", "c"),
        ("n in (0, 10)", "b d"),
        ("n is not distinct from 0", "b"),
        ("nullif(n, 0) is null", "b"),
        ("case n when 10 then true end", "d"),
        ("trim(n) = 0 and substr(page, 1, 1) = 'b'", "b"),
        ("(page = 'a') = 1", "a"),
    ],
)
@pytest.mark.parametrize("as_frame", [False, True])
def test_text_is_not_rounded_to_the_number_it_is_equated_with(read, write, where, wanted, as_frame):
    log = write("user,page,n\nu,a,0.4\nu,b,0\nu,c,9.99\nu,d,10\nu,e,-1\n")
    assert read(pd.read_csv(log, dtype=str) if as_frame else log, where=where).trails == [wanted]


def test_whole_numbers_in_text_stay_whole(read, refusal, write):
    log = write("user,page,id,x\nu,b,100000000000000000,250\nu,a,99999999999999999,199\n")
    assert read(log, where="id % 2 = 1").trails == ["a"]
    assert read(log, where="id > 99999999999999999").trails == ["b"]
    assert read(log, order_by="id").trails == ["a b"]
    assert read(log, state="x // 100").trails == ["2 1"]
    late_fraction = write("user,x\n" + "u,1\n" * 2100 + "u,99.6\n")
    assert "line 2102: Cannot read the whole number «99.6»" in refusal(late_fraction, state="x // 100")


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("9,5", "10,25"),
        ("999", "1,000"),
        ("9:59", "10:05"),
        ("9:00 AM", "1:05 PM"),
        ("March 1, 2024", "April 1, 2024"),
        ("31 Mar 2024 10:00", "1 Apr 2024 10:00"),
        ("[31/Mar/2024:10:00:00 +0100]", "[01/Apr/2024:10:00:00 +0100]"),
    ],
)
def test_order_by_reads_what_time_reads(read, write, earlier, later):
    assert read(write(f"user;page;key\nu;b;{later}\nu;a;{earlier}\n"), order_by="key").trails == ["a b"]


def test_numbers_in_text_are_ranked_as_numbers(read, write):
    log = write("user,page,n,m\nu,a,9,10\nu,b,100,8\n")
    assert read(log, where="greatest(n, m) = 10").trails == ["a"]
    assert read(log, where="row_number() over (order by n) = 1").trails == ["a"]


def test_a_word_among_numbers_is_located(read, refusal, write):
    log = write("user,page,n\nu,a,NA\nu,b,10\nu,c,9\nu,d,\n")
    assert "line 2: Cannot read the number «NA». Write try_cast(COLUMN as double)" in refusal(log, where="n > 9")
    assert read(log, where="try_cast(n as double) > 9").trails == ["b"]
