"""`attribute`: what leads to a goal."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, Literal, Unpack

import numpy as np

from trailchain.engine.base.api import public
from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.base.errors import TrailchainError, check_whole
from trailchain.engine.base.labels import State, labels_of
from trailchain.engine.base.options import ReadOptions, Valued
from trailchain.engine.base.progress import stage
from trailchain.engine.base.results import Result, Table
from trailchain.engine.base.text import listing, path_text, plural
from trailchain.engine.counts.count import DEFAULT_MAX_ORDER, count_trails
from trailchain.engine.counts.rows import HIGHEST_ORDER, RESET
from trailchain.engine.fitters.fit import fit
from trailchain.engine.journeys.attribution.absorption import REPLICATES, SCALE, GoalChain
from trailchain.engine.journeys.attribution.goals import GoalTotal, GoalTrails, cut_at_goals
from trailchain.engine.journeys.attribution.removal import removal_effects
from trailchain.engine.journeys.members import Members
from trailchain.engine.logs.kinds import Log
from trailchain.engine.models.chain import START
from trailchain.engine.models.contexts import Contexts
from trailchain.engine.models.goal.names import Goal
from trailchain.engine.models.model_arrays import ModelTables
from trailchain.engine.order.significance import student_quantile
from trailchain.engine.order.sweep import sweep
from trailchain.engine.trails.account import Account

RULES = ("first_touch", "last_touch", "linear")
CREDIT = ("conversions", "conversions_low", "conversions_high")
CHANCES = {"state": "", "visits": ",d", "chance": ".1%", "chance_low": ".1%", "chance_high": ".1%", "steps": ".1f"}
FEW_CONVERSIONS = 30
FEWEST_VISITS = 30
LISTED_HISTORIES = 8  # that raise the chance, and as many that lower it


def state_table(states: Sequence[str | None], columns: Mapping[str, Any]) -> Table:
    formats = {"state": "", "removal_effect": ".1%", **dict.fromkeys(CREDIT, ",.1f")}
    formats |= ({"value": ",.2f"} if "value" in columns else {}) | dict.fromkeys(RULES, ",.1f")
    return Table("Credit", {"state": states, **columns}, formats, name="states")


def history_table(histories: Sequence[list[str | None]], columns: Mapping[str, Any]) -> Table:
    formats = {"history": "", "visits": ",d", "chance": ".1%", "last_state_alone": ".1%", "change": "+.1%"}
    title = "Histories that most raise or lower the chance"
    return Table(title, {"history": histories, **columns}, formats, name="histories")


@dataclass(frozen=True)
class Outlook:
    """The chance of reaching a goal after a history, and the `steps` that it takes the trails that do.

    `context` is the part of the history that the log had `visits` to.
    """

    history: list[str]
    context: list[str | None]
    visits: int
    chance: float
    steps: float | None

    def sentence(self) -> str:
        text = f"After {path_text(self.history) or 'the start'}, the chance of reaching the goal is {self.chance:.1%}"
        if self.steps:
            text += f", in {self.steps:.1f} more steps on average"
        if not self.visits:
            return text + "."
        return f"{text}. That rests on {plural(self.visits, 'visit')} to {path_text(self.context)}."


@dataclass(frozen=True)
class Outlooks:
    """The chance and the steps to go from each node of a chain."""

    model: ModelTables
    nodes: Contexts
    support: Ints
    chance: Floats
    steps: Floats
    goals: Sequence[int]

    def after(self, history: Iterable[State], mid_trail: bool) -> Outlook:
        given = labels_of(history, "history")
        names, resolved = list(filter(None, given)), self.model.plan.resolve(given, mid_trail=mid_trail) or [None]
        states = self.model.numbers_of(resolved).tolist()
        if set(states) & set(self.goals):
            return Outlook(names, [], 0, 1.0, 0.0)
        if unseen := [str(n) for n, s in zip(resolved, states, strict=True) if not self.model.visits[s : s + 1].any()]:
            raise TrailchainError(f"No trail visits {listing(unseen)} before a goal. Check the history's spelling.")
        [context] = self.nodes.match([np.array([state]) for state in reversed(states)], 1).tolist()
        length, node = int(np.searchsorted(self.nodes.level_starts, context, "right")) - 1, context - 1
        matched = [self.model.labels[state] for state in states[-length:]]
        steps = float(self.steps[node]) if self.chance[node] else None
        return Outlook(names, matched, int(self.support[node]), float(self.chance[node]), steps)


@dataclass(frozen=True, repr=False, eq=False)
class Attribution(Result):
    """What leads to a goal. Intervals have 95% confidence and treat each `unit` as one piece of evidence."""

    input: Account
    goals: tuple[GoalTotal, ...]
    order: int
    order_from: Literal["verdict", "option"]
    unit: str
    conversions: int
    value: float | None
    conversion_rate: float
    conversion_rate_interval: tuple[float, float]
    steps: float
    states: Table
    histories: Table
    outlooks: Outlooks = field(repr=False)
    asked: Outlook | None = None

    def after(self, history: Iterable[State], *, mid_trail: bool = False) -> Outlook:
        """The outlook of a trail that began with these states, or with `mid_trail` of one that came to them."""
        return self.outlooks.after(history, mid_trail)

    def parts(self) -> list[str | Table]:
        return [
            self.input.sentences(),
            self._summary(),
            self.states,
            self._reading(),
            replace(
                self.states, title="The chance of reaching the goal from each state", formats=CHANCES, name="chances"
            ),
            *([self.histories] if len(self.histories) else [self._no_histories()]),
            *([self.asked.sentence()] if self.asked else []),
        ]

    def _summary(self) -> str:
        low, high = self.conversion_rate_interval
        goals = " or ".join(f"{goal.state} ({goal.conversions:,})" for goal in self.goals)
        text = (
            f"{self.conversions:,} of {plural(self.input.trails, 'trail')} reach "
            f"{goals if self.goals[1:] else self.goals[0].state}: {self.conversion_rate:.2%} "
            f"(95% interval {low:.2%} to {high:.2%}), in {self.steps:.1f} steps on average"
        )
        text += "." if self.value is None else f", for a value of {self.value:,.2f}."
        text += f" The model remembers the last {plural(self.order, 'state') if self.order > 1 else 'state only'}"
        text += ", the practical order of these trails." if self.order_from == "verdict" else "."
        if self.conversions < FEW_CONVERSIONS:
            text += " That is too few conversions to rely on the credit or its intervals."
        return text

    def _reading(self) -> str:
        text = (
            "A removal effect is the share of conversions that would be lost if every trail stopped at that state. "
            "Conversions are credited in proportion to it. That describes paths; it does not prove cause."
        )
        if direct := sum(goal.direct for goal in self.goals):
            text += f" The last three columns leave out {plural(direct, 'trail')} that began at the goal."
        return text

    def _no_histories(self) -> str:
        if self.order == 1:
            return "At order 1 the chance depends on the last state alone. Use --order 2 to compare histories."
        return "No history changes the chance, against its last state alone, by more than luck could."


@public
def attribute(log: Log, goal: Goal = None, *, order: int | None = None, **options: Unpack[Valued]) -> Attribution:
    """Credits the states that lead to `goal`, a state or several. An attribution table needs no goal.

    `log` is Trails, or anything that `trails` reads. `order` defaults to the practical order of the cut trails.
    """
    if order is not None:
        check_whole("order", order, 1, HIGHEST_ORDER)
    found = cut_at_goals(log, goal, ReadOptions.of(options))
    return _attribute(found, Members.of(found.cut, by_user=found.cut.fold_by == "user", valued=found.valued), order)


def _attribute(found: GoalTrails, members: Members, given_order: int | None) -> Attribution:
    db, labels = members.db, found.cut.labels
    grouped = replace(found.cut, relation=members.table, weighted=not members.by_user)
    counts = count_trails(grouped, given_order or DEFAULT_MAX_ORDER, folded=not given_order)
    verdict = None if given_order else sweep(counts).verdict
    order = max(verdict.practical_order, 1) if verdict else counts.max_order
    model = fit(counts, method="fixed", order=order, smoothing="none")
    stage("solving for removal effects")
    replicates = db.view("journeys/replicates", members=members.table, replicates=REPLICATES, scale=SCALE)
    signed = members.count(replicates, order)
    support = model.arrays.distributions.support[model.chain.nodes.distribution[1:]]
    chain = GoalChain(model.chain, support, found.goals, signed)
    # Distinct trails that each have a replicate to themselves give the exact variance of all their copies.
    used = int(np.count_nonzero(np.bincount(signed.fold)))
    margin = _Intervals(used if members.by_user or used == REPLICATES else found.cut.account.trails)

    seen = model.arrays.visits > 0
    entry = model.chain.entry
    conversions = sum(total.conversions for total in found.totals)
    value = math.fsum(total.value or 0 for total in found.totals) if found.valued else None
    effects, effect_replicates = removal_effects(chain)
    columns = {
        "visits": model.arrays.visits,
        **margin.around("chance", np.where(seen, chain.chance[entry], np.nan), chain.chance_replicates[entry]),
        "steps": np.where(seen, chain.steps[entry], np.nan),
        **margin.around("removal_effect", effects, effect_replicates),
        **margin.shares("conversions", effects, effect_replicates, conversions),
        **({} if value is None else margin.shares("value", effects, effect_replicates, value)),
        **_touches(found, replicates, margin),
    }
    shown = np.setdiff1d(np.arange(1, len(labels)), found.goals)
    shown = shown[np.argsort(-effects[shown].round(12), kind="stable")]
    rate = conversions / found.cut.account.trails
    _, low, high = margin.around("", np.array(rate), chain.chance_replicates[START]).values()
    if rate == 1:  # there is no variance to go by
        low = np.array(0.025 ** (1 / conversions))
    return Attribution(
        input=found.whole.account,
        goals=found.totals,
        order=order,
        order_from="verdict" if verdict else "option",
        unit=members.noun,
        conversions=conversions,
        value=value,
        conversion_rate=rate,
        conversion_rate_interval=(float(low), float(high)),
        steps=float(chain.steps[START]),
        states=state_table([labels[state] for state in shown], {name: c[shown] for name, c in columns.items()}),
        histories=_histories(chain, found, margin),
        outlooks=Outlooks(model.arrays, model.chain.nodes, support, chain.chance, chain.steps, found.goals),
    )


class _Intervals:
    """95% intervals from replicates."""

    def __init__(self, units: int) -> None:
        self.quantile = student_quantile(0.975, min(max(units - 1, 1), 1000))

    def of(self, replicates: Floats) -> Floats:
        return np.asarray(self.quantile * np.sqrt(np.square(replicates, dtype=np.float64).sum(axis=-1)))

    def around(self, name: str, share: Floats, replicates: Floats, total: float = 1.0) -> dict[str, Floats]:
        margin = self.of(replicates)
        low, high = np.sort(np.clip([share - margin, share + margin], 0, 1) * total, axis=0)
        return {name: share * total, f"{name}_low": low, f"{name}_high": high}

    def shares(self, name: str, parts: Floats, replicates: Floats, total: float) -> dict[str, Floats]:
        """`total`, which is known, shared in proportion to `parts`."""
        share = parts / parts.sum()
        return self.around(name, share, (replicates - np.outer(share, replicates.sum(axis=0))) / parts.sum(), total)


def _touches(found: GoalTrails, replicates: str, margin: _Intervals) -> dict[str, Floats]:
    """The columns that credit each state by the rules of thumb, such as first and last touch."""
    rows = found.cut.db.arrays("journeys/touches", replicates=replicates, goals=found.goals, valued=found.valued)
    sums = np.zeros((3, len(RULES), len(found.cut.labels), REPLICATES))
    sums[:, rows["rule"], rows["state"], rows["fold"]] = rows["conversions"], rows["signed"] / SCALE, rows["value"]
    touched = sum(total.conversions - total.direct for total in found.totals)
    columns: dict[str, Floats] = {}
    for rule, conversions, signed, value in zip(RULES, *sums, strict=True):
        columns |= margin.shares(rule, conversions.sum(axis=1), signed, touched)
        if found.valued:
            columns[f"{rule}_value"] = value.sum(axis=1)
    return columns


def _histories(goal_chain: GoalChain, found: GoalTrails, margin: _Intervals) -> Table:
    """The histories whose chance is furthest from their last state's, less what noise could explain."""
    chain, chance, replicates = goal_chain.chain, goal_chain.chance, goal_chain.chance_replicates
    common = goal_chain.support >= FEWEST_VISITS
    nodes = np.flatnonzero(common & (goal_chain.length > 1) & ~goal_chain.at_goal & (chain.state != RESET))
    # The best of many histories is lucky, so the margin widens with their number (Bonferroni).
    critical_z = NormalDist().inv_cdf(1 - 0.025 / max(len(nodes), 1))

    def beyond_noise(base: Ints) -> Floats:
        error = margin.of(replicates[nodes] - replicates[base]) / NormalDist().inv_cdf(0.975)
        # A history after which every trail fared alike has no variance of its own.
        unshared = np.maximum(1 / goal_chain.support[nodes] - 1 / goal_chain.support[base], 0)
        floor = np.sqrt(chance[base] * (1 - chance[base]) * unshared) * (chance[nodes] * (1 - chance[nodes]) < 1e-9)
        return np.asarray(np.abs(chance[nodes] - chance[base]) - critical_z * np.maximum(error, floor))

    last, shorter = chain.entry[chain.state[nodes]], chain.nodes.parent[nodes + 1] - 1
    sure = beyond_noise(last)
    # A history that says no more than its shorter form would only repeat that one.
    order = np.argsort(-sure, kind="stable")
    order = order[((sure > 1e-9) & (beyond_noise(shorter) > 1e-9))[order]]
    change = chance[nodes] - chance[last]
    best = np.concatenate([order[sign * change[order] > 0][:LISTED_HISTORIES] for sign in (1, -1)])
    best = best[np.argsort(-change[best], kind="stable")]
    nodes, last = nodes[best], last[best]
    return history_table(
        [[found.cut.labels[state] for state in chain.history(node)] for node in nodes],
        {
            "visits": goal_chain.support[nodes],
            **margin.around("chance", chance[nodes], replicates[nodes]),
            "last_state_alone": chance[last],
            "change": change[best],
            "steps": goal_chain.steps[nodes],
        },
    )
