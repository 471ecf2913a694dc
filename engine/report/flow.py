"""The flow diagram: a tree of the commonest openings, in which every split adds up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, cycle

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent, width_of
from trailchain.engine.charts import specs
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.names import Names
from trailchain.engine.charts.specs import Spec
from trailchain.engine.report.shared_paths import walkers
from trailchain.engine.trails.trails import Trails

DEPTH = 4
SHOWN_OPENINGS = 16
MOST_BRANCHES = 5
CANDIDATES = 2000
START, END, OTHER = "all trails", "trail ends", "all others"
COLOURS = (specs.BLUE, specs.ORANGE, specs.GREEN, specs.PINK, specs.SKY, specs.RED)
REMAINDER_COLOURS = {START: specs.INK, END: "#52606d", OTHER: specs.GREY}
BANDS_HEIGHT, GAP = 240, 15  # pixels for all the trails, and between neighbours
WIDTH, LETTER, NODE = (
    624,
    6.4,
    22,
)  # pixels inside a card on A4, for a letter of a label, and for a node and its margins

Opening = tuple[tuple[str, ...], int, int]  # its states, its trails, and those of them that end there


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


def flow_chart(trails: Trails) -> Chart | None:
    """The openings that several users took, if any, as deep as their labels fit side by side."""
    own = trails.borrowed()
    rows = own.db.rows("report/openings", walkers=walkers(own), depth=DEPTH, limit=CANDIDATES)
    openings = [(tuple(str(trails.labels[state]) for state in states), n, ended) for states, n, ended in rows]
    if not openings:
        return None
    names = Names(opening[-1] for opening, _, _ in openings)
    trees = [_tree(openings, trails.account.trails, depth) for depth in range(DEPTH, 0, -1)]
    root = next((tree for tree in trees if sum(_widths(tree, names)) <= WIDTH), trees[-1])
    nodes = [node for _, node in root.walk()]
    columns = {
        "opening": [list(node.opening) for node in nodes[1:]],
        "then": [node.remainder or "" for node in nodes[1:]],
        "trails": [node.trails for node in nodes[1:]],
        "share": [node.trails / root.trails for node in nodes[1:]],
    }
    first = root.branches[0]
    return Chart(
        f"{percent(first.trails / root.trails)} of trails start at {names.quoted(first.name)}",
        "Every path from left to right is an opening that really occurred, with its share of all trails. Grey marks "
        "the trails that end there and all the others, so that every split adds up. What only one user did is among "
        "the others. Trails may go on past the tips.",
        Table("", columns, {"opening": "", "then": "", "trails": ",d", "share": ".2%"}),
        _sankey(root, names),
    )


def _tree(openings: Sequence[Opening], trails: int, depth: int) -> Branch:
    root = Branch((), trails, START)
    shown = {root.opening: (root, 0)}
    for opening, number, ended in (row for row in openings if len(row[0]) <= depth):
        parent, _ = shown.get(opening[:-1], (None, 0))
        if parent and len(parent.branches) < MOST_BRANCHES and len(shown) <= SHOWN_OPENINGS:
            parent.branches.append(Branch(opening, number))
            shown[opening] = parent.branches[-1], ended
    for node, ended in shown.values():
        if node.branches:
            rest = {OTHER: node.trails - ended - sum(branch.trails for branch in node.branches), END: ended}
            node.branches.extend(Branch(node.opening, number, name) for name, number in rest.items() if number)
    return root


def _widths(root: Branch, names: Names) -> list[float]:
    """The room that each column needs for its longest label."""
    widths: dict[int, float] = {}
    for depth, node in root.walk():
        letters = width_of(node.remainder or names.short(node.name)) + len(_share(node, root))
        widths[depth] = max(widths.get(depth, 0), NODE + LETTER * letters)
    return list(widths.values())


def _share(node: Branch, root: Branch) -> str:
    return "" if node is root else f" ({percent(node.trails / root.trails)})"


def _sankey(root: Branch, names: Names) -> Spec:
    depths, nodes = zip(*root.walk(), strict=True)
    middles: list[float] = []
    height = _stack(root, 0, BANDS_HEIGHT / root.trails, middles)
    by_visits = dict.fromkeys(node.name for node in sorted(nodes, key=lambda node: -node.trails) if not node.remainder)
    palette = dict(zip(by_visits, cycle(COLOURS)))
    colours = [REMAINDER_COLOURS[node.remainder] if node.remainder else palette[node.name] for node in nodes]
    number = {id(node): place for place, node in enumerate(nodes)}
    parents = {id(branch): number[id(node)] for node in nodes for branch in node.branches}
    tips = [_tip(node, root.trails, names) for node in nodes]
    widths = _widths(root, names)
    # Plotly writes labels to the right of their nodes, but those of the last column to the left.
    lefts = [*accumulate(widths[:-2], initial=0.0), sum(widths)]
    boxes: Spec = {
        "label": [(node.remainder or names.label(node.name)) + _share(node, root) for node in nodes],
        "x": [0.01 + 0.98 * lefts[depth] / lefts[-1] for depth in depths],
        "y": [middle / height for middle in middles],
        "color": colours,
        "customdata": tips,
    }
    links: Spec = {
        "source": [parents[id(node)] for node in nodes[1:]],
        "target": list(range(1, len(nodes))),
        "value": [node.trails for node in nodes[1:]],
        "color": [specs.wash(colour, 0.22) for colour in colours[1:]],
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


def _tip(node: Branch, total: int, names: Names) -> str:
    path = " › ".join([*map(names.whole, node.opening), *filter(None, [node.remainder])])
    return f"{path}<br>{node.trails:,} trails, {node.trails / total:.2%} of all"
