"""The text of a formula as tokens that remember their place."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from bfmodels.core.arithmetic import syntax_tree
from bfmodels.core.errors import InputError

_LETTER = r"[^\W\d]"
_WITHIN = r"[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]"  # with the marks that join letters
_TOKEN = re.compile(
    rf"""(?P<quoted>`(?:\\`|[^`])+`)
    | (?P<text>'[^']*' | "[^"]*")
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!{_WITHIN}))
    | (?P<name>\.?{_LETTER}{_WITHIN}*)
    | (?P<sign>%in% | \*\* | // | \|\| | [<>=!]= | \S)""",
    re.VERBOSE,
)
_IN_PYTHON = {"^": "**", "−": "-", "&": "and", "|": "or", "!": "not"}
_KEYWORDS = ("and", "or", "not", "True", "False")
OPENING, CLOSING = "([{", ")]}"


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def name(self) -> str | None:
        """What it names, if it is a name with or without backticks."""
        if self.kind == "quoted":
            return self.text[1:-1].replace("\\`", "`")
        return self.text if self.kind == "name" else None


def tokens_of(text: str) -> list[Token]:
    """The last one marks the end."""
    found = [Token(str(x.lastgroup), x[0], x.start()) for x in _TOKEN.finditer(text)]
    return [*found, Token("end", "", len(text))]


def unreadable(text: str, place: int, reason: str) -> InputError:
    rest = text[place:].strip()
    where = f"at {rest[:25]!r}" if rest else "at its end"
    return InputError(f"Cannot read the formula {text!r:.200} {where}: {reason}.")


def arithmetic(text: str, tokens: Sequence[Token]) -> ast.expr:
    """Names reach Python's parser only as stand-ins, so any name is safe."""
    names, pieces = {}, []
    for place, token in enumerate(tokens):
        is_keyword = place + 1 < len(tokens) and tokens[place + 1].text == "="
        if token.name is None or token.text in _KEYWORDS or is_keyword:
            pieces.append(_IN_PYTHON.get(token.text, token.text))
        else:
            names[f"_{place}"] = token.name
            pieces.append(f"_{place}")
        if token.kind == "text":  # a backslash in a label is no escape
            pieces[-1] = repr(token.text[1:-1])
        elif token.kind == "sign" and (token.text in "#\\;" or not pieces[-1].isascii()):
            raise unreadable(text, token.start, "that sign is not part of a formula")
    try:
        return syntax_tree(" ".join(pieces), names)
    except SyntaxError as error:
        reached = " ".join(pieces)[: max((error.offset or 1) - 1, 0)].count(" ")
        token = tokens[min(reached, len(tokens) - 1)]
        raise unreadable(text, token.start, "this is not arithmetic") from None
