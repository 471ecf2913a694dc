"""The errors that a user can fix, and how they spell an option's name."""

import re

_KEYWORDS = {"no-holdout": "holdout=False", "from": "start", "to": "end"}
# Quoted text is a user's own, so it is matched first and left alone.
_QUOTED_OR_FLAG = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|«[^»]*»|`[^`]*`|(?<![\w/.-])--([a-z][a-z-]*)""")


class TrailchainError(Exception):
    """A mistake in the input or the options. The text names the cause and the remedy.

    `message` spells options as the command line does, and `str` as Python does. To quote one error in another, use
    `message`.
    """

    @property
    def message(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return with_keywords(self.message)


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def with_keywords(message: str) -> str:
    """The message with each flag, such as --max-order, written as its keyword, `max_order`."""

    def spelt(match: re.Match[str]) -> str:
        return f"`{_KEYWORDS.get(match[1], match[1].replace('-', '_'))}`" if match[1] else match[0]

    return _QUOTED_OR_FLAG.sub(spelt, message)
