"""What leads to the goal."""

from dataclasses import replace

import numpy as np

from trailchain.engine.base.text import percent
from trailchain.engine.journeys.attribution.attribute import Attribution
from trailchain.engine.report.charts import Chart, clipped, share_bars

SHOWN_STATES = 10
CREDITED_STATES = 6
CREDITS = {"conversions": "By removal effect", "first_touch": "First touch", "last_touch": "Last touch"}


def removal_chart(attribution: Attribution) -> Chart:
    table = attribution.states
    names, effects = (list(table.columns[name][:SHOWN_STATES]) for name in ("state", "removal_effect"))
    formats = {"state": ""} | dict.fromkeys(("removal_effect", "removal_effect_low", "removal_effect_high"), ".1%")
    return Chart(
        f"{percent(effects[0])} of conversions depend on “{clipped(names[0])}”",
        "A state's removal effect is the share of conversions that would be lost if every trail stopped there. It "
        "describes paths, and does not prove cause.",
        replace(table, title="", formats=formats),
        share_bars(names, {"Removal effect": effects}, "Removal effect"),
    )


def credit_chart(attribution: Attribution) -> Chart:
    table = attribution.states
    shares = {label: np.asarray(table.columns[name]) / attribution.conversions for name, label in CREDITS.items()}
    shown = np.sort(np.argsort(-np.max(list(shares.values()), axis=0), kind="stable")[:CREDITED_STATES])
    fair, _, last = shares.values()
    top = int(last.argmax())
    return Chart(
        f"Last touch gives “{clipped(table.columns['state'][top])}” {percent(last[top])} of the credit; "
        f"removal effects give it {percent(fair[top])}",
        "Conversions shared out in proportion to removal effects, or given to the first or the last state on the way.",
        replace(table, title=""),
        share_bars(
            [table.columns["state"][state] for state in shown],
            {label: share[shown].tolist() for label, share in shares.items()},
            "Share of conversions",
        ),
    )
