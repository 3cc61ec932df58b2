"""What the code around an expression does with its value, as far as tokens show.

    if (likely((int)X) == 3)    Use("compared", other=<the 3>, sign="==")
    names[c ? X : Y]            Use("index", other=<names>)
    out = X;                    Use("stored", other=<out>)

Brackets, casts and `?:` pass a value on unchanged, so they are stepped over first.
"""

import re
from dataclasses import dataclass
from typing import Literal

from freeze_tool.csource.tokens import COMPARISONS, MEMBER_OF
from freeze_tool.libraries.zstd.legacy.source import Source

Kind = Literal[
    "none", "set", "compared", "tested", "switch", "case", "index", "argument", "stored",
    "returned", "element", "macro", "other",
]  # fmt: skip
Span = tuple[int, int]
"""The first token and the last."""

_TRANSPARENT = ("likely", "unlikely", "READ_ONCE")
_KEYWORDS = ("return", "case", "else", "do")
_ENDS_WHOLE = ("", ";", ",", ")", "}", "]")
"""What ends a whole expression, and not just one operand."""
_ENDS = (*_ENDS_WHOLE, "&&", "||", "?", ":")
_STARTS = (";", ",", "(", "{", "}", "[", "&&", "||", "?", ":", "=", *_KEYWORDS)
_TYPE = re.compile(r"const|unsigned|signed|char|short|int|long|_*[usUS]\d+|\w+_t|ZSTD_[a-zE]\w+")


@dataclass(frozen=True)
class Use:
    kind: Kind
    other: Span = (0, -1)
    """The other operand, the table, the callee, or the braces of a switch."""
    sign: str = ""


def _is_name(source: Source, index: int) -> bool:
    word = source.word(index)
    return word.isidentifier() and word not in _KEYWORDS


def _cast_before(source: Source, index: int) -> int | None:
    """The opening bracket of a cast that ends just before this token."""
    opener = source.opener(index - 1) if source.word(index - 1) == ")" else None
    if opener is None or _is_name(source, opener - 1):
        return None
    return opener if all(map(_TYPE.fullmatch, source.words(opener + 1, index - 1))) else None


def start_of(source: Source, last: int) -> int:
    """Where the chain of members, subscripts and calls that ends in this token begins."""
    at = last
    while True:
        if source.word(at) in (")", "]") and (opener := source.opener(at)) is not None:
            if not (_is_name(source, opener - 1) or source.word(opener - 1) == "]"):
                return opener
            at = opener - 1
        elif source.word(at - 1) not in MEMBER_OF:
            return at
        # A designator, as in `{ .strategy`.
        elif source.word(at - 2) in ("{", ","):
            return at - 1
        else:
            at -= 2


def bare(source: Source, span: Span) -> Span:
    """Without the brackets and casts around it."""
    first, last = span
    while source.word(first) == "(" and (closer := source.closer(first)) is not None:
        if closer == last:
            first, last = first + 1, last - 1
        elif closer < last and _cast_before(source, closer + 1) == first:
            first = closer + 1
        else:
            break
    return first, last


def _operand_after(source: Source, first: int, ends: tuple[str, ...] = _ENDS) -> Span:
    at, home = first, source.macro(first - 1)
    while source.word(at) not in ends and source.macro(at) == home:
        opens = source.word(at) in ("(", "[", "{")
        at = ((source.closer(at) if opens else None) or at) + 1
    return first, at - 1


def _operand_before(source: Source, last: int) -> Span:
    at = last
    while at >= 0 and source.word(at) not in _STARTS:
        closes = source.word(at) in (")", "]")
        at = ((source.opener(at) if closes else None) or at) - 1
    return at + 1, last


def arms(source: Source, span: Span) -> list[Span]:
    """The values that an expression can take: itself, or each arm of its `?:`."""
    first, last = bare(source, span)
    question = _operand_after(source, first, ("", ";", ",", ")", "}", "?"))[1] + 1
    if question > last or source.word(question) != "?":
        return [(first, last)]
    colon = _operand_after(source, question + 1, ("", ";", ":"))[1] + 1
    return [*arms(source, (question + 1, colon - 1)), *arms(source, (colon + 1, last))]


def _choice_around(source: Source, span: Span) -> Span | None:
    """The `?:` of which this is one whole arm."""
    first, last = span
    before, after = source.word(first - 1), source.word(last + 1)
    if not ((before, after) == ("?", ":") or (before == ":" and after in _ENDS_WHOLE)):
        return None
    # Back over the other arm and the condition, to the token before the whole expression.
    at = _operand_before(source, first - 2)[0] - 1
    while source.word(at) in ("?", ":", "&&", "||"):
        at = _operand_before(source, at - 1)[0] - 1
    whole = _operand_after(source, at + 1, _ENDS_WHOLE)
    return whole if "?" in source.words(whole[0], first) else None


def _with_wrapping(source: Source, span: Span) -> Span:
    """With all around it that passes the value on unchanged."""
    first, last = span
    while True:
        bracketed = (source.word(first - 1), source.word(last + 1)) == ("(", ")")
        if bracketed and source.word(first - 2) in _TRANSPARENT:
            first, last = first - 2, last + 1
        elif bracketed and (_starts_body(source, first - 1) or not _is_name(source, first - 2)):
            first, last = first - 1, last + 1
        elif (cast := _cast_before(source, first)) is not None:
            first = cast
        elif choice := _choice_around(source, (first, last)):
            first, last = choice
        else:
            return first, last


def _starts_body(source: Source, index: int) -> bool:
    """Whether a macro's replacement begins with this token."""
    macro = source.macro(index)
    if not macro:
        return False
    head = index - 1 if macro.parameters is None else (source.opener(index - 1) or 0) - 1
    closed = macro.parameters is None or source.word(index - 1) == ")"
    return closed and source.words(head - 1, head + 1) == ["define", macro.name]


def _enclosed(source: Source, first: int, last: int) -> Use:
    """A value that is all there is between two brackets or commas."""
    opener = source.opener(first) or 0
    owner = (opener - 1, opener - 1)
    if source.word(opener) == "[":
        return Use("index", owner)
    if source.word(opener) == "{":
        return Use("element")
    callee = source.word(opener - 1)
    if callee == "switch":
        return Use("switch", (last + 2, source.closer(last + 2) or last))
    if callee in ("sizeof", "typeof", "defined"):
        return Use("none")
    return Use("tested") if callee in ("if", "while") else Use("argument", owner)


def use_of(source: Source, span: Span) -> Use:
    first, last = _with_wrapping(source, span)
    before, after = source.word(first - 1), source.word(last + 1)
    # The end of a macro ends the expression, whatever the next line begins with.
    if source.macro(last) not in (None, source.macro(last + 1)):
        after = ";"
        if _starts_body(source, first):
            return Use("macro")
    if after == "=":
        return Use("set", _operand_after(source, last + 2, _ENDS_WHOLE))
    if before == "!":
        return Use("tested")
    if after in COMPARISONS and (before in _STARTS or _starts_body(source, first)):
        return Use("compared", _operand_after(source, last + 2), after)
    if before in COMPARISONS and after in _ENDS:
        return Use("compared", _operand_before(source, first - 2), before)
    if before in ("case", "..."):
        return Use("case", sign="..." if "..." in (before, after) else "")
    if before in ("(", "[", "{", ",") and after in (")", "]", "}", ","):
        return _enclosed(source, first, last)
    if (after in ("&&", "||", "?") and before in _STARTS) or (
        before in ("&&", "||") and after in _ENDS
    ):
        return Use("tested")
    if before == "=" and after in _ENDS:
        return Use("stored", (start_of(source, first - 2), first - 2))
    if (before, after) == ("return", ";"):
        return Use("returned")
    return Use("other", sign=before)
