"""Places a directed graph in layers, with links that go round its boxes. Graphviz's dot does the work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np

Link = tuple[int, int]
Point = tuple[float, float]

INCH = 72  # Graphviz takes inches and gives points, which serve as pixels
MOST_ABREAST = 6  # stands for no limit
_ALONG = np.linspace(0, 1, 13)[1:, None]
_BEZIER = np.hstack([(1 - _ALONG) ** 3, 3 * (1 - _ALONG) ** 2 * _ALONG, 3 * (1 - _ALONG) * _ALONG**2, _ALONG**3])
_GRAPHVIZ = Lock()  # it keeps its state in globals


@dataclass(frozen=True)
class Layout:
    """In pixels from the bottom left. A curve runs from the edge of one box to the edge of the other."""

    width: float
    height: float
    centres: Mapping[int, Point]
    curves: Mapping[Link, list[Point]]


def layered(sizes: Mapping[int, Point], links: Mapping[Link, int], widest: float) -> Layout:
    """Lays out boxes of these sizes below the first, with fewer to a row if that is needed to be within `widest`."""
    order = _downwards(list(sizes), links)
    for abreast in range(MOST_ABREAST, 1, -1):
        if (layout := _by_dot(order, sizes, links, abreast)).width <= widest:
            break
    return layout


def _downwards(boxes: Sequence[int], links: Mapping[Link, int]) -> list[int]:
    """The boxes as the heaviest links reach them from the first, so that the main flow runs down the page."""
    order, left = list(boxes[:1]), list(boxes[1:])
    while left:
        order.append(max(left, key=lambda box: max(links.get((earlier, box), 0) for earlier in order)))
        left.remove(order[-1])
    return order


def _by_dot(order: Sequence[int], sizes: Mapping[int, Point], links: Mapping[Link, int], abreast: int) -> Layout:
    from pygraphviz import AGraph

    # Left to itself, dot breaks circles at arbitrary links. So all go down, and some have their arrow at the back.
    down = {link: sorted(link, key=order.index) for link in links}
    with _GRAPHVIZ:
        graph = AGraph(directed=True, strict=False, nodesep=14 / INCH, ranksep=34 / INCH)
        # Graphviz sees only numbers and sizes: no state's name, and so no markup and no fonts.
        graph.node_attr.update(shape="box", fixedsize=True, label="")
        for box in order:
            graph.add_node(box, width=sizes[box][0] / INCH, height=sizes[box][1] / INCH)
        graph.add_subgraph(order[:1], rank="source")
        for (a, b), n in links.items():
            weight, arrow = 1 + round(9 * n / max(links.values())), "forward" if down[a, b][0] == a else "back"
            graph.add_edge(*down[a, b], key=f"{a} {b}", weight=weight, dir=arrow, arrowsize=0.01)
        if abreast < MOST_ABREAST:
            graph.add_edges_from(zip(order, order[abreast:], strict=False), style="invis", weight=0)
        graph.layout("dot")
        _, _, right, top = _numbers(graph.graph_attr["bb"])
        centres = {box: _point(graph.get_node(box).attr["pos"]) for box in order}
        curves = {(a, b): _curve(graph.get_edge(*down[a, b], key=f"{a} {b}").attr["pos"]) for a, b in links}
        graph.close()
    return Layout(right, top, centres, curves)


def _curve(spline: str) -> list[Point]:
    """Points along an edge. Graphviz gives the end that has the arrow, and then the controls of cubic Bézier curves."""
    arrow, *points = spline.split()
    controls = list(map(_point, points if arrow.startswith("e") else reversed(points)))
    pieces = [_BEZIER @ controls[first : first + 4] for first in range(0, len(controls) - 1, 3)]
    return [controls[0], *map(tuple, np.vstack(pieces).round(1).tolist())]


def _point(text: str) -> Point:
    x, y = _numbers(text)
    return x, y


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]
