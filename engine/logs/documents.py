"""Workbooks and XES files, written out as text that the other readers take."""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import warn
from trailchain.engine.base.text import listing
from trailchain.engine.logs.text_files import suffix_of, unpacked

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def write_sheet(name: str | None, file: Path, out: IO[str]) -> None:
    """Writes as CSV the sheet of this name, or else the only visible one that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with unpacked(file) as data:
            book = CalamineWorkbook.from_filelike(data)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = [own for own in book.sheet_names if own.lower() == name.lower()] if name else visible
        merges = suffix_of(file) != ".ods"  # which the library cannot read there
        sheets = [sheet for own in names if (sheet := book.get_sheet_by_name(own, load_merged_cells=merges)).height]
    except CalamineError as error:
        raise TrailchainError(f"Cannot read the workbook {file} ({error}). Save it again, or as CSV.") from error
    if len(sheets) != 1:
        raise TrailchainError(f"Name a sheet that holds the log with --sheet. {file} has {listing(book.sheet_names)}.")
    rows = sheets[0].to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheets[0].merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():  # a wider one is a title
            row[left] = rows[top][left]
    first = (sheets[0].start or (0, 0))[1]
    csv.writer(out, lineterminator="\n").writerows(map(_cell, row[first:]) for row in rows)


def _cell(value: Any) -> Any:
    """A workbook stores every number as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def write_xes(cases: Counter[str], file: Path, out: IO[str]) -> None:
    """Writes a JSON line for each event, with its trace's attributes as case:NAME. `cases` counts the names met."""
    spellings: dict[str, str] = {}  # columns must differ by more than letter case
    stages = set()
    for trace in _traces(file):
        case = {f"case:{key}": value for key, value in _attributes(trace).items()}
        cases[name := case.get("case:concept:name") or "trace"] += 1
        case["case:concept:name"] = name if cases[name] == 1 else f"{name} #{cases[name]}"
        for event in trace.iterfind("{*}event"):
            record = {spellings.setdefault(key.lower(), key): text for key, text in (_attributes(event) | case).items()}
            stages.add(record.get("lifecycle:transition", "").lower())
            out.write(json.dumps(record) + "\n")
    if {"start", "complete"} <= stages:
        condition = '"lifecycle:transition" ilike $$complete$$'
        warn(f"Activities have an event for each stage. To count each once, give --where '{condition}'.")


def _traces(file: Path) -> Iterator[ElementTree.Element]:
    with unpacked(file) as data:
        try:
            for _, element in ElementTree.iterparse(data):
                if element.tag.rpartition("}")[2] == "trace":
                    yield element
                    element.clear()
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise TrailchainError(f"{file} is not whole XES ({error}). Copy or export it again.") from None


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {item.attrib["key"]: item.attrib["value"] for item in element if {"key", "value"} <= item.attrib.keys()}
