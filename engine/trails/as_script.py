"""Writes a plan down as SQL over a table that is never read here."""

from collections.abc import Callable, Mapping
from typing import Any

from trailchain.engine.backends.templates import Script
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.logs.portable import event_columns
from trailchain.engine.trails.groups import OTHER, Grouping, GroupRules, GroupTable, TopStates, as_like
from trailchain.engine.trails.plan import Filter, Plan, microseconds


class AsScript:
    """A backend that adds each step to a script. `relation` names the last SELECT, and states stay text.

    `aliases` has the rows (label, state) of each table that the script expects to find. `made` gives its full name.
    """

    def __init__(self, dialect: str, table: str, plan: Plan, made: Callable[[str], str] = str) -> None:
        texts = [*plan.options.given().values(), *plan.options.outside]
        texts += [name for step in plan.groupings for name in _quoted_in(step)]
        # Indenting would change a user's text that holds a line break.
        self.script = Script(dialect, indented="".join(map(str, texts)).isprintable())
        self.relation, self._made = table, made
        self.aliases: dict[str, list[tuple[str, str]]] = {}
        plan.run(self)

    def cut(self, plan: Plan) -> None:
        script, options = self.script, plan.options
        columns = event_columns(options, script.dialect)
        events = script.view("warehouse/events", table=self.relation, **columns)
        values = {"order_keys": len(columns["order_by"]), "outside": options.outside}
        if options.outside and plan.maps:
            events = script.view("warehouse/outside", events=events, maps=list(map(self._cases, plan.maps)), **values)
        values |= {"gap": microseconds(options.gap), "has_referrer": bool(options.referrer), "shards": 1, "carried": ()}
        cut = script.view("trails/cut", events=events, **values)
        self.relation = script.view("warehouse/kept", trails=cut, refuse_ties=not options.order_by)

    def filter(self, step: Filter) -> None:
        shape = {"row_is_event": True, "tagged": False, "carried": (), "added": None}
        self.relation = self.script.view(step.template, trails=self.relation, **shape, **step.values)

    def group(self, grouping: Grouping, spared: frozenset[str]) -> None:
        values: dict[str, Any] = {
            "aliases": None,
            "spared": sorted(spared - Plan.spared),
            "other": grouping.other if isinstance(grouping, TopStates) else OTHER,
        }
        if isinstance(grouping, GroupRules):
            values["cases"] = self._cases(grouping)
        else:
            labels = sorted(grouping.groups.union(grouping.table if isinstance(grouping, GroupTable) else ()))
            name = f"aliases_{len(self.aliases) + 1}" if self.aliases else "aliases"
            self.aliases[name] = list(zip(labels, grouping.apply(labels), strict=True))
            values["aliases"] = self._made(name)
        self.relation = self.script.view("warehouse/grouped", trails=self.relation, **values)

    def visits(self) -> Mapping[str, int]:
        raise TrailchainError("--top-states cannot apply: a script does not know which states are the commonest.")

    def _cases(self, grouping: Grouping) -> dict[str, Any]:
        """A map as sql/warehouse/macros.sql takes it: each case is a kind of test, its operand and the group."""
        cases: list[tuple[str, Any, str]] = []
        if isinstance(grouping, GroupTable):
            members: dict[str, list[str]] = {}
            for label, group in grouping.table.items():
                members.setdefault(group, []).append(label)
            cases = [("in", labels, group) for group, labels in members.items()]
        elif isinstance(grouping, GroupRules):
            for regex, group in grouping.rules:
                if (like := as_like(regex)) is None and self.script.dialect != "duckdb":
                    raise TrailchainError(
                        f"This model groups states by patterns such as {regex!r}, which each engine reads in its own "
                        "way. Fit it with a --map of states, prefixes or globs."
                    )
                cases.append(("regex", regex, group) if like is None else ("like", like, group))
        return {"cases": cases, "groups": sorted(grouping.groups), "other": OTHER}


def _quoted_in(grouping: Grouping) -> list[str]:
    if isinstance(grouping, GroupRules):
        return [text for rule in grouping.rules for text in rule]
    return [*grouping.table, *grouping.groups] if isinstance(grouping, GroupTable) else []
