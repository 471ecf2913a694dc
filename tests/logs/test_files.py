"""One small log, saved in the ways that people and programs save it."""

import gzip
import os
import sys

import duckdb
import pytest

from trailchain.engine.logs import text_files

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CLEAN = "user,time,page\n017,2,café\n17,1,home\n017,1,home\n17,2,yes\n"
HEADER, _, BODY = CLEAN.partition("\n")
TRAILS = ["home café", "home yes"]
FORMS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "single spaces": CLEAN.replace(",", " "),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line breaks": CLEAN.replace("\n", "\r\n", 2),
    "no last line break": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n   \n,\n"),
    "title": "Visits, March\n\n" + CLEAN,
    "padded title": "Visits,,\nMade by,the shop,today\n,,\n" + CLEAN,
    "quoted title": '"Visits\nin March"\n5" screens\n' + CLEAN,
    "spreadsheet hint": "sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": HEADER + ",\n" + BODY,
    "trailing separators in the rows": HEADER + "\n" + BODY.replace("\n", ",,\n"),
    "capitals": HEADER.upper() + "\n" + BODY,
    "index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(read, write, form):
    log = read(write(FORMS[form]))
    assert (log.trails, log.account.rows) == (TRAILS, 4)


def test_a_title_above_unusual_names(read, write):
    assert read(write("Visits\nwho,what\nu,page\nu,user\n"), user="who", state="what").trails == ["page user"]


def test_joined_files_repeat_their_header(read, write):
    log = read(write(CLEAN + HEADER + "\n9,1,x\n"))
    assert (log.trails, log.dropped) == ([*TRAILS, "x"], {"repeated header": 1})


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("GZ", gzip.compress), ("zst", zstd.compress)])
def test_compressed_files_are_read_whole_or_not_at_all(read, refusal, write, suffix, compress):
    assert read(write(compress(CLEAN.encode()), f"log.csv.{suffix}")).trails == TRAILS
    whole = compress((CLEAN + "".join(f"{n * 7919 % 10007},{n},a\n" for n in range(60_000))).encode())
    assert f"cut.csv.{suffix}" in refusal(write(whole[: len(whole) * 3 // 4], f"cut.csv.{suffix}"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(read, refusal, write, encoding):
    log = write(CLEAN.encode(encoding))
    assert "not UTF-8 text. Name its encoding with --encoding" in refusal(log)
    assert read(log, encoding=encoding).trails == TRAILS


def test_a_late_byte_of_another_encoding_is_not_skipped(refusal, write):
    log = write(b"user,page\n" + b"u,a\n" * 50_000 + b"u,caf\xe9\n")
    for options in ({}, {"skip_bad_rows": True}, {"format": "trails"}):
        assert "--encoding" in refusal(log, **options)
    assert "Unknown --encoding" in refusal(log, encoding="rot13")


def test_files_may_order_spell_and_separate_their_columns_differently(read, write, tmp_path):
    write(CLEAN, "a.csv")
    write("Title\nPAGE;extra;user;time\nlast;x;17;3\n", "b.csv")
    write("", "c.csv")
    write("", "_SUCCESS")
    assert read(tmp_path).trails == ["home café", "home yes last"]


def test_a_column_that_is_missing_from_a_file_or_stands_twice_is_refused(refusal, write):
    assert "'time' is missing from" in refusal([write(CLEAN), write("user,page\nu,a\n", "b.csv")])
    assert "'page' stands twice" in refusal(write("user,page,Page\nu,a,b\n"))


@pytest.mark.parametrize(("bad", "fault"), [("u,5,a,b,c", "more fields"), ("Total: 1000 rows", "fewer fields")])
def test_a_malformed_row_stops_the_run_or_is_counted(read, refusal, write, bad, fault):
    log = write("Title\n" + HEADER + "\n" + "u,1,a\n" * 1000 + bad + "\n")
    assert f"log.csv, line 1003 has {fault}" in refusal(log)
    skipped = read(log, skip_bad_rows=True)
    assert (skipped.account.rows, skipped.dropped) == (1001, {"malformed row": 1})


def test_an_open_quote_is_never_skipped_since_it_swallows_rows(refusal, write):
    assert "line 6 has a quote that is not closed" in refusal(write(CLEAN + 'u,1,"a\n' + BODY), skip_bad_rows=True)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_names_of_files_and_folders(read, tmp_path, suffix):
    for folder, name, state in [
        ("state=CA/day=1", "log[1]", "a"),
        ("state=CA/day=1", "log1", "b"),
        ("state=NY/day=2", "it's", "c"),
    ]:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        duckdb.execute(f"copy (select 'u' as user, '{state}' as state) to $${tmp_path}/{folder}/{name}.{suffix}$$")
    assert read(tmp_path / f"state=CA/day=1/log[1].{suffix}").trails == ["a"]
    assert read(tmp_path).trails == read(f"{tmp_path}/**/*.{suffix}").trails == ["b a c"]
    assert read(tmp_path, session="day").trails == ["b a", "c"]
    assert read(tmp_path, user="filename").trails == ["a", "b", "c"]


def test_json_values_stay_text(read, write):
    lines = '{"user":"007","page":"01-02-03"}\n\n{"user":7,"page":1}\n{"page":"1","user":"7","x":{"a":1,"A":2}}\n'
    lines += '{"user":12345678901234567890123,"page":true}\n{"user":12345678901234567890124,"page":null}\n'
    for text in (lines, "\ufeff" + lines.replace("\n", "\r\n"), "[\n" + ",\n".join(lines.split()) + "\n]"):
        log = read(write(text, "log.json"))
        assert (log.trails, log.dropped) == (["01-02-03", "1 1", "true"], {"no state": 1})


def test_a_bad_json_line_stops_the_run_or_is_counted(read, refusal, write):
    log = write('{"user":1,"page":"a"}\n{"user":\n[1]\n{"user":1,"page":"b"}\n', "log.jsonl")
    assert "line 2 is not a JSON object" in refusal(log)
    skipped = read(log, skip_bad_rows=True)
    assert (skipped.trails, skipped.dropped) == (["a b"], {"malformed row": 2})


def test_what_is_not_a_log_is_named(refusal, write, tmp_path):
    assert "save it as CSV" in refusal(write(b"PK\x03\x04", "log.xlsx"))
    assert "No file matches" in refusal(tmp_path / "absent.csv")
    assert "one kind" in refusal([write(CLEAN), write(b"PAR1\x15", "part-0")])
    os.mkfifo(tmp_path / "pipe")
    assert "is a pipe" in refusal(tmp_path / "pipe")


@pytest.mark.parametrize("lines_before", [1, 30_000])
@pytest.mark.parametrize(
    ("name", "first", "line"),
    [
        ("log.csv", "user,page\n", "u,a\n"),
        ("log.seq", "a b\n", "a b\n"),
        ("log.jsonl", "\n", '{"user":1,"page":"a"}\n'),
    ],
)
def test_an_overlong_line_is_refused(refusal, write, monkeypatch, name, first, line, lines_before):
    limit = 200_000
    monkeypatch.setattr(text_files, "LONGEST_LINE", limit)
    log = write(first + line * lines_before + line.replace("a", "a" * 3 * limit) + line, name)
    assert f"line {lines_before + 2} is longer than the limit" in refusal(log)
