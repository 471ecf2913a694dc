"""The set-partitioning program: choose at most t sets that cover every context, at the least cost."""

from dataclasses import dataclass

import highspy
import numpy as np

from trailchain.engine.arrays import Bools, Floats, Ints
from trailchain.engine.models.compression.clock import Clock


@dataclass(frozen=True)
class Duals:
    prizes: Floats  # for covering each context
    class_price: float
    shares: Floats  # how much of each set the solution uses


def relaxed(sets: Bools, losses: Floats, size: int, clock: Clock) -> Duals | None:
    """Solves the linear program. Interior duals, without crossover, need far fewer rounds of pricing."""
    program = _program(sets, losses, size, clock)
    for option, value in {"solver": "ipm", "run_crossover": "off", "presolve": "off"}.items():
        program.setOptionValue(option, value)
    program.setOptionValue("ipm_optimality_tolerance", 1e-11)
    program.run()
    clock.check()
    solution = program.getSolution()
    duals = np.array(solution.row_dual)
    if not solution.dual_valid or not np.isfinite(duals).all():
        return None
    return Duals(duals[:-1], max(-duals[-1], 0.0), np.array(solution.col_value))


def integral(sets: Bools, losses: Floats, size: int, clock: Clock) -> tuple[Ints | None, float]:
    """The best classes found among these sets, and a lower bound on the loss of any that they can form."""
    program = _program(sets, losses, size, clock)
    program.changeColsIntegrality(len(sets), np.arange(len(sets), dtype=np.int32), np.ones(len(sets), np.uint8))
    program.setOptionValue("mip_rel_gap", 0.0)
    program.run()
    solution = program.getSolution()
    finished = program.getModelStatus() in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kTimeLimit)
    chosen = sets[np.array(solution.col_value) > 0.5] if solution.value_valid else None
    return None if chosen is None else chosen.argmax(axis=0), program.getInfo().mip_dual_bound if finished else 0.0


def _program(sets: Bools, losses: Floats, size: int, clock: Clock) -> highspy.Highs:
    """Covering does as well as partitioning, since a set loses no more once a context leaves it."""
    clock.check()
    count, contexts = sets.shape
    program = highspy.Highs()  # type: ignore[no-untyped-call]
    program.silent()
    program.setOptionValue("time_limit", clock.left)
    lower, upper = np.append(np.ones(contexts), -np.inf), np.append(np.full(contexts, np.inf), size)
    program.addRows(contexts + 1, lower, upper, 0, np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0))
    columns, rows = np.nonzero(np.column_stack([sets, np.ones(count, bool)]))
    starts = np.searchsorted(columns, np.arange(count)).astype(np.int32)
    unbounded = np.full(count, np.inf)
    program.addCols(
        count, losses.tolist(), np.zeros(count), unbounded, len(rows), starts, rows.astype(np.int32), np.ones(len(rows))
    )
    return program
