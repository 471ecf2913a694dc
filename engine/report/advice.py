"""What to do about a verdict, most pressing first. Every figure is one that a chart of the page holds."""

from collections.abc import Sequence

from trailchain.engine.base.text import percent
from trailchain.engine.charts.names import Names
from trailchain.engine.counts.rows import HIGHEST_ORDER
from trailchain.engine.order.causes.shares import Cause
from trailchain.engine.order.sweep import OrderRow
from trailchain.engine.order.verdict import MENTIONED, NEARLY_ALL, Verdict
from trailchain.engine.report.memory import Case, StateGains

NAMED_STATES = 3
FEW_STATES = 10  # too few to be worth grouping
# A few states stand out if they hold this much of the gain, and at most `OF_VISITS` as much of the visits.
EXTENTS, OF_VISITS = {"almost only": 0.8, "mostly": 0.5}, 0.8


def with_memory(
    orders: Sequence[OrderRow], verdict: Verdict, gains: StateGains | None, cases: Sequence[Case]
) -> list[str]:
    others = [cause for cause in verdict.causes if cause.share >= MENTIONED and not cause.is_memory]
    steps = [_order_to_use(orders, verdict), *([_where(gains, cases)] if gains else [])]
    if verdict.size != "negligible":
        if verdict.causes and verdict.causes[0].cause == "going_back":
            steps.append("Try `fit --method adaptive` too: it knows all the states that a trail has visited.")
        if verdict.limited_by == "max_order" and verdict.max_order < HIGHEST_ORDER:
            steps.append(f"To see where the gain stops, try a --max-order above {verdict.max_order}.")
    if "filter" in verdict.unchecked and verdict.filters:
        steps.append(f"Try other settings of {' and '.join(verdict.filters)}, which may have made some of this memory.")
    pressing = [cause for cause in others if cause is verdict.causes[0]]
    return [*map(_remedy, pressing), *_left_out(verdict), *steps, *map(_remedy, others[len(pressing) :])]


def with_other_causes(verdict: Verdict) -> list[str]:
    causes = [cause for cause in verdict.causes if cause.share >= MENTIONED]
    again = " Run the report again once the cause is dealt with, as it may hide a little real memory."
    return [
        *map(_remedy, causes),
        *_left_out(verdict),
        "Do not build a model with memory on this gain." + again * any(cause.remedy for cause in causes),
    ]


def without_memory(verdict: Verdict, states: int) -> list[str]:
    use = "Use the current step alone, as `fit --max-order 1` does: this log makes no case for remembering more."
    return [use, *_left_out(verdict), *([] if verdict.markovian else [_more_data(verdict, states)])]


def when_undecided(verdict: Verdict, states: int) -> list[str]:
    return [
        _more_data(verdict, states),
        "Until then, draw no conclusion about memory. The counts on this page still hold.",
    ]


def _order_to_use(orders: Sequence[OrderRow], verdict: Verdict) -> str:
    order = verdict.practical_order
    if verdict.size == "negligible":
        return (
            "Use the current step alone, unless every bit counts: memory cuts surprise by only "
            f"{percent(verdict.memory_gain)}."
        )
    text = f"Use the last {order} steps, as `fit --max-order {order}` does."
    if verdict.left_out:  # the charts then hold no figure for it
        return text
    return f"{text} On new trails they cut surprise by {percent(orders[order].held_out_gain or 0)}."


def _where(gains: StateGains, cases: Sequence[Case]) -> str:
    names = Names(gains.names)
    for extent, least in EXTENTS.items():
        for count in range(1, min(NAMED_STATES, len(gains.names)) + 1):
            share, visits = sum(gains.shares[:count]), sum(gains.visits[:count])
            if share >= least and visits <= OF_VISITS * share:
                *others, last = map(names.quoted, gains.names[:count])
                where = f"{', '.join(others)} and {last}" if others else last
                example = _example(gains, cases, named_last=not others)
                return f"History matters {extent} at {where} ({percent(share)} of the gain).{example}"
    top = f"The largest part of the gain, {percent(gains.shares[0])}, is at {names.quoted(gains.names[0])}."
    extent = "broadly" if gains.shares[0] < EXTENTS["mostly"] else "where the visits are"
    return f"History matters {extent}. {top}{_example(gains, cases, named_last=True)}"


def _example(gains: StateGains, cases: Sequence[Case], *, named_last: bool) -> str:
    """The clearest case at the state that gains most."""
    if not cases or cases[0].more.history[-1] != gains.names[0]:
        return ""
    case, names = cases[0], Names()
    more, less = (
        " › ".join("the start" if state is None else names.quoted(state) for state in side.history[:-1])
        for side in (case.more, case.less)
    )
    does = "leave"
    if case.next is not None:
        here, back = case.next == case.more.history[-1], case.next in case.more.history
        does = "stay" if here else f"go {'back ' * back}to {names.quoted(case.next)}"
    if case.more.history[:-1] == [case.next] and does.startswith("go back"):
        more = "it"
    return (
        f" {'There' if named_last else f'At {names.quoted(gains.names[0])}'}, {percent(case.more.share)} {does} "
        f"if they came from {more}, and {percent(case.less.share)} if from {less}."
    )


def _remedy(cause: Cause) -> str:
    remedy = f"; {cause.remedy}" * bool(cause.remedy)
    return f"Allow for {cause.what}: that is {cause.share:.0%} of the gain, and not memory{remedy}."


def _left_out(verdict: Verdict) -> list[str]:
    return [f"Run the report again without {one.what}; {one.remedy}." for one in verdict.left_out if one.remedy]


def _more_data(verdict: Verdict, states: int) -> str:
    if verdict.folds < 2:
        return "Add trails, or cut long ones into visits with --gap."
    if verdict.short[1] >= NEARLY_ALL:
        return "To learn more, read longer trails: a longer log, or one that is not cut into short sessions."
    grouping = ", or group the states with --map or --top-states" * (states > FEW_STATES)
    return f"To learn more, read a log with more trails{grouping}."
