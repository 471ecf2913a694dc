"""The commonest openings, as a tree in which every split adds up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent, width_of
from trailchain.engine.charts.bars import Labels, Path
from trailchain.engine.charts.branches import MOST_COLUMNS, OTHERS, branches, room_for_names
from trailchain.engine.charts.chart import Chart
from trailchain.engine.report.shared_paths import walkers
from trailchain.engine.trails.trails import Trails

MOST_TIPS = 19  # so that it fits a sheet of A4
MOST_BRANCHES = 5
CANDIDATES = 2000
END, OTHER = "trail ends", "all others"

Opening = tuple[tuple[str, ...], int, int]  # its states, its trails, and those of them that end there


@dataclass(frozen=True)
class Branch:
    """The trails that begin with `opening` or, with a `remainder`, those of them that end there or go elsewhere."""

    opening: tuple[str, ...]
    trails: int
    remainder: str = ""
    branches: list["Branch"] = field(default_factory=list)

    @property
    def path(self) -> Path:
        return [*self.opening, None if self.remainder == END else OTHERS] if self.remainder else self.opening

    def below(self) -> Iterator["Branch"]:
        for branch in self.branches:
            yield branch
            yield from branch.below()


def flow_chart(trails: Trails) -> Chart | None:
    """The openings that several users took, if any, as deep as their labels fit side by side."""
    own, total = trails.borrowed(), trails.account.trails
    rows = own.db.rows("report/openings", walkers=walkers(own), depth=MOST_COLUMNS, limit=CANDIDATES)
    openings = [(tuple(str(trails.labels[state]) for state in states), n, ended) for states, n, ended in rows]
    if not openings:
        return None
    labels = Labels(opening for opening, _, _ in openings)
    for depth in range(MOST_COLUMNS, 0, -1):
        nodes = list(_tree(openings, total, depth).below())
        if all(width_of(labels.names.short(name)) <= room_for_names(depth) for one in nodes for name in one.opening):
            break
    columns = {
        "opening": [list(node.opening) for node in nodes],
        "then": [node.remainder for node in nodes],
        "trails": [node.trails for node in nodes],
        "share": [node.trails / total for node in nodes],
    }
    tips = [node for node in nodes if not node.branches]
    return Chart(
        f"{percent(nodes[0].trails / total)} of trails start at {labels.quoted(nodes[0].opening)}",
        "Every path from left to right is an opening that really occurred, with its share of all trails. Grey marks "
        "the trails that end there and all the others, so that every split adds up. What only one user did is among "
        "the others. Trails may go on past the tips.",
        Table("", columns, {"opening": "", "then": "", "trails": ",d", "share": ".2%"}),
        branches([tip.path for tip in tips], [tip.trails for tip in tips], total, labels, forward=True),
    )


def _tree(openings: Sequence[Opening], trails: int, depth: int) -> Branch:
    root = Branch((), trails)
    shown, tips = {root.opening: (root, 0)}, 0
    for opening, number, ended in (row for row in openings if len(row[0]) <= depth):
        parent, _ = shown.get(opening[:-1], (None, 0))
        added = 1 if parent and parent.branches else 2  # a first branch replaces a tip, and brings two remainders
        if parent and len(parent.branches) < MOST_BRANCHES and tips + added <= MOST_TIPS:
            tips += added
            parent.branches.append(Branch(opening, number))
            shown[opening] = parent.branches[-1], ended
    for node, ended in shown.values():
        if node.branches:
            rest = {OTHER: node.trails - ended - sum(branch.trails for branch in node.branches), END: ended}
            node.branches.extend(Branch(node.opening, number, name) for name, number in rest.items() if number)
    return root
