"""New names for the states of counts, and the options that counts can still take."""

from collections.abc import Sequence
from dataclasses import replace

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.provenance import RANGE, RESOURCES, comparable, digests, provenance_of
from trailchain.engine.counts.rows import FOLDS
from trailchain.engine.logs.options import SHAPING, ReadOptions, flag
from trailchain.engine.store.counts_file import state_columns
from trailchain.engine.trails.account import Preparation, prepare
from trailchain.engine.trails.groups import OTHER
from trailchain.engine.trails.trails import state_type

Labels = Sequence[str | None]


def with_options(counts: Counts, options: ReadOptions) -> Counts:
    """Applies --map and --top-states. Any other option must be the one that the counts were made with."""
    for name, value in options.given().items():
        if name not in RESOURCES | {"map", "top_states"} and not _agrees(counts, options, name):
            made = counts.preparation.options.get(name)
            how = f"with {flag(name)} {made}" if made else "in another way" if name not in SHAPING else "without it"
            raise TrailchainError(
                f"{flag(name)}{'' if value is True else f' {value}'} cannot apply: these counts were made {how}. "
                "Leave it out, or count the log again."
            )
    mapping = prepare(ReadOptions(map=options.map, encoding=options.encoding), {})
    if mapping.groupings and mapping.groupings[0] not in counts.preparation.groupings:
        counts = relabelled(counts, mapping)
        unmapped = _visits(counts).get(OTHER, 0) / counts.account.events
        counts = replace(counts, account=replace(counts.account, unmapped_share=unmapped))
    if options.top_states is None or options.top_states == counts.preparation.options.get("top_states"):
        return counts
    return relabelled(counts, counts.preparation.top_states(options.top_states, _visits(counts)))


def _visits(counts: Counts) -> dict[str, int]:
    return {str(counts.labels[state]): n for state, n in counts.db.rows("store/visits", counts=counts.table)}


def _agrees(counts: Counts, options: ReadOptions, name: str) -> bool:
    value = comparable(name, getattr(options, name))
    if name == "encoding" and options.map:
        return True
    if name in SHAPING:
        return bool(value == comparable(name, counts.preparation.options.get(name)))
    provenance = provenance_of(counts)
    if name in RANGE:
        edges = [comparable(name, getattr(part, name)) for part in provenance.parts]
        return None not in edges and bool(value == (min if name == "since" else max)(edges))
    return digests(options)[name] == provenance.read_with.get(name)


def relabelled(counts: Counts, later: Preparation) -> Counts:
    """The counts with their states grouped by `later`."""
    names = later.states_of([label for label in counts.labels if label is not None])
    if counts.preparation.options.get("drop_self_loops") and len(set(names)) < len(names):
        raise TrailchainError(
            "These counts were made with --drop-self-loops, and grouping their states would make new self-loops "
            "that only whole trails can drop. Count the log again with all the options."
        )
    labels = [None, *sorted(set(names))]
    return replace(
        counts,
        table=added_up(counts.db, [(counts.table, [None, *names], 0)], labels, counts.max_order),
        labels=labels,
        account=replace(counts.account, states=len(labels) - 1),
        preparation=counts.preparation.then(later),
        provenance=provenance_of(counts),
    )


def added_up(db: Database, parts: Sequence[tuple[str, Labels, int]], labels: Labels, order: int) -> str:
    """One table over `labels`. Each part is a count table, the label of each of its states, and a turn of its folds."""
    number = {label: state for state, label in enumerate(labels)}
    values = [
        {"counts": table, "mapping": db.constants([number[label] for label in own], "integer"), "turn": turn}
        for table, own, turn in parts
    ]
    narrowest = state_type(len(labels) - 1)
    return db.table("store/regrouped", parts=values, columns=state_columns(order), state_type=narrowest, folds=FOLDS)
