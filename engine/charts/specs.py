"""Plotly's descriptions of the shapes that charts are made of, in one look."""

from collections.abc import Mapping, Sequence
from typing import Any

from trailchain.engine.base.text import percent
from trailchain.engine.charts.names import literal

Spec = dict[str, Any]

# Okabe and Ito's palette for colour-blind readers. Lines also differ in dash and marker.
BLUE, ORANGE, GREEN, SKY, RED, PINK = "#0072B2", "#E69F00", "#009E73", "#56B4E9", "#D55E00", "#CC79A7"
# A page swaps these colours for its theme's: see THEMED in assets/charts.js.
INK, GREY, FAINT = "#1c2733", "#7b8794", "#e6eaee"
FONT = {"family": "-apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif", "size": 13, "color": INK}
MAIN: Spec = {"line": {"color": BLUE, "width": 3}, "marker": {"symbol": "circle", "size": 8}}
BESIDE: Spec = {"line": {"color": GREY, "width": 2, "dash": "dot"}, "marker": {"symbol": "square", "size": 7}}
CONTROL: Spec = {"line": {"color": ORANGE, "width": 2, "dash": "dash"}, "marker": {"symbol": "diamond", "size": 8}}


def layout(height: int, **settings: Any) -> Spec:
    return {
        "height": height,
        "font": FONT,
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": FONT, "namelength": -1},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "itemdoubleclick": False},
        "dragmode": False,
    } | settings


def axis(title: str, **settings: Any) -> Spec:
    look = {"gridcolor": FAINT, "zerolinecolor": GREY, "automargin": True, "fixedrange": True}
    return {"title": {"text": title, "font": {"size": 12}, "standoff": 8}} | look | settings


def share_axis(title: str, **settings: Any) -> Spec:
    return axis(title, tickformat=".3~%", hoverformat=".2%", rangemode="tozero") | settings


def gain_axis(*curves: Sequence[float | None]) -> Spec:
    """An axis for these gains. It spans a few percent at least, so that noise around zero looks as flat as it is."""
    gains = [0.0, *(gain for curve in curves for gain in curve if gain is not None)]
    low, high = min(gains), max(*gains, 0.02)
    room = (high - low) * 0.07
    return share_axis("Less surprise than order 1", range=[low - room, high + room])


def order_axis(title: str = "Steps remembered (order)") -> Spec:
    return axis(title, dtick=1, showgrid=False, zeroline=False)


def line(name: str, x: Sequence[Any], y: Sequence[Any], look: Spec) -> Spec:
    return {"type": "scatter", "mode": "lines+markers", "name": name, "x": x, "y": y, "cliponaxis": False} | look


def lines(traces: Sequence[Spec], x: Spec, y: Spec, **settings: Any) -> Spec:
    return {"data": traces, "layout": layout(340, xaxis=x, yaxis=y, hovermode="x unified") | settings}


def share_bars(names: Sequence[str], series: Mapping[str, Sequence[float]], title: str) -> Spec:
    """A bar chart of shares. Each name stands above its bars, so that long names fit on a phone."""
    places = list(range(len(names)))
    band = 22 + 16 * len(series)
    thickness = 15 / band
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": label,
            "x": shares,
            "y": places,
            "width": thickness,
            "offset": number * 16 / band,
            "marker": {"color": colour},
            "text": list(map(percent, shares)),
            "textposition": "outside",
            "constraintext": "none",
            "textfont": {"size": 12},
            "cliponaxis": False,
            "hovertext": [literal(name, 120) for name in names],
            "hovertemplate": "%{hovertext}<br>" + label + ": %{x:.2%}<extra></extra>",
        }
        for number, ((label, shares), colour) in enumerate(zip(series.items(), (BLUE, ORANGE, GREY), strict=False))
    ]
    above = {"x": 0, "xanchor": "left", "yanchor": "bottom", "showarrow": False, "borderpad": 1}
    widest = max(max(shares) for shares in series.values())
    settings = {
        "xaxis": share_axis(title, range=[0, 1.18 * widest or 1], zeroline=False, showgrid=False, showticklabels=False),
        "yaxis": {"visible": False, "fixedrange": True, "range": [len(names) - 20 / band, -22 / band]},
        "annotations": [above | {"y": place, "text": literal(name)} for place, name in enumerate(names)],
        "showlegend": len(series) > 1,
    }
    return {"data": traces, "layout": layout(band * len(names) + 20 + 30 * min(len(series), 2), **settings)}
