"""The names of states, as charts and pages show them."""

import html

from trailchain.engine.base.text import printable

LONGEST_LABEL = 42


def clipped(name: str, most: int = LONGEST_LABEL) -> str:
    """A name cut to length. It loses its middle, as addresses tend to differ at the end."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 3]}…{name[most // 3 + 1 - most :]}"


def literal(text: str, most: int = LONGEST_LABEL) -> str:
    """Text that Plotly shows as it is. It would otherwise act on tags, entities, %{fields} and $maths$."""
    return html.escape(clipped(text, most), quote=False).replace("%", "&#37;").replace("$", "&#36;")
