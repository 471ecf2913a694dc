"""Opens a saved file of either kind."""

from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.saved import load_counts
from trailchain.engine.files import PathLike
from trailchain.engine.models.model import Model, load_model
from trailchain.engine.store.container import open_file


def load(file: PathLike) -> Counts | Model:
    """Reads saved counts or a saved model. The file is not kept open."""
    saved = open_file(file)
    return load_counts(saved) if saved.kind == "counts" else load_model(saved)
