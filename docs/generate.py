"""Writes commands.md from the command line's own help. A test fails when the page is out of date."""

from pathlib import Path

from typer.main import get_command

from trailchain.cli import build_app
from trailchain.engine.base.options import ReadOptions

INTRODUCTION = """\
# Commands

This page is written by `python docs/generate.py`.

`LOG` is files, globs or a folder. Results go to standard output, notes and progress to standard error. A mistake in
the input or the options exits with 2, and Ctrl-C with 130. `--verbose` shows the SQL that runs. A command with a result
takes `--json`, which prints one JSON document, and `--table FILE`, which writes its main table as CSV or Parquet; `-o`
is short for `--table` where the command has no other output. In CSV, text that a spreadsheet would run as a formula
gets a leading apostrophe, and lists are JSON.
"""
SHARED = {"as_json", "table_file", "verbose", "help"}
READING = set(vars(ReadOptions()))


def table(parameters: list) -> str:
    rows = []
    for parameter in parameters:
        is_option = parameter.param_type_name == "option"
        name = ", ".join(parameter.opts + parameter.secondary_opts) if is_option else ""
        value = "" if is_option and parameter.is_flag else parameter.metavar or parameter.name.upper()
        meaning = " ".join((parameter.help or "").split())
        if parameter.show_default and parameter.default not in (None, False, True):
            meaning += f" [default: {parameter.default}]"
        rows.append(
            "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{f'{name} {value}'.strip()}`", meaning)) + " |"
        )
    return "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows])


def page() -> str:
    commands = get_command(build_app()).commands
    sections = [INTRODUCTION.rstrip()]
    for name, command in commands.items():
        reads = {parameter.name for parameter in command.params} >= READING
        own = [
            parameter for parameter in command.params if parameter.name not in (SHARED | READING if reads else SHARED)
        ]
        about = " ".join(command.help.split()) + (" Takes the [reading options](#reading-options)." if reads else "")
        sections += [f"## {name}", about, table(own)]
    reading = [parameter for parameter in commands["sweep"].params if parameter.name in READING]
    sections += [
        "## Reading options",
        "[Inputs](inputs.md) explains them. In Python they are keywords.",
        table(reading),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page())
