"""From the column options to SQL: names as typed, expressions, and the usual names when nothing is given."""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import duckdb

from trailchain.engine.backends.duck import Database
from trailchain.engine.backends.templates import identifier, render
from trailchain.engine.base.errors import TrailchainError, flag
from trailchain.engine.base.options import NONE, ReadOptions
from trailchain.engine.base.text import listing
from trailchain.engine.logs.comparisons import ARITHMETIC, BEFORE_RANKED, as_number, tokens_of, with_exact_equality
from trailchain.engine.logs.names import usual_column
from trailchain.engine.logs.portable import as_recorded, is_name
from trailchain.engine.logs.source import Source

ROLES = ("user", "session", "time", "state", "order_by", "weight", "unique")
SAMPLED_ROWS = 2000
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_INTERNAL = ("_position", "_dropped", "_row")


class Columns:
    def __init__(self, db: Database, source: Source) -> None:
        self.db, self.source = db, source
        self.types = db.columns(source.relation)
        self.names = [name for name in self.types if name not in _INTERNAL]
        self._known_types = {identifier(name): kind for name, kind in self.types.items()}

    @cached_property
    def first_rows(self) -> dict[str, list[str]]:
        """How each column's values begin in the first rows, where it has any."""
        rows = self.db.rows("logs/first_rows", table=self.source.relation, names=self.names)
        return {name: list(filter(None, values)) for name, *values in zip(self.names, *rows, strict=True)}

    @cached_property
    def firsts(self) -> dict[str, str]:
        return {name: values[0] if values else "" for name, values in self.first_rows.items()}

    def named(self, given: str) -> str | None:
        return next((name for name in self.types if name.strip().lower() == given.strip().lower()), None)

    def usual(self, role: str, taken: Container[str | None] = ()) -> str | None:
        return usual_column(self.names, role, taken)

    def recall(self, options: ReadOptions, roles: Iterable[str]) -> ReadOptions:
        """Fills in the columns that a model's log was read with, for these roles, as far as this log has them."""
        earlier = {role: text for role, text in options.earlier.items() if role in roles and self.has(role, text)}
        if earlier.get("time") == NONE and "order_by" in options.earlier.keys() - earlier.keys():
            del earlier["time"]  # only the order that this log lacks made the time needless
        if "time" in earlier:
            earlier |= {name: text for name, text in options.earlier.items() if name.startswith("time_")}
        return options.with_defaults(earlier)

    def has(self, role: str, text: str) -> bool:
        try:
            return text == NONE or bool(self.expressions(role, text))
        except TrailchainError:
            return False

    def recorded(self, given: str) -> str:
        """An option's column as the log spells it, in a form that any engine reads, or else its expression."""
        if name := self.named(given):
            return as_recorded(name)
        if given.lower() == NONE:
            return NONE
        return f"({given})" if is_name(given) and '"' not in given else given

    def carried(self, options: ReadOptions) -> list[tuple[str, str, str]]:
        """For each column that is to stay beside its event: its name in the relation, its own name, and its SQL."""
        wanted = [given for given in options.carry if given != "time"]
        return [
            (f"carried_{number}", self.named(given) or given, self.expression(options.named("carry"), given))
            for number, given in enumerate(wanted, 1)
        ]

    def expression(self, role: str, given: str) -> str:
        """SQL for an option that is a column, or else an expression."""
        if name := self.named(given):
            if name in self.source.flawed:
                raise TrailchainError(f"The column {name!r} {self.source.flawed[name]}.")
            return identifier(name)
        cause = ""
        for exact, everywhere in ((True, False), (False, False), (False, True)):
            try:
                duckdb.SQLExpression(given)  # one expression, not statements
                sql = with_exact_equality(given) if exact and self._reads_text(given) else given
                sql = f"({self._with_numbers(sql, everywhere)}{chr(10) * ('--' in given)})"
                self.type_of(sql)
            except (TrailchainError, duckdb.Error) as error:
                cause = cause or str(error).split("\n")[0].removeprefix("Parser Error: ")
            else:
                return sql
        detail = "" if re.fullmatch(r"[\w ]*", given) else f" ({cause})"
        raise TrailchainError(
            f"{flag(role)} {given!r} is neither a column nor a valid SQL expression{detail}. "
            f"The log has {listing(self.names)}."
        )

    def _reads_text(self, expression: str) -> bool:
        names = (self.named(token.strip().strip('"')) for token in tokens_of(expression))
        return any(re.search("VARCHAR|JSON|ENUM", self.types[name]) for name in names if name)

    def _with_numbers(self, expression: str, everywhere: bool) -> str:
        """Text files give only text, so a column of numbers is cast where it is calculated with or ranked."""
        if not self.source.from_text:
            return expression
        tokens = tokens_of(expression)
        words = ["", "", *(token.strip().lower() for token in tokens), "", ""]
        for place, token in enumerate(tokens):
            far_left, left, word, right, far_right = words[place : place + 5]
            calculated = (left in ARITHMETIC and far_left[:1] != "'") or (right in ARITHMETIC and far_right[:1] != "'")
            name = self.named(word.strip('"')) if "." not in (left, right) and right != "(" else None
            ranked = BEFORE_RANKED.search(" ".join(words[: place + 2]))
            if name and (calculated or ranked or everywhere) and self.holds_numbers(identifier(name)):
                tokens[place] = as_number(token, self.sample(self.label(identifier(name))), divided="//" in words)
        return "".join(tokens)

    def holds_numbers(self, sql: str) -> bool:
        sample = self.sample(self.label(sql))
        return 2 * sum(bool(NUMBER.fullmatch(item)) for item in sample) > len(sample)

    def expressions(self, role: str, given: str) -> list[str]:
        """SQL for each of an option's columns or expressions, which commas separate."""
        if self.named(given):
            return [self.expression(role, given)]
        found, pending = [], []
        for piece in given.split(","):
            pending.append(piece)
            with suppress(TrailchainError):
                found.append(self.expression(role, ",".join(pending)))
                pending = []
        return [*found, self.expression(role, ",".join(pending).strip())] if pending else found

    def type_of(self, sql: str) -> str:
        if sql not in self._known_types:
            self._known_types[sql] = self.db.columns(f"select {sql} as value from {self.source.relation}")["value"]
        return self._known_types[sql]

    def label(self, sql: str) -> str:
        return render("logs/label", value=sql, type=self.type_of(sql))

    def text(self, role: str, given: str) -> str:
        """SQL for an option whose values are labels."""
        sql = self.expression(role, given)
        if self.type_of(sql).endswith("]"):
            raise TrailchainError(f"{flag(role)} {given!r} holds lists. For a trail in each row, use --path.")
        return self.label(sql)

    def key(self, role: str, given: str) -> str:
        """Like `text`, but whole numbers stay as they are, since they group faster."""
        sql = self.expression(role, given)
        return sql if self.type_of(sql).endswith(("INT", "INTEGER")) else self.text(role, given)

    def sample(self, sql: str) -> list[Any]:
        return [
            value for (value,) in self.db.rows("logs/sample", table=self.source.relation, value=sql, rows=SAMPLED_ROWS)
        ]
