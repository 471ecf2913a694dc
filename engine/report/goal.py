"""What leads to the goal."""

from dataclasses import replace
from typing import Any

import numpy as np

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent, plural
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.names import clipped
from trailchain.engine.charts.specs import BLUE, GREY, ORANGE, share_bars
from trailchain.engine.journeys.attribution.result import ASSUMPTION, LIFT, OBSERVED, Attribution

SHOWN_STATES = 10
CREDITED_STATES = 6
CREDITS = {"conversions": "By the chain", "first_touch": "First touch", "last_touch": "Last touch"}


def goal_charts(attribution: Attribution) -> dict[str, Chart]:
    charts = {"removal": _passing_chart(attribution), "credit": _credit_chart(attribution)}
    return charts | (
        {"lift": _lift_chart(attribution)} if np.isfinite(attribution.states.columns["lift"]).any() else {}
    )


def _named_rows(table: Table) -> list[dict[str, Any]]:
    return [row for row in table.records() if row["state"] is not None]


def _passing_chart(attribution: Attribution) -> Chart:
    table = attribution.sorted_by("seen_in", "", OBSERVED | {"removal_effect": ".1%"}, "states")
    rows = _named_rows(table)[:SHOWN_STATES]
    series = {"Observed": "seen_in", "The chain's removal effect": "removal_effect"}
    return Chart(
        f"{percent(rows[0]['seen_in'])} of conversions passed through “{clipped(rows[0]['state'])}”",
        "The share of conversions whose way led through each state, beside the chain's own figure for it. A common "
        "state has a large share whether or not it helps.",
        table,
        share_bars(
            [row["state"] for row in rows],
            {label: [row[name] for row in rows] for label, name in series.items()},
            "Share of conversions",
        ),
    )


def _lift_chart(attribution: Attribution) -> Chart:
    rows = [row for row in attribution.states.records() if row["lift"] is not None][:SHOWN_STATES]
    lifts, top = [row["lift"] for row in rows], rows[0]
    signs = [(row["lift_low"] > 0) - (row["lift_high"] < 0) for row in rows]
    title = "This log does not show which states help or harm"
    if signs[0]:
        title = f"“{clipped(top['state'])}” {'gains' if signs[0] > 0 else 'loses'} an estimated "
        title += plural(round(abs(top["lift"])), "conversion")
    spec = share_bars([row["state"] for row in rows], {"Lift": lifts}, "Conversions gained or lost")
    spec["data"][0] |= {
        "marker": {"color": [(GREY, BLUE, ORANGE)[sign] for sign in signs]},
        "error_x": {"array": [row["lift_high"] - row["lift"] for row in rows], "thickness": 1, "width": 3},
        "text": None,
        "hovertemplate": "%{hovertext}<br>%{x:+,.0f} conversions<extra></extra>",
    }
    low, high = min(0, *(row["lift_low"] for row in rows)), max(0, *(row["lift_high"] for row in rows))
    spec["layout"]["xaxis"] |= {"range": [low, high], "zeroline": True, "showticklabels": True, "tickformat": "+,.0f"}
    for label, row in zip(spec["layout"]["annotations"], rows, strict=True):
        label |= {"x": low, "text": f"{label['text']}: {row['lift']:+,.0f}"}
    table = replace(attribution.states, title="", formats={"state": ""} | LIFT)
    return Chart(title, f"{ASSUMPTION} Lines are 95% intervals, and grey bars could be luck.", table, spec)


def _credit_chart(attribution: Attribution) -> Chart:
    table = replace(attribution.tables()["credit"], title="")
    rows, total = _named_rows(table), attribution.conversions
    top = max(rows, key=lambda row: row["last_touch"])
    largest = sorted(range(len(rows)), key=lambda place: -max(rows[place][name] for name in CREDITS))
    shown = [rows[place] for place in sorted(largest[:CREDITED_STATES])]
    return Chart(
        f"Last touch gives “{clipped(top['state'])}” {percent(top['last_touch'] / total)} of the credit; "
        f"the chain gives it {percent(top['conversions'] / total)}",
        "Conversions shared out in proportion to the chain's removal effects, or given to the first or the last state "
        "on the way. These are conventions, and none measures what a state adds.",
        table,
        share_bars(
            [row["state"] for row in shown],
            {label: [row[name] / total for row in shown] for name, label in CREDITS.items()},
            "Share of conversions",
        ),
    )
