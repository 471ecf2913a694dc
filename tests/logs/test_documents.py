"""Workbooks and XES files."""

import gzip
from datetime import datetime

import pytest
import xlsxwriter

ROWS = [
    ["user", "time", "page"],
    [1234567890123, datetime(2024, 3, 1, 0, 0, 0, 500_000), 'a, "b"\nc'],
    [1234567890123, datetime(2024, 3, 1), 7],
    ["007", datetime(2024, 3, 1, 9), 1.5],
    [7, datetime(2024, 3, 1, 9), None],
]
LISTS = [["1.5"], ["7", 'a, "b"\nc']]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
            if name == "hidden":
                sheet.hide()
    return path


def test_a_workbook(read, tmp_path):
    log = read(workbook(tmp_path / "log.xlsx", blank=[], visits=[["Visits"], [], *ROWS], hidden=ROWS))
    assert (log.lists, log.dropped) == (LISTS, {"no state": 1})
    assert sorted(log.column("user_id").values()) == ["007", "1234567890123"]
    assert read(workbook(tmp_path / "log.xlsx", visits=ROWS[1:]), columns=ROWS[0]).lists == LISTS


def test_a_merged_cell_holds_for_each_of_its_rows(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:C2", "Visits")
        sheet.merge_range("B4:B5", "u")
        sheet.write_column("C3", ["page", "a", "b", "c"])
        sheet.write("B3", "user")
        sheet.write("B6", "v")
    assert read(tmp_path / "log.xlsx").lists == [["a", "b"], ["c"]]


def test_a_workbook_with_several_sheets_asks_which(read, refusal, tmp_path):
    file = workbook(tmp_path / "log.xlsx", notes=[["Made in March"]], visits=ROWS)
    assert "--sheet" in refusal(file) and "'notes', 'visits'" in refusal(file, sheet="other")
    assert read(file, sheet="Visits").lists == LISTS


def test_faults_in_a_workbook_name_it(refusal, write, tmp_path):
    assert "Cannot read the workbook" in refusal(write(b"PK\x03\x04", "cut.xlsx"))
    file = workbook(tmp_path / "log.xlsx", visits=[*ROWS, ["u", "soon", "a"]])
    assert "log.xlsx, line" in refusal(file)
    assert "--encoding cannot apply" in refusal(file, encoding="cp1252")


def event(name, minute=None, more=""):
    time = "" if minute is None else f'<date key="time:timestamp" value="2024-05-01T09:0{minute}:00.000+02:00"/>'
    return f'<event>{more}<string key="concept:name" value="{name}"/>{time}</event>'


def xes(*traces):
    head = '<?xml version="1.0" encoding="ISO-8859-1"?><log xmlns="http://www.xes-standard.org/">'
    head += '<global scope="event"><string key="concept:name" value="unknown"/></global>'
    return (head + "".join(f"<trace>{trace}</trace>" for trace in traces) + "</log>").encode("latin-1")


CASE = '<string key="concept:name" value="c1"/><int key="Amount" value="5"/>'


@pytest.mark.parametrize(("name", "pack"), [("log.xes", bytes), ("log.XES.gz", gzip.compress)])
def test_xes(read, write, name, pack):
    more = '<string key="Activity" value="x"><string key="concept:name" value="inner"/></string>'
    first = CASE + event("R&amp;D", 2, more) + event("café", 1, '<string key="activity" value="y"/>')
    file = write(pack(xes(first, CASE + event("same name", 3), event("no name", 4), "")), name)
    log = read(file)
    assert (log.trails, log.account.first_time) == (["café R&D", "no name", "same name"], "2024-05-01T07:01:00Z")
    assert read(file, state="activity", where='"case:Amount" > 4').trails == ["y x"]


def test_xes_without_times_and_with_stages(read, refusal, write, caplog):
    stages = [f'<string key="lifecycle:transition" value="{stage}"/>' for stage in ("start", "COMPLETE")]
    file = write(xes(CASE + "".join(event(name, more=stage) for name in "ba" for stage in stages)), "log.xes")
    assert read(file).trails == ["b b a a"]
    assert read(file, where=caplog.messages[0].split("'")[1]).trails == ["b a"]
    assert "not whole XES" in refusal(write(file.read_bytes()[:-20], "cut.xes"))


def test_no_attribute_cuts_or_reorders_a_trace(read, write):
    more = '<string key="session" value="s{0}"/><int key="time" value="{0}"/>'.format
    assert read(write(xes(CASE + event("a", more=more(9)) + event("b", more=more(1))), "log.xes")).trails == ["a b"]
