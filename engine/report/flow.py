"""The flow diagram: a tree of the commonest openings, in which every split adds up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent
from trailchain.engine.charts import specs
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.names import clipped, literal
from trailchain.engine.charts.specs import Spec
from trailchain.engine.trails.trails import Trails

DEPTH = 4
SHOWN_OPENINGS = 16
MOST_BRANCHES = 5
CANDIDATES = 2000
START, END, OTHER = "all trails", "trail ends", "all others"
COLOURS = (specs.BLUE, specs.ORANGE, specs.GREEN, specs.PINK, specs.SKY, specs.RED)
REMAINDER_COLOURS = {START: specs.INK, END: "#52606d", OTHER: "#b8c1cb"}
BANDS_HEIGHT, GAP = 240, 15  # pixels for all the trails, and between neighbours


@dataclass(frozen=True)
class Branch:
    """The trails that begin with `opening` or, with a `remainder`, those of them that end there or go elsewhere."""

    opening: tuple[str, ...]
    trails: int
    remainder: str | None = None
    branches: list["Branch"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.remainder or self.opening[-1]

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Branch"]]:
        yield depth, self
        for branch in self.branches:
            yield from branch.walk(depth + 1)


def flow_chart(trails: Trails) -> Chart:
    root = _tree(trails)
    nodes = [node for _, node in root.walk()]
    columns = {
        "opening": [list(node.opening) for node in nodes[1:]],
        "then": [node.remainder or "" for node in nodes[1:]],
        "trails": [node.trails for node in nodes[1:]],
        "share": [node.trails / root.trails for node in nodes[1:]],
    }
    first = root.branches[0]
    return Chart(
        f"The commonest start is “{clipped(first.name)}”, in {percent(first.trails / root.trails)} of trails",
        "Every path from left to right is an opening that really occurred, with its share of all trails. Grey marks "
        "the trails that end there and all the others, so that every split adds up. Trails may go on past the tips.",
        Table("", columns, {"opening": "", "then": "", "trails": ",d", "share": ".2%"}),
        _sankey(root),
    )


def _tree(trails: Trails) -> Branch:
    root = Branch((), trails.account.trails, START)
    shown = {root.opening: (root, 0)}
    for states, number, ended in trails.db.rows(
        "report/openings", trails=trails.relation, depth=DEPTH, limit=CANDIDATES
    ):
        opening = tuple(str(trails.labels[state]) for state in states)
        parent, _ = shown.get(opening[:-1], (None, 0))
        if parent and len(parent.branches) < MOST_BRANCHES and len(shown) <= SHOWN_OPENINGS:
            parent.branches.append(Branch(opening, number))
            shown[opening] = parent.branches[-1], ended
    for node, ended in shown.values():
        if node.branches:
            rest = {OTHER: node.trails - ended - sum(branch.trails for branch in node.branches), END: ended}
            node.branches.extend(Branch(node.opening, number, name) for name, number in rest.items() if number)
    return root


def _sankey(root: Branch) -> Spec:
    depths, nodes = zip(*root.walk(), strict=True)
    middles: list[float] = []
    height = _stack(root, 0, BANDS_HEIGHT / root.trails, middles)
    by_visits = dict.fromkeys(node.name for node in sorted(nodes, key=lambda node: -node.trails) if not node.remainder)
    palette = dict(zip(by_visits, cycle(COLOURS)))
    colours = [REMAINDER_COLOURS[node.remainder] if node.remainder else palette[node.name] for node in nodes]
    number = {id(node): place for place, node in enumerate(nodes)}
    parents = {id(branch): number[id(node)] for node in nodes for branch in node.branches}
    tips = [_tip(node, root.trails) for node in nodes]
    boxes: Spec = {
        "label": [f"{literal(node.name, 24)} ({percent(node.trails / root.trails)})" for node in nodes],
        "x": [0.01 + 0.98 * depth / max(depths) for depth in depths],
        "y": [middle / height for middle in middles],
        "color": colours,
        "customdata": tips,
    }
    links: Spec = {
        "source": [parents[id(node)] for node in nodes[1:]],
        "target": list(range(1, len(nodes))),
        "value": [node.trails for node in nodes[1:]],
        "color": [f"rgba({', '.join(map(str, bytes.fromhex(colour[1:])))}, 0.22)" for colour in colours[1:]],
        "customdata": tips[1:],
    }
    # Plotly stretches the bands to fill the height. An unseen band, at the left edge, takes up the rows' gaps.
    unseen = {"label": "", "x": 0.001, "y": 0.5, "color": "rgba(0, 0, 0, 0)", "customdata": ""}
    unseen |= {"source": len(nodes), "target": len(nodes) + 1, "value": root.trails * (height / BANDS_HEIGHT - 1)}
    hover = {"hovertemplate": "%{customdata}<extra></extra>"}
    look = {"pad": 0, "thickness": 10, "line": {"width": 0}, "align": "left"}
    trace = {
        "type": "sankey",
        "arrangement": "fixed",
        "textfont": specs.FONT | {"size": 12},
        "node": {name: [*values, unseen[name], unseen[name]] for name, values in boxes.items()} | look | hover,
        "link": {name: [*values, unseen[name]] for name, values in links.items()} | hover,
    }
    return {"data": [trace], "layout": specs.layout(round(height) + 16)}


def _stack(node: Branch, top: float, scale: float, middles: list[float]) -> float:
    """Gives every tip of the tree a row, and centres the rest on their branches. Returns where the next row begins."""
    place = len(middles)
    middles.append(0)
    bottom = top if node.branches else top + node.trails * scale + GAP
    for branch in node.branches:
        bottom = _stack(branch, bottom, scale, middles)
    middles[place] = (top + bottom) / 2
    return bottom


def _tip(node: Branch, total: int) -> str:
    path = " › ".join([*map(literal, node.opening), *filter(None, [node.remainder])])
    return f"{path}<br>{node.trails:,} trails, {node.trails / total:.2%} of all"
