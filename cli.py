"""The `trailchain` command."""

import typer

from trailchain.engine.commands import models, order, warehouse
from trailchain.engine.commands.frame import Command, framed

COMMANDS: list[Command] = [
    order.sweep,
    models.fit,
    warehouse.count,
    warehouse.merge,
]

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def trailchain() -> None:
    """How much of a user's history decides the next click, and the best small model of it."""


for command in COMMANDS:
    app.command(command.__name__)(framed(command))


def main() -> None:
    app(prog_name="trailchain")


if __name__ == "__main__":
    main()
