"""What an order for each state gains, against one order for all."""

from collections.abc import Mapping
from typing import Any

from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent
from trailchain.engine.charts import specs
from trailchain.engine.charts.chart import Chart
from trailchain.engine.charts.specs import BESIDE, CHOSEN, MAIN, line, lines
from trailchain.engine.order.verdict import MODEST

MOST_OF_THE_GAIN = 0.9
FORMATS = {"budget": ",d", "fractional_order": ".2f", "held_out_gain": "+.2%", "gain": "+.2%"}
OWN, COMMON = "An order for each state", "One order for all"


def budget_chart(found: Mapping[str, Any]) -> Chart | None:
    """From the JSON of a budget curve, which is what a saved model keeps. A model also has its own `budget`."""
    curve, fixed = found["curve"], found["fixed_orders"][1:]
    first, held_out = fixed[0], bool(fixed[0]["held_out_bits"])
    if not first["log_likelihood"]:  # order 1 predicts every step
        return None

    def gains(points: list[dict[str, Any]], loss: str) -> list[float]:
        return [1 - point[loss] / first[loss] for point in points]

    loss = "held_out_bits" if held_out else "log_likelihood"
    columns = {name: [point[name] for point in curve] for name in ("budget", "fractional_order")}
    columns |= {"held_out_gain": gains(curve, loss)} if held_out else {}
    columns |= {"gain": gains(curve, "log_likelihood")}
    orders, own, common = columns["fractional_order"], gains(curve, loss), gains(fixed, loss)
    traces = [
        line(OWN, orders, own, MAIN | {"mode": "lines"}),
        line(COMMON, [point["fractional_order"] for point in fixed], common, BESIDE),
    ]
    in_view = [gain for gain in own if gain > 0] + [*common, -max(common) / 4]
    if places := [
        columns["budget"].index(n) for n in (found.get("budget"), found.get("total_order")) if n in columns["budget"]
    ]:
        place = places[0]
        traces.append(line("This model", [orders[place]], [own[place]], CHOSEN))
        in_view.append(own[place])
    caption = "Each state gets its own order, and the aim is nine tenths of the best gain. " + (
        "The orders are chosen in sample and judged held out, so the curve can dip."
        if held_out
        else "Nothing could be held out, so these gains are in sample, where more memory always looks better."
    )
    y = specs.gain_axis(in_view)
    if min(own) < y["range"][0]:
        caption += f" It runs off the bottom, to a loss of {percent(-min(own))}."
    return Chart(
        _title(orders, own, common) if held_out else f"In sample, more memory gains up to {percent(max(own))}",
        caption,
        Table("", columns, {name: FORMATS[name] for name in columns}),
        lines(
            traces, specs.order_axis("Average order of the states") | {"hoverformat": ".2f", "rangemode": "tozero"}, y
        ),
        {"fractional_order": "Average order", "held_out_gain": f"{OWN}, held out", "gain": f"{OWN}, in sample"},
    )


def _title(orders: list[float], own: list[float], common: list[float]) -> str:
    if (best := max(common)) <= 0:
        return "No fixed order predicts new trails better than order 1"
    if best < MODEST:
        return f"There is little to share out: no fixed order gains more than {percent(best)}"
    aim = MOST_OF_THE_GAIN * best
    fixed = next(order for order, gain in enumerate(common, 1) if gain >= aim)
    average = next((order for order, gain in zip(orders, own, strict=True) if gain >= aim), fixed)
    if average <= MOST_OF_THE_GAIN * fixed:
        return f"An average order of {average:.2g} does the work of a fixed order {fixed}"
    return "Giving each state its own order saves little or nothing"
