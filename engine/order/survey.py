"""One pass over the count table that collects all that the full sweep reports."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from trailchain.engine.base.arrays import join_columns, totals
from trailchain.engine.base.progress import stage
from trailchain.engine.counts.counts import Counts
from trailchain.engine.counts.rows import CountRows
from trailchain.engine.counts.tree import Links, grow_tree
from trailchain.engine.order.coverage import Coverage, tested_through
from trailchain.engine.order.criteria import Fluctuations, link_parameters, log_evidence
from trailchain.engine.order.evaluation import Evaluation
from trailchain.engine.order.guesses import Modes, accuracies
from trailchain.engine.order.in_sample import BlockFits, Fit, total_fits
from trailchain.engine.order.significance import Agreement, first_order_agreement, level_agreement
from trailchain.engine.smoothing.held_out import HeldOutBlock, gather, hold_out_block
from trailchain.engine.smoothing.sample import table_threshold
from trailchain.engine.smoothing.tuner import tune

SCORED_ROWS = 250_000
TUNED_ROWS = 20_000


@dataclass(frozen=True)
class Survey:
    """The measurements behind the sweep's rows and its verdict. Lists are by order, from 0."""

    fits: list[Fit]
    evaluation: Evaluation
    accuracies: list[float]  # held out
    p_values: list[float]  # that the order differs from the one below by chance; 0 for order 0
    tested_through: int
    log_evidence: list[float]
    fluctuations: list[float]  # below the top order
    link_parameters: list[float]


@dataclass(frozen=True)
class _Block:
    fits: BlockFits
    modes: Modes
    coverage: Coverage
    links: Links
    log_evidence: list[float]  # from order 1
    agreements: list[Agreement]  # from order 2


def survey(counts: Counts) -> Survey:
    threshold = table_threshold(counts, SCORED_ROWS)
    state, n = counts.db.arrays("order/successors", counts=counts.relation).values()
    fluctuations = Fluctuations(totals(state, n, counts.states + 1), counts.max_order)
    blocks: list[_Block] = []

    def work(rows: CountRows) -> tuple[_Block, HeldOutBlock]:
        tree = grow_tree(rows)
        held, path = hold_out_block(rows, tree, threshold)
        fluctuations.add(tree)
        return _Block(
            BlockFits.of(reversed(tree.levels)),
            Modes.of(path, len(tree.levels), len(held.depth)),
            Coverage.of(rows, tree),
            tree.links(),
            [log_evidence(level.n, level.support, counts.states) for level in tree.levels[1:]],
            [level_agreement(*levels) for levels in pairwise(tree.levels[1:])],
        ), held

    def held_blocks() -> Iterator[HeldOutBlock]:
        for block, held in counts.map_blocks(work):
            blocks.append(block)
            yield held

    held = gather(held_blocks(), counts.states, threshold)
    stage("judging each order on held-out users")
    smoothing = tune(held.sample(TUNED_ROWS))
    links = Links(*join_columns(block.links for block in blocks))
    agreements = [sum(level, Agreement()) for level in zip(*(block.agreements for block in blocks), strict=True)]
    if counts.max_order:
        agreements.insert(0, first_order_agreement(links))
    return Survey(
        total_fits([block.fits for block in blocks], counts.states),
        Evaluation.of(held, smoothing),
        list(accuracies(held, [block.modes for block in blocks], smoothing)),
        [0.0, *(agreement.p_value for agreement in agreements)],
        tested_through([block.coverage for block in blocks]),
        [
            log_evidence(n, n.sum(keepdims=True), counts.states),
            *map(sum, zip(*(block.log_evidence for block in blocks), strict=True)),
        ],
        fluctuations.largest(),
        link_parameters(links, counts.states, counts.max_order),
    )
