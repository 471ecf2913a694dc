"""Paths that share one end, drawn as a tree that branches out from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trailchain.engine.base.layout import shortened
from trailchain.engine.base.text import END, START, percent
from trailchain.engine.charts.bars import CHARACTER, Labels, Path, named
from trailchain.engine.charts.names import literal
from trailchain.engine.charts.specs import BLUE, GREY, PRINTED_WIDTH, SKY, Spec, hidden_axis, layout, wash

MOST_COLUMNS = 4
OTHERS = "(all others)"  # ends a path that stands for those that are not drawn
THICKNESS, ABOVE = 200, 34  # in pixels: all the branches together, and the room above each for its name
NODE, LAST = 0.04, 0.85  # in columns: the width of a node, and the room for the names of the last
RIBBON = wash(SKY, 0.35)
EASE = [(step / 12, (step / 12) ** 2 * (3 - step / 6)) for step in range(13)]


@dataclass
class _Node:
    """`path` runs from the shared end to this node, and `top` and `size` are in pixels."""

    path: tuple[str, ...]
    n: int = 0
    size: float = 0
    top: float = 0
    children: dict[str, "_Node"] = field(default_factory=dict)

    def place(self, top: float) -> float:
        """Lays the subtree out downwards from `top`, and gives its bottom."""
        bottom = top
        for child in sorted(self.children.values(), key=lambda child: (child.path[-1] == OTHERS, -child.size)):
            bottom = child.place(bottom)
        bottom = max(bottom, top + ABOVE + self.size)
        self.top = (top + ABOVE + bottom - self.size) / 2
        return bottom

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def room_for_names(columns: int) -> int:
    """The characters that a name may have in a tree of this depth."""
    return int(LAST * PRINTED_WIDTH / (columns - 1 + LAST) / CHARACTER)


def branches(paths: Sequence[Path], n: Sequence[int], total: int, labels: Labels, *, forward: bool) -> Spec:
    """The tree of paths that were taken `n` times: from their first states if `forward`, or else from their last.

    A node's name stands above it, in a band that no other node of its column enters. A path's share of the `total`
    is at its tip. The other nodes have theirs only if no path is missing, as it would otherwise be too low.
    """
    root = _Node(())
    for path, own in zip(paths, n, strict=True):
        node = root
        for name in named(path)[:: 1 if forward else -1]:
            node = node.children.setdefault(name, _Node((*node.path, name)))
            node.n += own
            node.size = THICKNESS * node.n / sum(n)
    height, nodes = root.place(0), list(root.walk())[1:]
    columns = max(len(node.path) for node in nodes)
    short = shortened({labels.names.short(node.path[-1]) for node in nodes}, room_for_names(columns))
    figures = [
        literal(f"{percent(node.n / total)} · {node.n:,}") * (sum(n) == total or not node.children) for node in nodes
    ]
    wholes = [labels.of_names(node.path[:: 1 if forward else -1]).whole for node in nodes]
    hovers = [f"{whole}<br>{figure}" for whole, figure in zip(wholes, figures, strict=True)]
    marks = {
        "type": "bar",
        "x": [len(node.path) - 1 + NODE / 2 for node in nodes],
        "base": [node.top for node in nodes],
        "y": [max(node.size, 1) for node in nodes],
        "width": NODE,
        "marker": {"color": [GREY if node.path[-1] in (START, END, OTHERS) else BLUE for node in nodes]},
        "hovertext": hovers,
        "hoverinfo": "text",
    }
    text = {"xanchor": "left" if forward else "right", "showarrow": False, "borderpad": 1, "font": {"size": 12}}
    names = [
        text
        | {"x": len(node.path) - 1, "y": node.top, "yanchor": "bottom", "hovertext": hover}
        | {"yshift": max(0, 5 - node.size / 2) * bool(figure)}  # a thin tip's figure needs the room above it
        | {"text": labels.names.label(node.path[-1], short[labels.names.short(node.path[-1])])}
        for node, figure, hover in zip(nodes, figures, hovers, strict=True)
    ]
    tips = [
        text | {"x": len(node.path) - 1 + NODE, "y": node.top + node.size / 2 + 3, "text": f" {figure} "}
        for node, figure in zip(nodes, figures, strict=True)
        if figure
    ]
    settings = layout(
        round(height) + 30,
        xaxis=hidden_axis([0, columns - 1 + LAST][:: 1 if forward else -1]),
        yaxis=hidden_axis([height + 12, 0]),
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
