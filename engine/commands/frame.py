"""What all commands share: the reading options, the output options, and how errors end a run."""

import inspect
import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import check_output
from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import printable
from trailchain.engine.commands.stderr import reporting
from trailchain.engine.logs.locations import find_files
from trailchain.engine.logs.options import ReadOptions, flag

Logs = Annotated[list[str], typer.Argument(metavar="LOG...", help="Files, globs or a folder.", show_default=False)]
MaxOrder = Annotated[int | None, typer.Option(metavar="K", help="The longest history to count.  [default: 5]")]
Command = Callable[..., Result | str | None]

USER_ERROR = 2
INTERRUPTED = 130
WIDEST_PARAGRAPH = 100


def framed(command: Command) -> Callable[..., None]:
    """Adds the shared options to a command.

    A command that takes `**reading` gets the reading options. One that is annotated to return a Result gets --json
    and --table; -o is short for --table unless the command has an `output` of its own.
    """
    signature = inspect.signature(command)
    own = [item for item in signature.parameters.values() if item.kind != item.VAR_KEYWORD]
    added = list(_output_options("output" in signature.parameters, signature.return_annotation))
    if "reading" in signature.parameters:
        added += _reading_options()

    def run(*, verbose: bool, as_json: bool = False, table_file: Path | None = None, **values: Any) -> None:
        try:
            with reporting(verbose):
                _check_outputs(values, table_file)
                result = command(**values)
                if isinstance(result, Result) and table_file:
                    _write_table(result, table_file)
        except (TrailchainError, OSError) as error:
            print("Error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
            raise typer.Exit(USER_ERROR) from None
        except KeyboardInterrupt:
            raise typer.Exit(INTERRUPTED) from None
        if result is not None:
            print(_shown(result, as_json), flush=True)

    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {item.name: item.annotation for item in [*own, *added]}
    run.__doc__ = command.__doc__
    return run


def _option(name: str, kind: Any, default: Any, *flags: str, **settings: Any) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(*flags, show_default=False, **settings)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _output_options(has_output: bool, returns: Any) -> Iterator[inspect.Parameter]:
    if returns not in (None, str):
        yield _option("as_json", bool, False, "--json", help="Print one JSON document.")
        flags = ["--table"] if has_output else ["--table", "--output", "-o"]
        yield _option(
            "table_file", Path | None, None, *flags, metavar="FILE", help="Write the table: .csv or .parquet."
        )
    yield _option("verbose", bool, False, "--verbose", help="Show the SQL that runs.")


def _reading_options() -> Iterator[inspect.Parameter]:
    for item in fields(ReadOptions):
        kind, default = (list[str] | None, None) if item.default == () else (item.type, item.default)
        settings = {name: item.metadata[name] for name in ("metavar", "help")}
        yield _option(item.name, kind, default, flag(item.name), **settings)


def _check_outputs(values: Mapping[str, Any], table_file: Path | None) -> None:
    """Refuses, before any work, an output that is one of the files that the other arguments name."""
    outputs = [Path(output) for output in (values.get("output"), table_file) if output]
    if len(outputs) != len({output.resolve() for output in outputs}):
        raise TrailchainError("--output and --table name the same file. Give them different names.")
    inputs: list[Path] = []
    if any(output.exists() for output in outputs):
        for name, value in values.items():
            for item in value if isinstance(value, list) else [value]:
                if name != "output" and item and isinstance(item, str | Path):
                    with suppress(TrailchainError, OSError):
                        inputs += find_files(item)
    for output in outputs:
        check_output(output, inputs)
    if table_file:
        from trailchain.engine.backends.table_files import check_table_name

        check_table_name(table_file)


def _write_table(result: Result, file: Path) -> None:
    from trailchain.engine.backends.table_files import write_table

    if tables := result.tables():
        write_table(tables[0], file)
    else:
        figures = {name: [value] for name, value in result.to_dict().items() if not isinstance(value, dict | list)}
        write_table(Table("", figures), file)


def _shown(result: Result | str, as_json: bool) -> str:
    if isinstance(result, str):
        return result
    if as_json:
        return json.dumps(result.to_dict(), allow_nan=False, indent=2)
    width = min(shutil.get_terminal_size((WIDEST_PARAGRAPH, 0)).columns, WIDEST_PARAGRAPH)
    return "\n\n".join(
        str(part) if isinstance(part, Table) else textwrap.fill(printable(part), width, break_on_hyphens=False)
        for part in result.parts()
    )
