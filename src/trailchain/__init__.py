"""How much of a user's history decides the next click, and the best small model of it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that the command line starts without DuckDB or NumPy.
_HOMES = {
    "Counts": "counts.counts",
    "Model": "models.model",
    "TrailchainError": "errors",
    "Trails": "counts.trails",
    "attribute": "journeys.attribution",
    "compare": "journeys.comparison",
    "compile": "warehouse.compiling",
    "count": "counts.counting",
    "export": "warehouse.exporting",
    "fit": "models.fitting",
    "load": "store.loading",
    "merge": "counts.merging",
    "mine": "journeys.mining",
    "report": "report.study",
    "segment": "journeys.segmentation",
    "sql": "store.querying",
    "sweep": "order.sweep",
    "trail_probability": "journeys.mining",
    "trails": "counts.building",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from trailchain.engine.counts.building import trails as trails
    from trailchain.engine.counts.counting import count as count
    from trailchain.engine.counts.counts import Counts as Counts
    from trailchain.engine.counts.merging import merge as merge
    from trailchain.engine.counts.trails import Trails as Trails
    from trailchain.engine.errors import TrailchainError as TrailchainError
    from trailchain.engine.journeys.attribution import attribute as attribute
    from trailchain.engine.journeys.comparison import compare as compare
    from trailchain.engine.journeys.mining import mine as mine
    from trailchain.engine.journeys.mining import trail_probability as trail_probability
    from trailchain.engine.journeys.segmentation import segment as segment
    from trailchain.engine.models.fitting import fit as fit
    from trailchain.engine.models.model import Model as Model
    from trailchain.engine.order.sweep import sweep as sweep
    from trailchain.engine.report.study import report as report
    from trailchain.engine.store.loading import load as load
    from trailchain.engine.store.querying import sql as sql
    from trailchain.engine.warehouse.compiling import compile as compile
    from trailchain.engine.warehouse.exporting import export as export
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'trailchain' has no attribute {name!r}")
        return getattr(import_module(f"trailchain.engine.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
