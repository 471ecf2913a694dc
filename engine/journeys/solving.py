"""Solves x = M·x + b for many right-hand sides at once, each with its own nodes blocked.

M is sparse and leaks, so its powers tend to zero. Factoring it fills in on most click graphs, so the solver iterates
(conjugate residuals on a power of M) and factors only what is left unsolved, which is long paths with few branches.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from trailchain.engine.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Cells = tuple[Ints, Ints]  # (node, column) pairs
NO_CELLS: Cells = (np.arange(0), np.arange(0))

# Each round corrects the one before. The first is in single precision, which halves the memory traffic.
POWERS = (5, 8, 24, 64)
DIRECTIONS = 12
SINGLE_PRECISION = 2e-7


@dataclass(frozen=True)
class Walk:
    """With K zeroing the blocked cells, M is K·matrix. For a `forward` walk, whose matrix is transposed, matrix·K."""

    matrix: "csr_array"
    forward: bool = False

    @cached_property
    def _single(self) -> "csr_array":
        single: csr_array = self.matrix.astype(np.float32)
        return single

    def step(self, x: Floats, blocked: Cells = NO_CELLS) -> Floats:
        matrix = self._single if x.dtype == np.float32 else self.matrix
        moved: Floats
        if not self.forward:
            moved = matrix @ x
            moved[blocked] = 0
            return moved
        held, x[blocked] = x[blocked], 0
        moved = matrix @ x
        x[blocked] = held
        return moved

    def solve(self, b: Floats, tolerance: float, blocked: Cells = NO_CELLS) -> tuple[Floats, Floats]:
        """x and its residual, which in each column is at most `tolerance` times as long as b."""
        size = _lengths(b)
        x, residual, left = np.zeros_like(b), b, size
        for power in POWERS:
            if (left <= tolerance * size).all():
                return x, residual
            first, scale = power == POWERS[0], np.where(left > 0, left, 1)
            enough = np.maximum(tolerance * size / scale / 2, SINGLE_PRECISION)
            scaled = np.divide(residual, scale, dtype=np.float32 if first else np.float64)
            x += scale * self._iterate(scaled, enough, power, blocked)
            residual = self._residual(x, b, blocked)
            left = _lengths(residual)
        for column in np.flatnonzero(left > tolerance * size):
            x[:, column] = self._factored(b[:, column], blocked[0][blocked[1] == column])
        return x, self._residual(x, b, blocked)

    def _residual(self, x: Floats, b: Floats, blocked: Cells) -> Floats:
        residual = self.step(x, blocked)
        residual += b
        residual -= x
        return residual

    def _iterate(self, residual: Floats, enough: Floats, power: int, blocked: Cells) -> Floats:
        """Solves (1 − M^power)·z = residual, and gives (1 + M + … + M^(power − 1))·z."""
        z, scratch = np.zeros_like(residual), np.empty_like(residual)
        directions: list[tuple[Floats, Floats, Floats]] = []
        while len(directions) < DIRECTIONS and (going := _lengths(residual) > enough).any():
            direction, image = residual.copy(), residual
            for _ in range(power):
                image = self.step(image, blocked)
            np.subtract(residual, image, out=image)
            for earlier, its_image, its_inverse in directions:
                overlap = _dots(image, its_image) * its_inverse
                image -= np.multiply(its_image, overlap, out=scratch)
                direction -= np.multiply(earlier, overlap, out=scratch)
            square = _dots(image, image)
            inverse = np.divide(1, square, out=np.zeros_like(square), where=going & (square > 1e-30))
            length = _dots(image, residual) * inverse
            z += np.multiply(direction, length, out=scratch)
            residual -= np.multiply(image, length, out=scratch)
            directions.append((direction, image, inverse))
        x = z
        for _ in range(power - 1):
            x = self.step(x, blocked)
            x += z
        return x

    def _factored(self, b: Floats, blocked: Ints) -> Floats:
        from scipy.sparse import diags_array, eye_array
        from scipy.sparse.linalg import spsolve

        kept = diags_array(np.isin(np.arange(len(b)), blocked, invert=True).astype(np.float64))
        moves = self.matrix @ kept if self.forward else kept @ self.matrix
        return np.asarray(spsolve((eye_array(len(b)) - moves).tocsc(), b), np.float64)


def _dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("nc,nc->c", a, b))


def _lengths(a: Floats) -> Floats:
    return np.sqrt(_dots(a, a))
