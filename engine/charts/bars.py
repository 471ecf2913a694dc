"""Bar charts whose names stand above their bars, so that long names and whole paths fit on a phone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from trailchain.engine.base.text import END, START, percent, printable, state_name, width_of
from trailchain.engine.charts.chart import wrapped
from trailchain.engine.charts.names import Names, clipped, isolated, literal
from trailchain.engine.charts.specs import BLUE, GREEN, GREY, INK, ORANGE, PINK, RED, SKY, Spec, hidden_axis, layout

COLOURS = (BLUE, ORANGE, GREEN, SKY, RED, PINK)
LINE = 48  # the characters that fit across a phone
MOST_LINES = 4
LONGEST_HOVER, HOVERED = 200, 20  # characters of a name, and states of a path
LINE_HEIGHT, BAR_HEIGHT, GAP, CHARACTER = 17, 16, 10, 7  # in pixels
ARROW = "›"

Path = Sequence[str | None]
Figures = Sequence[float | None]


@dataclass(frozen=True)
class Label:
    """What a row is called: `lines` on the chart, and `whole` on hover. Both are in Plotly's markup."""

    lines: Sequence[str]
    whole: str


@dataclass(frozen=True)
class Series:
    """A bar for each row, with an interval from `low` to `high`. `texts` stand beside them, in place of the values."""

    name: str
    values: Figures
    low: Figures | None = None
    high: Figures | None = None
    texts: Sequence[str] | None = None
    colour: str | Sequence[str] | None = None


class Labels:
    """Labels for one chart's states and paths. The names are shortened by what they share."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.names = Names({name for path in paths for name in named(path)} | {START, END})

    def path(self, path: Path, before: str = "", after: str = "") -> Label:
        """A path between two pieces of plain text."""
        return self.of_names(named(path), before, after)

    def of_names(self, names: Sequence[str], before: str = "", after: str = "") -> Label:
        """The same, of a path that is already `named`."""
        runs = [(f"{ARROW} " * bool(place), name, times) for place, (name, times) in enumerate(_runs(names))]
        return self._label(before, runs, after)

    def listed(self, before: str, states: Path) -> Label:
        """Some text, and states that are no path."""
        commas = ["," * (place < len(states)) for place in range(1, len(states) + 1)]
        return self._label(before, [("", state_name(s, END), comma) for s, comma in zip(states, commas, strict=True)])

    def _label(self, before: str, states: Sequence[tuple[str, str, str]], after: str = "") -> Label:
        """Each state comes between two marks."""
        own = [(width_of(a + self.names.short(name) + b), a + self.names.label(name) + b) for a, name, b in states]
        whole = "<br>".join(a + literal(isolated(clipped(name, LONGEST_HOVER))) + b for a, name, b in states[:HOVERED])
        hover = [literal(before), whole + f"<br>{ARROW} …" * (len(states) > HOVERED), literal(after)]
        return Label(_lines([*_words(before), *own, *_words(after)]), " ".join(filter(None, hover)))

    def quoted(self, path: Path) -> str:
        """A path in a sentence. A long one loses its middle."""
        runs = [(n if n in (START, END) else self.names.quoted(n)) + times for n, times in _runs(named(path))]
        return f" {ARROW} ".join(runs if len(runs) <= 5 else [*runs[:2], "…", *runs[-2:]])

    def going(self, state: str | None) -> str:
        """What those who take a step to this state do."""
        return "end the trail" if state is None else f"go to {self.quoted([state])}"


def named(path: Path) -> list[str]:
    """A path's states as people see them. None can be taken for the trail's start or end."""
    return [START if state is None and not place else state_name(state, END) for place, state in enumerate(path)]


def text_label(text: str) -> Label:
    """A label in the chart's own words."""
    return Labels([]).path([], text)


def _runs(names: Sequence[str]) -> list[tuple[str, str]]:
    """A path's states, with a mark for three or more in a row."""
    runs = [(name, len(list(run))) for name, run in groupby(names)]
    return [one for name, times in runs for one in ([(name, "")] * times if times < 3 else [(name, f" ×{times}")])]


def _words(text: str) -> list[tuple[int, str]]:
    """Text in pieces that each fit a line."""
    return [(width_of(piece), literal(isolated(piece))) for piece in wrapped(printable(text), LINE)]


def _lines(pieces: Sequence[tuple[int, str]]) -> list[str]:
    lines: list[str] = []
    used = LINE
    for width, text in pieces:
        if used + 1 + width > LINE:
            lines.append(text)
            used = width
        else:
            lines[-1] += f" {text}"
            used += 1 + width
    return lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 2], f"{ARROW} …", lines[-1]]


def bars(
    labels: Sequence[Label], series: Sequence[Series], shown: Callable[[float], str] = percent, least: float = 0
) -> Spec:
    """A row for each label, with a bar for each series. Every bar has its figure beside it, as `shown`, so no axis.

    The chart spans up to `least` or more, so that noise looks as small as it is.
    The first traces are the series, in order. Down the chart, a unit is a pixel.
    """
    heights = [LINE_HEIGHT * len(label.lines) + BAR_HEIGHT * len(series) + GAP for label in labels]
    tops = [end - GAP - BAR_HEIGHT * len(series) for end in accumulate(heights)]
    traces: list[Spec] = []
    ends: list[float] = []
    places: list[float] = []
    texts: list[str] = []
    for number, one in enumerate(series):
        y = [top + BAR_HEIGHT * (number + 0.5) for top in tops]
        own = one.texts or ["" if value is None else shown(value) for value in one.values]
        traces.append(_trace(one, number, labels, y, own, shown))
        ends += [max(0, value or 0, high or 0) for value, high in zip(one.values, one.high or one.values, strict=True)]
        places += y
        texts += own
    figures = {
        "x": ends,
        "y": places,
        "text": [f"\u00a0{literal(text)}" for text in texts],
        "textposition": "middle right",
    }
    quiet = {"hoverinfo": "skip", "showlegend": False, "cliponaxis": False, "textfont": {"size": 12}}
    low = min([0, *(value for one in series for value in (*one.values, *(one.low or ())) if value is not None)])
    above = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "bottom", "align": "left", "showarrow": False}
    zero = {"type": "line", "x0": 0, "x1": 0, "line": {"color": GREY, "width": 1}}
    # On a phone, the legend may take a line for each series.
    legend = 20 * len(series) if len(series) > 1 else 0
    settings = layout(
        sum(heights) + legend + 20,
        xaxis=hidden_axis([low, max(*ends, least) or -low / 20 or 1]),
        yaxis=hidden_axis([sum(heights), -4]),
        annotations=[
            above | {"y": top, "borderpad": 0, "text": "<br>".join(label.lines), "hovertext": label.whole}
            for top, label in zip(tops, labels, strict=True)
        ],
        shapes=[zero | {"y0": top, "y1": top + BAR_HEIGHT * len(series)} for top in tops if low < 0],
        barmode="overlay",
        showlegend=bool(legend),
    )
    settings["margin"] |= {"r": 12 + CHARACTER * max(map(len, texts))}
    settings["legend"] |= {"itemclick": False, "y": 1}
    return {"data": [*traces, {"type": "scatter", "mode": "text"} | figures | quiet], "layout": settings}


def _trace(
    series: Series,
    number: int,
    labels: Sequence[Label],
    y: Sequence[float],
    texts: Sequence[str],
    shown: Callable[[float], str],
) -> Spec:
    hovers = [
        f"{label.whole}<br>{literal(series.name, LONGEST_HOVER)}: {literal(text)}"
        for label, text in zip(labels, texts, strict=True)
    ]
    trace: Spec = {
        "type": "bar",
        "orientation": "h",
        "name": literal(isolated(series.name)),
        "x": series.values,
        "y": y,
    }
    trace |= {"width": BAR_HEIGHT - 2, "marker": {"color": series.colour or COLOURS[number]}, "hoverinfo": "text"}
    if series.low and series.high:
        below, above = [], []
        for row, (value, low, high) in enumerate(zip(series.values, series.low, series.high, strict=True)):
            known = value is not None and low is not None and high is not None and low < high
            below.append((value or 0) - (low or 0) if known else None)
            above.append((high or 0) - (value or 0) if known else None)
            hovers[row] += f"<br>95% interval {shown(low or 0)} to {shown(high or 0)}" * known
        trace["error_x"] = {"array": above, "arrayminus": below, "color": INK, "thickness": 1, "width": 3}
    return trace | {"hovertext": hovers}
