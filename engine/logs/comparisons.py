"""Makes numbers that are stored as text behave as numbers in a user's SQL expression."""

import re
from collections.abc import Sequence

import duckdb

ARITHMETIC = {"<", ">", "<=", ">=", "+", "-", "*", "/", "//", "%", "between"}
BEFORE_RANKED = re.compile(r"\b((greatest|least|min|max) \(|order by)( [^()]+ ,)?$")
_PLAIN_NUMBER = re.compile(r"[0-9]{1,26}(\.[0-9]{0,12})?|\.[0-9]{1,12}")
_WHOLE = re.compile(r"[-+]?[0-9]+")
_PAST_DOUBLES = re.compile(r"[-+]?[0-9]{16,38}")
_EQUALS = r"(=|==|<>|!=|is (not )?distinct from)"
_BEFORE_EQUATED = re.compile(rf"(\s({_EQUALS}|in \(|when)|\bnullif \( [^()]+ ,)( [-+])?$")
_AFTER_EQUATED = re.compile(rf"{_EQUALS}\s")
_OPERATOR = re.compile(r"[-+*/%&|^<>:]")


def tokens_of(expression: str) -> list[str]:
    """Pieces that join up to the expression again."""
    text = expression.encode()
    starts = [start for start, _ in duckdb.tokenize(expression)]
    return [text[start:stop].decode() for start, stop in zip(starts, [*starts[1:], len(text)], strict=True)]


def with_exact_equality(expression: str) -> str:
    """DuckDB rounds text to the type of the number that it is equated with, so that '0.4' = 0. Widens that type."""
    tokens = tokens_of(expression)
    words = [token.strip().lower() for token in tokens]
    for place, word in enumerate(words):
        before, after = " ".join(["", *words[:place]]), " ".join([*words[place + 1 :], ""])
        on_right = _BEFORE_EQUATED.search(before) and not _OPERATOR.match(after)
        on_left = _AFTER_EQUATED.match(after) and not _OPERATOR.match(before.removesuffix(" -")[-1:])
        if _PLAIN_NUMBER.fullmatch(word) and (on_right or on_left):
            tokens[place] = f"cast({word} as decimal(38, 12)) "
    return "".join(tokens)


def past_doubles(sample: Sequence[str]) -> bool:
    """Whether some of these are whole numbers, such as 64-bit ids, that a double would round."""
    return any(map(_PAST_DOUBLES.fullmatch, sample))


def as_number(column: str, sample: Sequence[str], *, divided: bool) -> str:
    """SQL for a text column as numbers. `divided` says that // is used, which rounds down whole numbers only."""
    if not (all(map(_WHOLE.fullmatch, sample)) and (divided or past_doubles(sample))):
        return f"cast({column} as double) "
    # A later fraction would be rounded. With a comma for its point, it stops the run instead.
    return f"cast(replace({column}, '.', ',') as hugeint) "


def explained(message: str) -> str:
    """DuckDB's message for text that is no number, with a remedy. Other messages stay as they are."""
    failed = re.match(r"""Could not convert string ['"](.*)['"] to (DOUBLE|DECIMAL|INT128)""", message, re.DOTALL)
    if not failed:
        return message
    value = failed[1].replace(",", ".") if failed[2] == "INT128" else failed[1]
    kind = "whole number" if failed[2] == "INT128" else "number"
    return f"Cannot read the {kind} «{value}». Write try_cast(COLUMN as double), which makes other text null."
