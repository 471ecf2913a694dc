"""Plotly's descriptions of the shapes that charts are made of, in one look."""

from collections.abc import Sequence
from typing import Any

Spec = dict[str, Any]

# Okabe and Ito's palette for colour-blind readers. Lines also differ in dash and marker.
BLUE, ORANGE, GREEN, SKY, RED, PINK = "#0072B2", "#E69F00", "#009E73", "#56B4E9", "#D55E00", "#CC79A7"
# A page swaps these colours for its theme's: see THEMED in assets/charts.js.
INK, GREY, FAINT = "#1c2733", "#7b8794", "#e6eaee"
PRINTED_WIDTH = 624  # pixels inside a card on A4
FONT = {"family": "-apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif", "size": 13, "color": INK}
MAIN: Spec = {"line": {"color": BLUE, "width": 3}, "marker": {"symbol": "circle", "size": 8}}
BESIDE: Spec = {"line": {"color": GREY, "width": 2, "dash": "dot"}, "marker": {"symbol": "square", "size": 7}}
CONTROL: Spec = {"line": {"color": ORANGE, "width": 2, "dash": "dash"}, "marker": {"symbol": "diamond", "size": 8}}
CHOSEN: Spec = {"mode": "markers", "marker": {"symbol": "diamond", "size": 14, "color": ORANGE}}


def wash(colour: str, opacity: float) -> str:
    """A translucent form of a colour, which suits a light theme and a dark one."""
    return f"rgba({', '.join(map(str, bytes.fromhex(colour[1:])))}, {opacity})"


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


def hidden_axis(span: Sequence[float]) -> Spec:
    return {"visible": False, "fixedrange": True, "range": span}


def share_axis(title: str, **settings: Any) -> Spec:
    return axis(title, tickformat=".3~%", hoverformat=".2%", rangemode="tozero") | settings


def gain_axis(*curves: Sequence[float | None]) -> Spec:
    """An axis for these gains. It spans a few percent at least, so that noise around zero looks as flat as it is."""
    gains = [0.0, *(gain for curve in curves for gain in curve if gain is not None)]
    low, high = min(gains), max(*gains, 0.02)
    room = (high - low) * 0.07
    return share_axis("Less surprise than order 1", range=[low - room, high + room])


def bits_axis(*curves: Sequence[float]) -> Spec:
    """An axis for these losses. Like `gain_axis`, it spans a few percent at least."""
    low, high = min(map(min, curves)), max(map(max, curves))
    room = max((high - low) * 0.07, (0.02 * high - (high - low)) / 2) or 0.01
    return axis("Held-out bits a step", range=[low - room, high + room], hoverformat=".4f", zeroline=False)


def order_axis(title: str = "Steps remembered (order)") -> Spec:
    return axis(title, dtick=1, showgrid=False, zeroline=False)


def line(name: str, x: Sequence[Any], y: Sequence[Any], look: Spec) -> Spec:
    return {"type": "scatter", "mode": "lines+markers", "name": name, "x": x, "y": y, "cliponaxis": False} | look


def lines(traces: Sequence[Spec], x: Spec, y: Spec, **settings: Any) -> Spec:
    return {"data": traces, "layout": layout(340, xaxis=x, yaxis=y, hovermode="x unified") | settings}
