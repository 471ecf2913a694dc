"""Places a directed graph in layers, with links that go round its boxes. Graphviz's dot does the work."""

from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock

import numpy as np

Link = tuple[int, int]
Point = tuple[float, float]

INCH = 72  # Graphviz takes inches and gives points, which serve as pixels
_ALONG = np.linspace(0, 1, 9)[1:, None]
_BEZIER = np.hstack([(1 - _ALONG) ** 3, 3 * (1 - _ALONG) ** 2 * _ALONG, 3 * (1 - _ALONG) * _ALONG**2, _ALONG**3])
_GRAPHVIZ = Lock()  # it keeps its state in globals


@dataclass(frozen=True)
class Layout:
    """In pixels from the bottom left. A box is its centre and its width, and a curve ends at its arrowhead's tip."""

    width: float
    height: float
    boxes: Mapping[int, tuple[float, float, float]]
    curves: Mapping[Link, list[Point]]


def layered(widths: Mapping[int, float], height: float, links: Mapping[Link, int], top: int) -> Layout:
    """Lays out boxes of these sizes below the box `top`. The heavier links are kept short, and tend to point down."""
    from pygraphviz import AGraph

    with _GRAPHVIZ:
        graph = AGraph(directed=True, nodesep=14 / INCH, ranksep=34 / INCH)
        # Graphviz sees only numbers and sizes: no state's name, and so no markup and no fonts.
        graph.node_attr.update(shape="box", fixedsize=True, label="", height=height / INCH)
        for box, width in widths.items():
            graph.add_node(box, width=width / INCH)
        graph.add_subgraph([top], rank="source")
        for (a, b), n in links.items():
            graph.add_edge(a, b, weight=1 + round(9 * n / max(links.values())))
        graph.layout("dot")
        _, _, right, upper = _numbers(graph.graph_attr["bb"])
        boxes = {box: (*_point(graph.get_node(box).attr["pos"]), width) for box, width in widths.items()}
        curves = {link: _curve(graph.get_edge(*link).attr["pos"]) for link in links}
        graph.close()
    return Layout(right, upper, boxes, curves)


def _curve(spline: str) -> list[Point]:
    """Points along an edge, which Graphviz gives as "e,", the arrow's tip, and the controls of cubic Bézier curves."""
    tip, *controls = map(_point, spline.removeprefix("e,").split())
    pieces = [_BEZIER @ controls[first : first + 4] for first in range(0, len(controls) - 1, 3)]
    return [controls[0], *map(tuple, np.vstack(pieces).round(1).tolist()), tip]


def _point(text: str) -> Point:
    x, y = _numbers(text)
    return x, y


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]
