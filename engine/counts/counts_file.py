"""Reads a counts file."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from trailchain.engine.backends.container import Saved
from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import stage
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.provenance import Provenance
from trailchain.engine.counts.rows import FOLDS, HIGHEST_ORDER
from trailchain.engine.logs.options import SHAPING, ReadOptions
from trailchain.engine.store.counts_file import state_columns
from trailchain.engine.trails.account import Account, Preparation
from trailchain.engine.trails.trails import state_type


def load_counts(saved: Saved, db: Database | None = None) -> Counts:
    stage("loading counts")
    db = db or Database()
    with saved.reading():
        about = saved.metadata
        order, account = int(about["max_order"]), _account(about["account"])
        if not 0 <= order <= HIGHEST_ORDER or about["fold_by"] not in ("user", "trail", None):
            raise ValueError("its order or its kind of folds is impossible")
        names = saved.copy(db, "labels", {"id": "integer", "label": "varchar"})
        [(labels,)] = db.execute(f"select list(label order by id) from {names}")
        if labels != [None, *sorted(set(labels[1:]))] or len(labels) != account.states + 1:
            raise ValueError("its labels are not those of its states")
        columns = dict.fromkeys(state_columns(order), state_type(account.states))
        table = saved.copy(db, "counts", columns | {"fold": "utinyint", "n": "bigint"})
        if checked_totals(db, table, order, account.states) != (account.events, account.trails):
            raise ValueError("its counts do not add up to its totals")
        preparation = Preparation.from_json(about["preparation"])
        options = ReadOptions.of({name: value for name, value in preparation.options.items() if name in SHAPING})
        provenance = Provenance.from_json(about["provenance"])
        for part in provenance.parts:
            part.span()
    return Counts(db, table, order, labels, account, options, preparation, about["fold_by"], (saved.path,), provenance)


def checked_totals(db: Database, table: str, order: int, states: int) -> tuple[int, int]:
    """The events and trails of a count table from outside, which must be one that trails could have made."""
    values = {"order": order, "columns": state_columns(order), "states": states, "folds": FOLDS}
    [(events, trails, in_range, balanced)] = db.rows("store/soundness", counts=table, **values)
    if not (events and trails):
        raise TrailchainError("no trail is counted from its start to its end")
    if not in_range:
        raise TrailchainError(f"n must be above 0, fold from 0 to {FOLDS - 1}, and each state a known one")
    if not balanced:
        raise TrailchainError("rows are missing or repeated: some history is left more often than it is reached")
    return events, trails


def _account(document: Mapping[str, Any]) -> Account:
    """Later versions may add figures without changing the format."""
    known = {item.name: document[item.name] for item in fields(Account) if item.name in document}
    known |= {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
    account = Account(**known)
    account.sentences()
    return account
