"""Reads a counts file."""

from trailchain.engine.backends.container import Saved
from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.progress import stage
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.examiner import Examined
from trailchain.engine.counts.provenance import Part
from trailchain.engine.counts.rows import HIGHEST_ORDER, state_columns
from trailchain.engine.trails.account import Account
from trailchain.engine.trails.plan import Plan
from trailchain.engine.trails.tally import FOLDS, state_type


def load_counts(saved: Saved) -> Counts:
    """Copies the counts into the database that has their file open, and closes the file."""
    stage("loading counts")
    db = saved.db
    with saved.reading():
        about = saved.metadata
        order, account = int(about["max_order"]), Account.from_json(about["account"])
        if not 0 <= order <= HIGHEST_ORDER or about["fold_by"] not in ("user", "trail", None):
            raise ValueError("its order or its kind of folds is impossible")
        names = saved.copy("labels", {"id": "integer", "label": "varchar"})
        [(labels,)] = db.execute(f"select list(label order by id) from {names}")
        if labels != [None, *sorted(set(labels[1:]))] or len(labels) != account.states + 1:
            raise ValueError("its labels are not those of its states")
        columns = dict.fromkeys(state_columns(order), state_type(account.states))
        table = saved.copy("counts", columns | {"fold": "utinyint", "n": "bigint"})
        totals = checked_totals(db, table, order, account.states) if db.size(table) else (0, 0)
        if totals != (account.events, account.trails):
            raise ValueError("its counts do not add up to its totals")
        # Format 1 kept the digests of the options beside the parts.
        plan = Plan.from_json({"read_with": about["provenance"].get("read_with"), **about["preparation"]})
        parts = tuple(Part(**part) for part in about["provenance"]["parts"])
        min(part.span() for part in parts)  # fails if they are malformed
        examiner = Examined(list(causes)) if (causes := about["provenance"].get("causes")) else None
    saved.close()
    return Counts(db, table, order, labels, account, plan, about["fold_by"], (saved.path,), parts, examiner=examiner)


def checked_totals(db: Database, table: str, order: int, states: int) -> tuple[int, int]:
    """The events and trails of a count table from outside, which must be one that trails could have made."""
    values = {"order": order, "columns": state_columns(order), "states": states, "folds": FOLDS}
    [(events, trails, in_range, balanced)] = db.rows("counts/soundness", counts=table, **values)
    if not (events and trails):
        raise TrailchainError("no trail is counted from its start to its end")
    if not in_range:
        raise TrailchainError(f"n must be above 0, fold from 0 to {FOLDS - 1}, and each state a known one")
    if not balanced:
        raise TrailchainError("rows are missing or repeated: some history is left more often than it is reached")
    return events, trails
