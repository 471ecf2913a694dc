"""The one shape that every method fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from trailchain.engine.counts.account import Account
from trailchain.engine.files import PathLike
from trailchain.engine.models.chain import Chain, chain_of
from trailchain.engine.models.files import read_model, write_model
from trailchain.engine.models.tables import ModelTables
from trailchain.engine.results import Result, Table, plain
from trailchain.engine.store.container import Saved
from trailchain.engine.text import plural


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


def load_model(saved: Saved) -> Model:
    arrays, about = read_model(saved), saved.metadata
    with saved.reading():
        account = Account(**about["input"] | {"longest_trails": tuple(about["input"]["longest_trails"])})
        model = Model(arrays, str(about["method"]), dict(about["details"]), list(map(str, about["remarks"])), account)
        model.parts()
    return model
