"""`report`: the whole study of one log."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from trailchain.engine.base.api import public
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.files import PathLike, check_document, head, writing
from trailchain.engine.base.labels import labels_named
from trailchain.engine.base.options import ReadOptions, Valued
from trailchain.engine.base.progress import stage
from trailchain.engine.base.results import Result, Table, plain
from trailchain.engine.charts.chart import Chart, present
from trailchain.engine.charts.names import one_naming
from trailchain.engine.fitters.fit import fit
from trailchain.engine.journeys.attribution.attribute import attribute
from trailchain.engine.journeys.attribution.result import Attribution
from trailchain.engine.logs.kinds import Log, kind_of
from trailchain.engine.models.goal.names import Goal
from trailchain.engine.models.model import Model
from trailchain.engine.order.count import count
from trailchain.engine.order.sweep import Sweep, sweep
from trailchain.engine.report import answer, memory, size
from trailchain.engine.report.explorer import Explorer
from trailchain.engine.report.flow import flow_chart
from trailchain.engine.report.histories import common_histories
from trailchain.engine.report.page import command, log_name, render_page
from trailchain.engine.report.robustness import Robustness, Sample
from trailchain.engine.report.site_map import site_map
from trailchain.engine.trails.trails import Trails, trails_of

FORMATS = {"order": "d", "gain": "+.2%", "held_out_gain": "+.2%", "held_out_bits": ".4f", "held_out_accuracy": ".2%"}


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """The study of a log. `charts` holds the page's charts by name, and `model` is behind its explorer."""

    sweep: Sweep
    model: Model
    charts: Mapping[str, Chart]
    cases: Sequence[memory.Case]
    attribution: Attribution | None
    html: str
    output: Path | None = None

    @public
    def save(self, file: PathLike, *, force: bool = False) -> None:
        """Writes the page, which needs no network and holds no user ids. Only `force` replaces any other file."""
        check_document(file, ".html", _is_report, [*self.model.files, self.model.arrays.plan.options.map])
        with writing({Path(file): _is_report}) as [draft]:
            draft.write_text(self.html, encoding="utf-8")

    def parts(self) -> list[str | Table]:
        table = Table.of("", self.sweep.orders, FORMATS, "orders")
        wrote = [f"Wrote {self.output}. Open it in a browser."] if self.output else []
        return [self.sweep.input.sentences(), table, answer.verdict_of(self.sweep).text, *wrote]

    def to_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("charts", "cases", "attribution", "output")}
        return self.sweep.to_dict() | dict(plain(own))

    def _repr_html_(self) -> str:
        """The page in a frame, so that its style and scripts keep to themselves."""
        settings = 'title="Report" sandbox="allow-scripts" style="width: 100%; height: 720px; border: 0"'
        return f'<iframe {settings} srcdoc="{html.escape(self.html)}"></iframe>'


@public
def report(
    log: Log,
    output: PathLike | None = None,
    *,
    goal: Goal = None,
    max_order: int | None = None,
    force: bool = False,
    **options: Unpack[Valued],
) -> Report:
    """Studies a log, and writes the page if given an `output`. `log` is Trails, or anything that `trails` reads.

    With a `goal`, a state or several, it adds what leads there. Histories have up to `max_order` states, 5 by default.
    With `force`, the page may replace a file that is not an earlier report.
    """
    reading = ReadOptions.of(options)
    reading.refuse(() if goal is not None else ["value"], "there is no --goal")
    if max_order is not None and max_order < 2:
        raise TrailchainError(f"A report looks for memory, so --max-order must be at least 2, not {max_order}.")
    if output is not None:
        check_document(output, ".html", _is_report, [*getattr(kind_of(log, reading), "files", ()), reading.map])
    trails = trails_of(log, reading)
    # What reading fills in, such as a format's own columns, would not always run as a command.
    given = (trails.plan.options if isinstance(log, Trails) else reading).given()
    made_by = command(trails, given | {"max_order": max_order, "goal": labels_named(goal)})
    with one_naming(trails.labels):
        result = _study(trails, goal, max_order, made_by)
    if output is None:
        return result
    result.save(output)
    return replace(result, output=Path(output))


def _is_report(file: Path) -> bool:
    return (
        head(file, 100).startswith(b"<!doctype html>") and b'<p class="note">Made with trailchain.' in file.read_bytes()
    )


def _study(trails: Trails, goal: Goal, max_order: int | None, made_by: str) -> Report:
    attribution = None if goal is None else attribute(trails, goal)  # first, so that a mistyped goal fails early
    counts = count(trails, max_order=max_order)
    found = sweep(counts)
    verdict, evaluation = answer.verdict_of(found), found.evaluation
    assert evaluation is not None
    model = fit(counts)
    histories = common_histories(model)
    sample = Sample.of(trails, counts)

    charts = dict(found.charts)
    cases: list[memory.Case] = []
    if verdict.order > 1:
        stage("finding where memory matters")
        gains = memory.StateGains(evaluation, verdict.order, counts.labels)
        cases = memory.cases(histories, gains.ranked, counts.labels)
        charts |= present(states=gains.chart(), budget=size.budget_chart(counts, evaluation, verdict))
        if pruning := size.pruning_chart(counts, sample, found.orders[verdict.practical_order]):
            charts["pruning"] = pruning
    skipped = ["The log is too small for these checks."]
    if verdict.causes and verdict.order < 2:
        skipped = ["These checks were not run, as the gain is not memory. Mend its cause first."]
    elif verdict.tested_through > 1:
        robustness = Robustness(sample, found if sample.share == 1 else sweep(sample.counts))
        charts, skipped = charts | robustness.charts, robustness.skipped
    if attribution:
        charts |= attribution.charts

    stage("counting paths")
    top = charts["states"].table.columns if "states" in charts else {"state": [], "share_of_gain": []}
    shares = dict(zip(top["state"], top["share_of_gain"], strict=True))
    goals = [total.state for total in attribution.goals] if attribution else []
    explorer = Explorer.of(trails, model, goals, next(iter(shares), None))
    drawn = {"map": site_map(explorer.levels, trails.labels, shares), "flow": flow_chart(trails)}
    charts |= {name: chart for name, chart in drawn.items() if chart}

    stage("writing the page")
    page = render_page(
        found,
        charts,
        explorer=explorer,
        cases=cases,
        goal=attribution,
        sample=sample.sentence(),
        skipped=skipped,
        grid=trails.plan.options.grid,
        log=log_name(trails),
        command=made_by,
    )
    return Report(found, model, charts, cases, attribution, page)
