"""Paths that share one end, drawn as a tree that branches out from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trailchain.engine.base.layout import shortened
from trailchain.engine.base.text import END, START
from trailchain.engine.charts.bars import CHARACTER, Labels, Path, named
from trailchain.engine.charts.names import isolated, literal
from trailchain.engine.charts.specs import BLUE, GREY, Spec, layout

MOST_COLUMNS = 4
# In pixels: the narrowest that it is drawn, all the branches together, and the room above each for its name.
WIDTH, THICKNESS, ABOVE = 680, 200, 38
NODE, LAST = 0.04, 0.85  # in columns: the width of a node, and the room for the names of the last
RIBBON = "rgba(86, 180, 233, 0.35)"
EASE = [(step / 12, (step / 12) ** 2 * (3 - step / 6)) for step in range(13)]


@dataclass
class _Node:
    """`path` runs from the shared end to this node, and `top` and `size` are in pixels."""

    path: tuple[str, ...]
    size: float = 0
    top: float = 0
    figure: str = ""
    children: dict[str, "_Node"] = field(default_factory=dict)

    def place(self, top: float) -> float:
        """Lays the subtree out downwards from `top`, and gives its bottom."""
        bottom = top
        for child in sorted(self.children.values(), key=lambda child: -child.size):
            bottom = child.place(bottom)
        bottom = max(bottom, top + ABOVE + self.size)
        self.top = (top + ABOVE + bottom - self.size) / 2
        return bottom

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def branches(paths: Sequence[Path], n: Sequence[int], figures: Sequence[str], labels: Labels, *, forward: bool) -> Spec:
    """The tree of paths that were taken `n` times: from their first states if `forward`, or else from their last.

    A node's name stands above it, in a band that no other node of its column enters. A path's figure is at its tip.
    """
    root = _Node(())
    for path, own, figure in zip(paths, n, figures, strict=True):
        node = root
        for name in named(path)[:: 1 if forward else -1]:
            node = node.children.setdefault(name, _Node((*node.path, name)))
            node.size += THICKNESS * own / sum(n)
        node.figure = figure
    height, nodes = root.place(0), list(root.walk())[1:]
    columns = max(len(node.path) for node in nodes)
    room = int(LAST * WIDTH / (columns - 1 + LAST) / CHARACTER)
    short = shortened({labels.names.short(node.path[-1]) for node in nodes}, room)
    hovers = [labels.path(node.path[:: 1 if forward else -1]).whole + f"<br>{literal(node.figure)}" for node in nodes]
    marks = {
        "type": "bar",
        "x": [len(node.path) - 1 + NODE / 2 for node in nodes],
        "base": [node.top for node in nodes],
        "y": [max(node.size, 1) for node in nodes],
        "width": NODE,
        "marker": {"color": [GREY if node.path[-1] in (START, END) else BLUE for node in nodes]},
        "hovertext": hovers,
        "hoverinfo": "text",
    }
    text = {"xanchor": "left" if forward else "right", "showarrow": False, "borderpad": 1, "font": {"size": 12}}
    names = [
        text
        | {"x": len(node.path) - 1, "y": node.top, "yanchor": "bottom", "hovertext": hover}
        | {"yshift": max(0, 5 - node.size / 2) * bool(node.figure)}  # a thin tip's figure needs the room above it
        | {"text": literal(isolated(short[labels.names.short(node.path[-1])]))}
        for node, hover in zip(nodes, hovers, strict=True)
    ]
    tips = [
        text | {"x": len(node.path) - 1 + NODE, "y": node.top + node.size / 2 + 3, "text": f" {literal(node.figure)} "}
        for node in nodes
        if node.figure
    ]
    hidden = {"visible": False, "fixedrange": True}
    settings = layout(
        round(height) + 30,
        xaxis=hidden | {"range": [0, columns - 1 + LAST][:: 1 if forward else -1]},
        yaxis=hidden | {"range": [height + 12, 0]},
        annotations=names + tips,
        barmode="overlay",
        showlegend=False,
    )
    return {"data": [marks, *(ribbon for node in nodes for ribbon in _ribbons(node))], "layout": settings}


def _ribbons(node: _Node) -> Iterator[Spec]:
    top, start = node.top, len(node.path) - 1 + NODE
    for child in sorted(node.children.values(), key=lambda child: child.top):
        x = [round(start + along * (1 - NODE), 3) for along, _ in EASE]
        y = [round(top + eased * (child.top - top), 1) for _, eased in EASE]
        outline = {"x": x + x[::-1], "y": y + [edge + max(child.size, 1) for edge in y[::-1]]}
        yield {"type": "scatter", "mode": "none", "fill": "toself", "fillcolor": RIBBON, "hoverinfo": "skip"} | outline
        top += child.size
