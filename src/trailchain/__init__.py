"""How much of a user's history decides the next click, and the best small model of it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that the command line starts without DuckDB or NumPy.
_HOMES = {
    "Counts": "counts.counts",
    "Model": "models.model",
    "TrailchainError": "base.errors",
    "Trails": "trails.trails",
    "attribute": "journeys.attribution.attribute",
    "compare": "journeys.comparison.compare",
    "compile": "warehouse.compile",
    "count": "counts.count",
    "export": "warehouse.export",
    "fit": "fitters.fit",
    "load": "query",
    "merge": "counts.merge",
    "mine": "journeys.likeliest_trails.mine",
    "report": "report.study",
    "segment": "journeys.segmentation.segment",
    "sql": "query",
    "sweep": "order.sweep",
    "trail_probability": "journeys.likeliest_trails.mine",
    "trails": "counts.building",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from trailchain.engine.base.errors import TrailchainError as TrailchainError
    from trailchain.engine.counts.building import trails as trails
    from trailchain.engine.counts.count import count as count
    from trailchain.engine.counts.counts import Counts as Counts
    from trailchain.engine.counts.merge import merge as merge
    from trailchain.engine.fitters.fit import fit as fit
    from trailchain.engine.journeys.attribution.attribute import attribute as attribute
    from trailchain.engine.journeys.comparison.compare import compare as compare
    from trailchain.engine.journeys.likeliest_trails.mine import mine as mine
    from trailchain.engine.journeys.likeliest_trails.mine import trail_probability as trail_probability
    from trailchain.engine.journeys.segmentation.segment import segment as segment
    from trailchain.engine.models.model import Model as Model
    from trailchain.engine.order.sweep import sweep as sweep
    from trailchain.engine.query import load as load
    from trailchain.engine.query import sql as sql
    from trailchain.engine.report.study import report as report
    from trailchain.engine.trails.trails import Trails as Trails
    from trailchain.engine.warehouse.compile import compile as compile
    from trailchain.engine.warehouse.export import export as export
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'trailchain' has no attribute {name!r}")
        return getattr(import_module(f"trailchain.engine.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
