"""Logs that come a trail at a time."""

import json

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("separator", [" ", "  ", "\t", ",", ", ", ";", ">", " > ", " -> ", "|"])
def test_the_separator_is_found(read, write, separator):
    text = "\ufeff% about\r\n# this, and; that\r\na b c \r\n\r\nb\r\n a b c\r\n".replace("a b c", separator.join("abc"))
    log = read(write(text), format="trails")
    assert (log.trails, log.account.rows) == (["a b c", "a b c", "b"], 3)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("front page\nfront page\nfront page\nfront page > a, b\n", [["front page"]] * 3 + [["front page", "a, b"]]),
        ("a b\n" * 30 + "x,y b\n", [["a", "b"]] * 30 + [["x,y", "b"]]),
        ('a,b,,\n,,,\n"c,d",e f,"""g""",\n', [["a", "b"], ["c,d", "e f", '"g"']]),
        ("a\n" * 40_000 + "a,b\n", [["a"]] * 40_000 + [["a", "b"]]),
        ("%C3%81land,a\n%c3%81land,a\n#/cart,a\n", [["#/cart", "a"], ["%C3%81land", "a"], ["%c3%81land", "a"]]),
        ("a b\r\nc\x01d\ne f\r", [["a", "b"], ["c\x01d"], ["e", "f"]]),
    ],
    ids=["spaces in states", "a stray comma", "from a spreadsheet", "sorted by length", "not comments", "mixed breaks"],
)
def test_awkward_lines(read, write, text, wanted):
    assert read(write(text), format="trails").lists == wanted


def test_a_comment_that_could_be_a_state_is_counted(read, write):
    assert read(write("#top a\n%Data\n# note\na b\n"), format="trails").dropped == {"comment": 2}


def test_a_doubtful_separator_is_an_error(read, refusal, write):
    log = write("a,b;c\nd;e,f\n")
    assert "--separator" in refusal(log, format="trails")
    assert read(log, format="trails", separator=";").lists == [["a,b", "c"], ["d", "e,f"]]


def test_a_legend_names_the_states(read, write):
    log = write(
        "% Different categories found in input file:\n\nhome news away\n\n% Sequences:\n\n1 2 \n2 3 1 \n", "a.seq"
    )
    assert read(log).trails == ["home news", "news away home"]
    assert read(log, outside="away").trails == ["home", "home news", "news"]


def test_trailing_counts_on_request(read, refusal, write):
    log = write("a,b,2\nc,1.0\nd,0\na,b,2\n", "paths.ngram")
    assert read(log, trailing_count=True).trails == ["a b"] * 4 + ["c"]
    assert "give --trailing-count" in refusal(log)
    assert "a b 2" in read(log, separator=",").trails
    assert "line 2: Cannot read the weight «c»" in refusal(write("a,1\nb,c\n", "paths.ngram"), trailing_count=True)


def test_spmf(read, write):
    log = write("@CONVERTED_FROM_TEXT\n@ITEM=2=front page\n@ITEM=-1=|\n1 -1 2 -1 -2\n2 -1  10 -1\n<0> 3 -1 -2 \n-2\n")
    spmf = read(log, format="spmf")
    assert (spmf.lists, spmf.dropped) == ([["1", "front page"], ["3"], ["front page", "10"]], {"no state": 1})


def test_spmf_sets_have_no_order(read, refusal, write):
    log = write("1 -1 -2\n1 2 -1 3 -1 -2\n", "log.spmf")
    assert "line 2" in refusal(log)
    assert "several items has no order" in refusal(log)
    assert read(log, skip_bad_rows=True).dropped == {"unreadable item set": 1}
    assert "SPMF line" in refusal(write("1 -1 -2 3 -1 -2\n", "log.spmf"))


def test_a_table_of_paths(read, write):
    log = write('journey,n,kind,day\n"a > b, c",2,x,2024-03-01\nd,1,y,2024-03-02\n,5,x,2024-03-01\n')
    paths = read(log, path="journey", weight="n", tag="kind")
    assert (paths.lists, paths.dropped) == ([["a", "b, c"], ["a", "b, c"], ["d"]], {"no state": 1})
    assert paths.column("tag") == {"a b, c": "x", "d": "y"}
    assert read(log, path="journey", where="n < 2").trails == ["d"]
    assert read(log, path="journey", time="day", since="2024-03-02").trails == ["d"]
    assert read(write("journey\na,b\nc,d,e\n"), path="journey").lists == [["a", "b"], ["c", "d", "e"]]


def test_lists_in_a_column(read, refusal, write):
    frame = pd.DataFrame({"user": ["u", "u", None], "pages": [[1, None, 2], [], [3]]})
    log = read(frame, path="pages")
    assert (log.trails, log.dropped) == (["1 2", "3"], {"no state": 1})
    assert "use --path" in refusal(frame, state="pages")
    saved = write("id,pages\n1,\"['a', 'b c']\"\n")
    assert '--path "pages::varchar[]"' in refusal(saved, path="pages")
    assert read(saved, path="pages::varchar[]").lists == [["a", "b c"]]


ATTRIBUTION = "path,total_conversions,total_conversion_value,total_null\n"
ATTRIBUTION += "paid search > mail,2,50,1\nmail,0,0,2\nad,1,7,0\nx,0,0,0\n"


def test_a_row_of_an_attribution_table_is_two_trails(read, write):
    log = read(write(ATTRIBUTION))
    weights = {"paid search mail (conversion)": 2, "paid search mail": 1, "mail": 2, "ad (conversion)": 1}
    assert (log.column("weight"), log.account.rows, log.dropped) == (weights, 4, {"zero weight": 1})
    assert log.column("each_event_value")["paid search mail (conversion)"] == [None, None, 25]
    assert read(write("path,total_conversions\npaid search,1\n")).lists == [["paid search", "(conversion)"]]


def test_the_conversion_state_is_neither_grouped_nor_counted_as_length(read, write):
    log = read(write(ATTRIBUTION), top_states=1, min_length=2)
    assert set(log.trails) == {"(other) mail (conversion)", "(other) mail"}


def test_nested_sessions(read, write):
    sessions = [[(2, 1659304800025), (1, 1659304800000), (3, 1659404800000)], [], [(1, 1659304800000)]]
    rows = [{"events": [{"aid": aid, "ts": ts} for aid, ts in events]} for events in sessions]
    log = write("\n".join(map(json.dumps, rows)), "log.jsonl")
    assert read(log, path="[e.aid for e in events]").trails == ["1", "2 1 3"]
    events = read(log, path="events", state="aid", gap="30m")
    assert (events.trails, events.dropped) == (["1", "1 2", "3"], {"no state": 1})


def test_python_lists(read):
    log = read([[1, 2.0, "1", np.int64(2), 1.5], (None, "a", float("nan"), pd.NA), []])
    assert (log.trails, log.dropped) == (["1 2 1 2 1.5", "a"], {"no state": 1})
    for same in (pd.Series([[1, 2], [3, 4]]), np.array([[1, 2], [3, 4]]), (range(n, n + 2) for n in (1, 3))):
        assert read(same).trails == ["1 2", "3 4"]


@pytest.mark.parametrize("trail", ["home", b"home", {"page": "home"}, {"a", "b"}, 5])
def test_a_trail_must_be_a_list(refusal, trail):
    assert "must be a list of states" in refusal([["a"], trail])


def test_an_attribution_table_from_a_spreadsheet(read, write):
    log = read(write("Path;Total Conversions;Total Null\npaid\xa0search\xa0>\xa0mail;1;0\nad;0;1\nTotal;1;1\n"))
    assert (log.lists, log.dropped) == ([["ad"], ["paid search", "mail", "(conversion)"]], {"total row": 1})
    assert read(write("a\xa0b c\n"), format="trails").lists == [["a", "b", "c"]]


TRAILS = ["home list item", "home item", "list item cart pay", "home"]


@pytest.mark.parametrize(
    ("first", "separator"),
    [
        ("v0{},", ","),
        ("{} ", " "),
        ("{}\t", " "),
        ("Case {};", ";"),
        ("u{}: ", " > "),
        ("7f{}a -> ", " -> "),
        ('"a,{}",', ","),
    ],
)
def test_an_id_in_front_is_no_state(read, refusal, write, first, separator):
    log = write("".join(first.format(n) + trail.replace(" ", separator) + "\n" for n, trail in enumerate(TRAILS)))
    assert "give --leading-id" in refusal(log, format="trails")
    assert read(log, format="trails", leading_id=True).trails == sorted(TRAILS)


def test_ids_that_repeat_or_stand_before_numbers(read, refusal, write):
    repeating = write("".join(f"user{n % 12},home,list\n" for n in range(100)))
    assert "--leading-id" in refusal(repeating, format="trails")
    numbers = write("".join(f"{1000 + n} {n % 5} {n % 3} 2.0\n" for n in range(50)), "paths.ngram")
    assert "--leading-id" in refusal(numbers)
    assert "--trailing-count" in refusal(numbers, leading_id=True)
    assert read(numbers, leading_id=True, trailing_count=True).account.events == 200


@pytest.mark.parametrize(
    "text",
    [
        "ad,home,cart\nmail,home\nsearch,cart,home\n",
        "1 2 3\n4 2\n5 1 3\n",
        "p1,p2,p3\np4,p5\n",
        "a,404\nb,404,c\n",
        "user,page\npage\n",
    ],
)
def test_plain_trails_raise_no_doubt(read, write, text):
    assert read(write(text), format="trails").trails == sorted(text.replace(",", " ").splitlines())


def test_trails_spread_over_columns(read, refusal, write):
    rows, wanted = ["home,list,item", "home,item,", "list,item,cart"], ["home item", "home list item", "list item cart"]
    plain = read(write("t1,t2,t3\n" + "\n".join(rows)), format="trails")
    assert (plain.trails, plain.dropped) == (wanted, {"header": 1})
    for header in (
        "id,step_1,step_2,step_3",
        ",0th,1th,2th",
        "Respondent,Page 1,Page 2,Page 3",
        "id,first,second,third",
    ):
        log = write(header + "".join(f"\n{n},{row}" for n, row in enumerate(rows)))
        assert "Give --leading-id" in refusal(log, format="trails")
        assert read(log, format="trails", leading_id=True).trails == wanted
    log = write("id,step_1,step_2,step_3,country" + "".join(f"\n{n},{row},fr" for n, row in enumerate(rows)))
    for table, options in ((log, {}), (log, {"format": "trails"}), (pd.read_csv(log), {})):
        assert "--path '[step_1, step_2, step_3]'" in refusal(table, **options)
        assert read(table, path="[step_1, step_2, step_3]", **options).trails == wanted
    assert "without --format" in refusal(write("user,time,page\nu,1,a\n"), format="trails")


def test_many_steps_in_columns(read, refusal, write):
    steps = ["abc"[n % 3] for n in range(300)]
    log = write(f"id,{','.join(f'step_{n}' for n in range(300))}\n1,{','.join(steps)}\n")
    assert read(log, path=refusal(log).split('"')[-2]).lists == [steps]


def test_a_lone_list_needs_no_option(read, refusal, write):
    sessions = [{"visitor": "v", "clicks": [{"page": "b", "ts": 2}, {"page": "a", "ts": 1}]}]
    for log in (write(json.dumps(sessions[0]), "log.jsonl"), pd.DataFrame(sessions)):
        assert read(log).trails == read(log, state="page").trails == ["a b"]
        assert read(log).read.plan.options.path == "clicks"
    assert read(pd.DataFrame({"id": [1], "seen": [["a", "b"]]})).trails == ["a b"]
    tagged = pd.DataFrame({"user": 1, "time": [1, 2], "res": ["a", "b"], "tags": [["x"], ["y"]]})
    assert "Name the state column" in refusal(tagged)
    assert read(tagged, state="res").trails == read(tagged.rename(columns={"res": "page"})).trails == ["a b"]


@pytest.mark.parametrize(
    "header", ["path,total_conversions,revenue,null_conversions", "Path,Conversions,Conversion Value,Non-Conversions"]
)
def test_an_attribution_table_under_other_usual_names(read, write, header):
    log = read(write(f"{header}\nmail > ads,2,50,6\n"))
    assert log.column("weight") == {"mail ads (conversion)": 2, "mail ads": 6}
    assert log.column("each_event_value")["mail ads (conversion)"][-1] == 25


def test_an_attribution_table_under_its_own_names(cli, read, refusal, write):
    log = write("journey,orders,visits\nmail > ads,2,8\n")
    assert "--conversions, --non-conversions" in cli.run("attribute", log, "--path", "journey").stderr
    assert "'visits'. Name it with --non-conversions" in refusal(log, path="journey", conversions="orders")
    table = read(log, path="journey", conversions="orders", non_conversions="visits - orders")
    assert table.column("weight") == {"mail ads (conversion)": 2, "mail ads": 6}
    assert "--non-conversions" in refusal(write("path,total_conversions,lost\na,1,4\n"))
    assert "--conversions cannot apply" in refusal(write("user,page\nu,a\n"), conversions="1")


@pytest.mark.parametrize("mark", ["\t", ",", " ", "; "])
@pytest.mark.parametrize("arrow", [">", " > ", " -> "])
def test_a_count_may_stand_apart_by_another_mark(read, refusal, write, mark, arrow):
    log = write(f"a{arrow}b2{mark}2\nb2{mark}1\na{arrow}a{arrow}c{mark}1\n", "log.txt")
    assert "--trailing-count" in refusal(log, format="trails")
    assert read(log, format="trails", trailing_count=True).trails == ["a a c", "a b2", "a b2", "b2"]


def test_advice_on_counts_and_padding_reads_the_file_rightly(read, refusal, write):
    assert "--path path" in refusal(write("path,count\na>b,2\nb>a,1\n"), format="trails")
    assert "If it is a count" in refusal(write("  2 a b\n  2 b a\n  7 a\n"), format="trails")
    path = "list_filter([T1, T2, T3], lambda step: step != 'NA')"
    assert path in refusal(log := write("id,T1,T2,T3\n1,a,b,NA\n2,b,a,a\n"))
    assert read(log, path=path).trails == ["a b", "b a a"]
