"""The map of the site: its main states and links, with the states where history matters marked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import END, START, percent, plural, state_name, width_of
from trailchain.engine.charts import specs
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.names import Names, is_right_to_left, isolated, literal
from trailchain.engine.charts.specs import PRINTED_WIDTH, Spec, wash
from trailchain.engine.counts.rows import RESET
from trailchain.engine.report.graph_layout import Layout, Link, Point, layered
from trailchain.engine.report.shared_paths import Level

MOST_STATES, MOST_MARKED = 14, 5
MARKED_GAIN = 0.8  # marks go to the fewest states that hold this much of the gain
LINKS_PER_STATE, MOST_ENTRIES = 2, 3
LEAST_LINK = 0.01  # of the strongest, unless it is a state's main way in or out
LETTER, LINE, PADDING = 7, 17, 14  # pixels
LONGEST_LINE = 22
MARK = "◆"
FORMATS = {"state": "", "visits": ",d", "exit_rate": ".1%", "marked": ""}


@dataclass(frozen=True)
class Place:
    """A box on the map. The trails' start has no `name`, and `exit_rate` is None where the page holds no exits."""

    name: str | None
    visits: int
    exit_rate: float | None
    marked: bool

    def lines(self, names: Names) -> list[str]:
        """Its label, in two halves if that is long, and its figures."""
        if self.name is None:
            return [START, plural(self.visits, "trail")]
        label = f"{MARK} " * self.marked + isolated(names.short(state_name(self.name, END)))
        middle = len(label) // 2
        breaks = [place for place in range(middle - 6, middle + 7) if not label[place : place + 1].isalnum()]
        cut = min(breaks, key=lambda place: abs(place - middle), default=middle)
        halves = [label] if width_of(label) <= LONGEST_LINE or is_right_to_left(label) else [label[:cut], label[cut:]]
        if self.exit_rate is None:
            return [*halves, plural(self.visits, "visit")]
        return [*halves, f"{self.visits:,} · {percent(self.exit_rate)} exit"]

    def size(self, names: Names) -> Point:
        *label, figures = self.lines(names)
        letters = max(*map(_letters, label), 0.8 * len(figures))
        return LETTER * letters + PADDING, LINE * (len(label) + 1) + 6


def _letters(text: str) -> float:
    """The width of text, in ordinary letters."""
    return width_of(text) + sum(0.3 * letter.isupper() + 0.5 * (letter in "mwMW%@…") for letter in text)


def site_map(levels: Sequence[Level], labels: Sequence[str | None], gains: Mapping[str, float]) -> Chart | None:
    """The map, if there is a link to draw. `gains` has the states' shares of the gain from memory, largest first."""
    states, steps = levels[:2]
    visits = dict(zip(states.states[:, 0].tolist(), states.n.tolist(), strict=True))
    numbers = {labels[state]: state for state in visits}
    before = np.cumsum([0, *gains.values()])
    marked = [numbers[n] for n, sum_ in zip(gains, before, strict=False) if sum_ < MARKED_GAIN and n in numbers]
    marked = marked[:MOST_MARKED]
    main = list(dict.fromkeys([RESET, *marked, *list(visits)[: MOST_STATES + 1]]))[: MOST_STATES + 1]
    among = np.isin(steps.states, main).all(axis=1)
    taken = {(a, b): n for (a, b), n in zip(steps.states[among].tolist(), steps.n[among].tolist(), strict=True)}
    if not any(b not in (a, RESET) for a, b in taken):
        return None

    places = {
        state: Place(
            labels[state],
            visits[state],
            taken[state, RESET] / visits[state] if (state, RESET) in taken else None,
            state in marked,
        )
        for state in main
    }
    names = Names(labels[state] for state in main)
    links, layout = _fitted(places, taken, names)
    places = {state: places[state] for state in sorted(layout.centres, key=lambda s: (s == RESET, -visits[s]))}
    shown = [place for place in places.values() if place.name is not None]
    return Chart(
        _title(shown, len(labels) - 1, names),
        _caption(sum(gains[str(place.name)] for place in shown if place.marked)),
        _table(places, links),
        _drawing(places, links, layout, names),
    )


def _fitted(places: Mapping[int, Place], taken: Mapping[Link, int], names: Names) -> tuple[dict[Link, int], Layout]:
    """The links and the layout of as many of the first `places` as fit the width."""
    sizes = {state: place.size(names) for state, place in places.items()}
    while True:
        links = _main_links({(a, b): n for (a, b), n in taken.items() if {a, b} <= sizes.keys()}, len(sizes))
        layout = layered(sizes, links, PRINTED_WIDTH)
        if layout.width <= PRINTED_WIDTH or len(sizes) <= 2:
            return links, layout
        sizes.popitem()


def _main_links(taken: Mapping[Link, int], states: int) -> dict[Link, int]:
    """Each state's commonest way in and way out, and then the commonest of the rest. Repeats and exits are no links."""
    ranked = sorted(((a, b) for a, b in taken if b not in (a, RESET)), key=lambda link: -taken[link])
    # Trails start nearly anywhere. Past the main entries, the start links only to states that nothing else leads to.
    entries, reached = [link for link in ranked if link[0] == RESET], {b for a, b in ranked if a != RESET}
    ranked = [link for link in ranked if link not in entries[MOST_ENTRIES:] or link[1] not in reached]
    own = {link for end in (0, 1) for link in {link[end]: link for link in reversed(ranked)}.values()}
    others = [link for link in ranked if link not in own and taken[link] >= LEAST_LINK * taken[ranked[0]]]
    kept = own.union(others[: max(LINKS_PER_STATE * states - len(own), 0)])
    return {link: taken[link] for link in ranked if link in kept}


def _title(shown: Sequence[Place], states: int, names: Names) -> str:
    which = f"all {states} states" if len(shown) == states else f"{len(shown)} of {states:,} states"
    marked = [names.quoted(str(place.name)) for place in shown if place.marked]
    where = " and ".join(marked) if len(marked) < 3 else f"the {len(marked)} marked {MARK}"
    return f"A map of {which if states > 1 else 'the only state'}" + (
        f": history matters most at {where}" if marked else ""
    )


def _caption(marked_gain: float) -> str:
    text = (
        "A box gives a state's visits, and the share of them that end the trail. Arrows are the commonest steps "
        "between these states, and thicker ones were taken more often. Repeats, rarer steps and "
        "most ways to start are not drawn."
    )
    return text + (
        f" {MARK} marks where {percent(marked_gain)} of the gain from memory is made." if marked_gain else ""
    )


def _table(places: Mapping[int, Place], links: Mapping[Link, int]) -> Table:
    shown = {state: place for state, place in places.items() if state != RESET}
    columns = {
        "state": [place.name for place in shown.values()],
        "visits": [place.visits for place in shown.values()],
        "exit_rate": [place.exit_rate for place in shown.values()],
        "marked": ["yes" * place.marked for place in shown.values()],
        "links": [{places[b].name: n for (a, b), n in links.items() if a == state} for state in shown],
    }
    return Table("", columns, FORMATS)


def _drawing(places: Mapping[int, Place], links: Mapping[Link, int], layout: Layout, names: Names) -> Spec:
    """Its annotations are the states, in the order of the table, which is how a page knows what was clicked."""
    boxes, labels = [], []
    for state, place in places.items():
        (x, y), (width, height) = layout.centres[state], place.size(names)
        colour = specs.GREY if state == RESET else specs.ORANGE if place.marked else specs.BLUE
        corners = {"x0": x - width / 2, "x1": x + width / 2, "y0": y - height / 2, "y1": y + height / 2}
        look = {"line": {"color": colour, "width": 2.5 if place.marked else 1}, "fillcolor": wash(colour, 0.13)}
        boxes.append({"type": "rect"} | corners | look)
        names.label(place.name or START)  # so that a page gives the whole name
        *label, figures = map(literal, place.lines(names))
        text = f'{"<br>".join(label)}<br><span style="font-size: 11px">{figures}</span>'
        labels.append({"x": x, "y": y, "text": text, "showarrow": False, "captureevents": True})
    ends = {state: names.whole(place.name or START) for state, place in places.items()}
    arrows = [
        _arrow(
            layout.curves[a, b],
            n / max(links.values()),
            f"{ends[a]} › {ends[b]}<br>{plural(n, 'step')}, {percent(n / places[a].visits)} of those from there",
        )
        for (a, b), n in reversed(list(links.items()))
    ]
    spare = (PRINTED_WIDTH - layout.width) / 2 + 2
    settings = {
        "xaxis": specs.hidden_axis([-spare, layout.width + spare]),
        "yaxis": specs.hidden_axis([-2, layout.height + 2]),
        "shapes": boxes,
        "annotations": labels,
        "showlegend": False,
        "hovermode": "closest",
    }
    return {"data": arrows, "layout": specs.layout(round(layout.height) + 20, **settings)}


def _arrow(curve: Sequence[tuple[float, float]], strength: float, tip: str) -> Spec:
    width = 0.6 + 4.4 * strength**0.5
    colour, head = specs.GREY, {"symbol": "arrow-wide", "angleref": "previous", "opacity": 1, "line": {"width": 0}}
    x, y = zip(*curve, strict=True)
    sizes = [0] * (len(curve) - 1) + [round(8 + 1.5 * width)]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "x": x,
        "y": y,
        "line": {"color": colour, "width": round(width, 1), "backoff": [size // 2 for size in sizes]},
        "marker": head | {"size": sizes, "color": colour},
        "hovertemplate": f"{tip}<extra></extra>",
    }
