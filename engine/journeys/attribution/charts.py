"""The charts of what leads to a goal. Each takes the table of states, in its own order and with its own columns."""

from typing import Any

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent, plural
from trailchain.engine.charts.bars import Labels, Series, bars
from trailchain.engine.charts.chart import Chart, cut_note
from trailchain.engine.charts.specs import BLUE, GREY, ORANGE

SHOWN_STATES = 10
CREDITED_STATES = 6
CREDITS = {"conversions": "By the chain", "first_touch": "First touch", "last_touch": "Last touch"}

Rows = list[dict[str, Any]]


def _named(table: Table, column: str) -> tuple[Rows, Labels]:
    """The states that have this figure. Some that are not drawn help to tell what the names share."""
    rows = [row for row in table.records() if row["state"] is not None]
    return [row for row in rows if row[column] is not None], Labels([[row["state"] for row in rows[:200]]])


def _column(rows: Rows, name: str) -> list[Any]:
    return [row[name] for row in rows]


def lift_chart(table: Table, assumption: str) -> Chart | None:
    measured, labels = _named(table, "lift")
    if not (rows := measured[:SHOWN_STATES]):
        return None
    signs = [(row["lift_low"] > 0) - (row["lift_high"] < 0) for row in rows]
    title = "This log does not show which states help or harm"
    if any(signs):
        top = next(row for row, sign in zip(rows, signs, strict=True) if sign)
        title = f"{labels.quoted([top['state']])} {'gains' if top['lift'] > 0 else 'loses'} an estimated "
        title += plural(round(abs(top["lift"])), "conversion")
    lift, low, high = (_column(rows, name) for name in ("lift", "lift_low", "lift_high"))
    lifts = Series("Lift", lift, low, high, colour=[(GREY, BLUE, ORANGE)[sign] for sign in signs])
    return Chart(
        title,
        f"{assumption} Lines are 95% intervals, and grey bars could be luck."
        + cut_note(len(rows), len(measured), "the clearest"),
        table,
        bars([labels.path([row["state"]]) for row in rows], [lifts], "{:+z,.0f}".format),
        {"lift": "Lift", "lift_low": "95% interval from", "lift_high": "to"},
    )


def passing_chart(table: Table) -> Chart | None:
    passed, labels = _named(table, "seen_in")
    if not (rows := passed[:SHOWN_STATES]) or not rows[0]["seen_in"]:
        return None
    headings = {"seen_in": "Observed", "removal_effect": "The chain's removal effect"}
    return Chart(
        f"{percent(rows[0]['seen_in'])} of conversions passed through {labels.quoted([rows[0]['state']])}",
        "The share of conversions whose way led through each state, beside the chain's own figure for it. A common "
        "state has a large share whether or not it helps." + cut_note(len(rows), len(passed), "the largest"),
        table,
        bars(
            [labels.path([row["state"]]) for row in rows],
            [Series(heading, _column(rows, name)) for name, heading in headings.items()],
        ),
        headings,
    )


def credit_chart(table: Table, conversions: int) -> Chart | None:
    rows, labels = _named(table, "conversions")
    if not any(_column(rows, "last_touch")):
        return None
    top = max(rows, key=lambda row: row["last_touch"])
    largest = sorted(range(len(rows)), key=lambda place: -max(rows[place][name] for name in CREDITS))
    shown = [rows[place] for place in sorted(largest[:CREDITED_STATES])]
    return Chart(
        f"Last touch gives {labels.quoted([top['state']])} {percent(top['last_touch'] / conversions)} of the credit; "
        f"the chain gives it {percent(top['conversions'] / conversions)}",
        f"Shares of the {plural(conversions, 'conversion')}: in proportion to the chain's removal effects, or given to "
        "the first or the last state on the way. These are conventions, and none measures what a state adds."
        + cut_note(len(shown), len(rows), "those with most credit"),
        table,
        bars(
            [labels.path([row["state"]]) for row in shown],
            [Series(heading, [row[name] / conversions for row in shown]) for name, heading in CREDITS.items()],
        ),
        CREDITS,
    )


def chance_chart(table: Table) -> Chart | None:
    visited, labels = _named(table, "chance")
    if not (rows := sorted(visited[:SHOWN_STATES], key=lambda row: -row["chance"])) or not rows[0]["chance"]:
        return None
    chance, low, high = (_column(rows, name) for name in ("chance", "chance_low", "chance_high"))
    chances = Series("Went on to the goal", chance, low, high)
    return Chart(
        f"{percent(rows[0]['chance'])} of the visits to {labels.quoted([rows[0]['state']])} went on to the goal",
        "The observed share of each state's visits that were followed by the goal. It counts those before a trail's "
        "first conversion, in trails that had time to finish. Lines are 95% intervals."
        + cut_note(len(rows), len(visited), "the most visited"),
        table,
        bars([labels.path([row["state"]]) for row in rows], [chances]),
        {"chance": chances.name, "chance_low": "95% interval from", "chance_high": "to", "steps": "Steps to the goal"},
    )
