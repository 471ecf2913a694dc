"""The one shape that every method fits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from trailchain.engine.backends.container import Saved, open_file
from trailchain.engine.base.files import PathLike
from trailchain.engine.base.results import Result, Table, plain
from trailchain.engine.base.text import plural
from trailchain.engine.models.chain import Chain, chain_of
from trailchain.engine.models.model_arrays import ModelTables
from trailchain.engine.models.model_file import read_model, write_model
from trailchain.engine.models.prediction import Prediction, Predictor
from trailchain.engine.models.score import Score, read_like, score
from trailchain.engine.models.simulation import LONGEST_TRAIL, Simulation, draw
from trailchain.engine.models.states import States, describe_states
from trailchain.engine.trails.account import Account


@dataclass(frozen=True, repr=False, eq=False)
class Model(Result):
    """Contexts, matched by longest suffix, that each point to a next-state distribution.

    `details` are the method's own JSON fields, and `remarks` its sentences and tables.
    """

    arrays: ModelTables
    method: str
    details: Mapping[str, Any]
    remarks: Sequence[str | Table]
    input: Account
    files: tuple[Path, ...] = ()  # the training log's, which `save` will not overwrite

    @property
    def labels(self) -> Sequence[str | None]:
        return self.arrays.labels

    @property
    def order(self) -> int:
        """The length of the longest context."""
        return self.arrays.contexts.order

    @property
    def log_likelihood(self) -> float:
        """Of the training log, under the unsmoothed counts."""
        return float(self.arrays.state_log_likelihood.sum())

    @property
    def contexts(self) -> int:
        """Those that only serve to back off are included."""
        return len(self.arrays.contexts)

    @property
    def distributions(self) -> int:
        """Those that only serve to back off are included."""
        return len(self.arrays.distributions)

    @property
    def transitions(self) -> int:
        return len(self.arrays.distributions.n)

    @cached_property
    def chain(self) -> Chain:
        return chain_of(self.arrays.contexts, self.arrays.distributions)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.arrays)

    def predict(self, history: Iterable[Any] = (), *, top: int = 5, mid_trail: bool = False) -> Prediction:
        """What follows a trail that began with these states, or with `mid_trail`, one whose start is unknown."""
        return self._predictor.predict(history, top, mid_trail)

    def score(self, log: Any, *, per_trail: bool = False, **options: Any) -> Score:
        """Loss and accuracy on Counts, or on a log, which is prepared as the training log was."""
        return score(self.arrays, read_like(log, self.arrays.preparation, self.order, per_trail, options), per_trail)

    def simulate(self, trails: int, *, seed: int = 0, max_length: int = LONGEST_TRAIL) -> Simulation:
        """Draws trails along observed transitions only."""
        return Simulation(seed, *draw(self.chain, trails, seed, max_length), self.labels)

    def states(self) -> States:
        whole_order = self.method in ("best", "fixed") and "min_count" not in self.details
        return describe_states(self.arrays, self.chain, whole_order=whole_order)

    def save(self, file: PathLike) -> None:
        """Writes a DuckDB file, which holds no user ids and no paths."""
        remarks = [remark for remark in self.remarks if isinstance(remark, str)]
        about = {"method": self.method, "details": self.details, "remarks": remarks, "input": self.input}
        write_model(self.arrays, plain(about), file, self.files)

    def to_dict(self) -> dict[str, Any]:
        names = ("method", "order", "log_likelihood", "contexts", "distributions", "transitions", "input")
        document = {name: getattr(self, name) for name in names} | {"smoothing": self.arrays.estimator.name}
        return dict(plain(document | dict(self.details)))

    def parts(self) -> list[str | Table]:
        summary = (
            f"The model (method {self.method}, smoothing {self.arrays.estimator.name}) looks back up to "
            f"{plural(self.order, 'state')}. With back-off it has {plural(self.contexts, 'context')}, "
            f"{plural(self.distributions, 'distribution')} and {plural(self.transitions, 'transition')}. "
            f"Its unsmoothed log-likelihood is {self.log_likelihood:,.1f}."
        )
        return [self.input.sentences(), summary, *self.remarks]


def open_model(file: PathLike) -> Model:
    return load_model(open_file(file, "model"))


def load_model(saved: Saved) -> Model:
    arrays, about = read_model(saved), saved.metadata
    with saved.reading():
        account = Account(**about["input"] | {"longest_trails": tuple(about["input"]["longest_trails"])})
        remarks = list(map(str, about["remarks"]))
        model = Model(arrays, str(about["method"]), dict(about["details"]), remarks, account)
        model.parts()
    return model
