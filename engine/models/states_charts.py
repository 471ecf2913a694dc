"""The charts of a model's states: visits, the gain from memory, exits and PageRank."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trailchain.engine.base.arrays import Floats, Ints
from trailchain.engine.base.results import Table
from trailchain.engine.base.text import percent
from trailchain.engine.charts.bars import Label, Labels, Series, bars
from trailchain.engine.charts.chart import Chart, cut_note, present

SHOWN_STATES = 12
NEGLIGIBLE_BITS = 0.005  # a visit, over all the states


def states_charts(table: Table) -> dict[str, Chart]:
    """`table` has the most visited first."""
    states = _States(table)
    return present(visits=states.visits(), memory=states.memory(), exits=states.exits(), pagerank=states.pagerank())


def _largest(values: Floats) -> Ints:
    return np.argsort(-values, kind="stable")[:SHOWN_STATES]


class _States:
    def __init__(self, table: Table) -> None:
        self._table, self._columns = table, table.columns
        self._saved = np.nan_to_num(self._columns["memory_gain"] * self._columns["visits"])
        drawn = map(_largest, (self._columns["visits"], self._saved, self._columns["pagerank_with_memory"]))
        self._labels = Labels(self._columns["state"][rows] for rows in drawn)

    def _quoted(self, row: int) -> str:
        return self._labels.quoted([self._columns["state"][row]])

    def _rows(self, rows: Ints) -> list[Label]:
        return [self._labels.path([state]) for state in self._columns["state"][rows]]

    def _numbers(self, rows: Ints, names: Sequence[str]) -> Table:
        formats = {name: self._table.formats[name] for name in ("state", "visits", *names)}
        return replace(self._table, columns={name: self._columns[name][rows] for name in formats}, formats=formats)

    def visits(self) -> Chart:
        visits = self._columns["visits"]
        rows = _largest(visits)
        shares = (visits[rows] / visits.sum()).tolist()
        texts = [f"{percent(share)} · {n:,}" for share, n in zip(shares, visits[rows].tolist(), strict=True)]
        return Chart(
            f"{self._quoted(rows[0])} has {percent(shares[0])} of the {int(visits.sum()):,} visits",
            "Each state's observed share of the visits in the log that the model learnt from."
            + cut_note(len(rows), len(visits), "the most visited"),
            self._numbers(rows, []),
            bars(self._rows(rows), [Series("Share of visits", shares, texts=texts)]),
        )

    def memory(self) -> Chart | None:
        gain, visits, saved = self._columns["memory_gain"], self._columns["visits"], self._saved
        if not (rows := _largest(saved)[: int((saved > 0).sum())]).size:
            return None
        title = f"Memory saves most at {self._quoted(rows[0])}: {gain[rows[0]]:.2g} bits a visit"
        if saved.sum() < NEGLIGIBLE_BITS * visits.sum():
            title = f"Over all the states, memory saves under {NEGLIGIBLE_BITS} bits a visit"
        texts = [f"{saved[row]:,.0f} · {gain[row]:.3f} each" for row in rows]
        return Chart(
            title,
            "The bits that the model's longest histories save over order 1 on held-out users: in all of a state's "
            "visits, and in each. A small saving could be luck."
            + cut_note(len(rows), len(saved), "those where it saves most"),
            self._numbers(rows, ["memory_gain"]),
            bars(self._rows(rows), [Series("Bits saved", saved[rows].tolist(), texts=texts)]),
            {"memory_gain": "Bits saved at each"},
        )

    def exits(self) -> Chart:
        rates, visits = self._columns["exit_rate"], self._columns["visits"]
        rows = _largest(rates[:SHOWN_STATES])  # a rare state's rate says little
        return Chart(
            f"{percent(rates[rows[0]])} of the visits to {self._quoted(rows[0])} end the trail",
            "The observed share of each state's visits that are the last of their trail."
            + cut_note(len(rows), len(visits), "the most visited"),
            self._numbers(rows, ["exit_rate"]),
            bars(self._rows(rows), [Series("Exit rate", rates[rows].tolist())]),
        )

    def pagerank(self) -> Chart:
        headings = {"pagerank_with_memory": "By the model", "pagerank": "From the current step alone"}
        ranks = self._columns["pagerank_with_memory"]
        rows = _largest(ranks)
        return Chart(
            f"The model ranks {self._quoted(rows[0])} first, with a PageRank of {percent(ranks[rows[0]])}",
            "Where a surfer who follows the model, and sometimes jumps at random, would spend their time. These are "
            "not observed shares." + cut_note(len(rows), len(ranks), "the highest"),
            self._numbers(rows, list(headings)),
            bars(
                self._rows(rows), [Series(words, self._columns[key][rows].tolist()) for key, words in headings.items()]
            ),
            headings,
        )
