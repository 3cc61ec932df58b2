"""Find a caller's expressions that hold one of the two enumerations whose numbers change.

#define BEST ZSTD_btopt                 BEST holds a strategy,
struct cfg { ZSTD_strategy how; };      and so does any `.how`,
int s = cfg->how;                       and `s`, in this function
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from freeze_tool.csource.items import Item
from freeze_tool.csource.tokens import COMPARISONS, MEMBER_OF
from freeze_tool.libraries.zstd.legacy.api import Caller

# What the code around an expression does with its value, as far as tokens show.
#
#     if (likely((int)X) == 3)    Use("compared", other=<the 3>, sign="==")
#     names[c ? X : Y]            Use("index", other=<names>)
#     out = X;                    Use("stored", other=<out>)
#
# Brackets, casts and `?:` pass a value on unchanged, so they are stepped over first.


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
class ValueUse:
    kind: Kind
    other: Span = (0, -1)
    """The other operand, the table, the callee, or the braces of a switch."""
    sign: str = ""


def _is_name(source: Caller, index: int) -> bool:
    word = source.word(index)
    return word.isidentifier() and word not in _KEYWORDS


def _cast_before(source: Caller, index: int) -> int | None:
    """The opening bracket of a cast that ends just before this token."""
    opener = source.opener(index - 1) if source.word(index - 1) == ")" else None
    if opener is None or _is_name(source, opener - 1):
        return None
    return opener if all(map(_TYPE.fullmatch, source.words(opener + 1, index - 1))) else None


def start_of(source: Caller, last: int) -> int:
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


def bare(source: Caller, span: Span) -> Span:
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


def _operand_after(source: Caller, first: int, ends: tuple[str, ...] = _ENDS) -> Span:
    at, home = first, source.macro(first - 1)
    while source.word(at) not in ends and source.macro(at) == home:
        opens = source.word(at) in ("(", "[", "{")
        at = ((source.closer(at) if opens else None) or at) + 1
    return first, at - 1


def _operand_before(source: Caller, last: int) -> Span:
    at = last
    while at >= 0 and source.word(at) not in _STARTS:
        closes = source.word(at) in (")", "]")
        at = ((source.opener(at) if closes else None) or at) - 1
    return at + 1, last


def arms(source: Caller, span: Span) -> list[Span]:
    """The values that an expression can take: itself, or each arm of its `?:`."""
    first, last = bare(source, span)
    question = _operand_after(source, first, ("", ";", ",", ")", "}", "?"))[1] + 1
    if question > last or source.word(question) != "?":
        return [(first, last)]
    colon = _operand_after(source, question + 1, ("", ";", ":"))[1] + 1
    return [*arms(source, (question + 1, colon - 1)), *arms(source, (colon + 1, last))]


def _choice_around(source: Caller, span: Span) -> Span | None:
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


def _with_wrapping(source: Caller, span: Span) -> Span:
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


def _starts_body(source: Caller, index: int) -> bool:
    """Whether a macro's replacement begins with this token."""
    macro = source.macro(index)
    if not macro:
        return False
    head = index - 1 if macro.parameters is None else (source.opener(index - 1) or 0) - 1
    closed = macro.parameters is None or source.word(index - 1) == ")"
    return closed and source.words(head - 1, head + 1) == ["define", macro.name]


def _enclosed(source: Caller, first: int, last: int) -> ValueUse:
    """A value that is all there is between two brackets or commas."""
    opener = source.opener(first) or 0
    owner = (opener - 1, opener - 1)
    if source.word(opener) == "[":
        return ValueUse("index", owner)
    if source.word(opener) == "{":
        return ValueUse("element")
    callee = source.word(opener - 1)
    if callee == "switch":
        return ValueUse("switch", (last + 2, source.closer(last + 2) or last))
    if callee in ("sizeof", "typeof", "defined"):
        return ValueUse("none")
    return ValueUse("tested") if callee in ("if", "while") else ValueUse("argument", owner)


def use_of(source: Caller, span: Span) -> ValueUse:
    first, last = _with_wrapping(source, span)
    before, after = source.word(first - 1), source.word(last + 1)
    # The end of a macro ends the expression, whatever the next line begins with.
    if source.macro(last) not in (None, source.macro(last + 1)):
        after = ";"
        if _starts_body(source, first):
            return ValueUse("macro")
    if after == "=":
        return ValueUse("set", _operand_after(source, last + 2, _ENDS_WHOLE))
    if before == "!":
        return ValueUse("tested")
    if after in COMPARISONS and (before in _STARTS or _starts_body(source, first)):
        return ValueUse("compared", _operand_after(source, last + 2), after)
    if before in COMPARISONS and after in _ENDS:
        return ValueUse("compared", _operand_before(source, first - 2), before)
    if before in ("case", "..."):
        return ValueUse("case", sign="..." if "..." in (before, after) else "")
    if before in ("(", "[", "{", ",") and after in (")", "]", "}", ","):
        return _enclosed(source, first, last)
    if (after in ("&&", "||", "?") and before in _STARTS) or (
        before in ("&&", "||") and after in _ENDS
    ):
        return ValueUse("tested")
    if before == "=" and after in _ENDS:
        return ValueUse("stored", (start_of(source, first - 2), first - 2))
    if (before, after) == ("return", ";"):
        return ValueUse("returned")
    return ValueUse("other", sign=before)


@dataclass(frozen=True)
class Enumeration:
    noun: str
    types: tuple[str, ...]
    """Both spellings, as the first patch may be in the tree already."""
    constant: re.Pattern[str]
    member: str
    functions: tuple[str, ...]
    keeps_zero: bool
    keeps_order: bool
    hint: str


STRATEGY = Enumeration(
    "a strategy",
    ("ZSTD_strategy", "zstd_strategy"),
    re.compile(r"ZSTD_(d?fast|greedy|lazy2?|btlazy2|btopt2?|btultra)"),
    member="strategy",
    functions=(),
    keeps_zero=False,
    keeps_order=True,
    hint="Use the names, such as ZSTD_fast: each strategy's number goes up by one.",
)
ERROR_CODE = Enumeration(
    "an error code",
    ("ZSTD_ErrorCode", "zstd_error_code"),
    re.compile(r"ZSTD_error_\w*"),
    member="",
    functions=("ZSTD_getErrorCode", "zstd_get_error_code"),
    keeps_zero=True,
    keeps_order=False,
    hint="Test for each ZSTD_error_* name: the codes get other numbers, in another order.",
)


def _is_declared_at(tokens: Sequence[str], at: int) -> bool:
    """Tell whether a name is declared here, and not as `static`. It may be one of a list."""
    if tokens[at + 1] not in ("=", ";", ",", ")"):
        return False
    at -= 1
    while at > 1 and tokens[at] == "," and tokens[at - 1].isidentifier():
        at -= 2
    is_type = tokens[at].isidentifier() and tokens[at] not in ("return", "else")
    return is_type and tokens[at - 1] != "static"


def _is_local(item: Item | None, name: str) -> bool:
    """Tell whether a function declares this name, as a parameter or as an automatic variable."""
    tokens = item.tokens if item and item.kind == "function" else []
    uses = (at for at, token in enumerate(tokens[:-1]) if token == name)
    return any(_is_declared_at(tokens, at) for at in uses)


class Holders:
    """Followed by declared type, and through local variables and macros that are given one."""

    def __init__(
        self,
        kind: Enumeration,
        source: Caller,
        related: Sequence[Caller],
        is_zstds: Callable[[int], bool],
    ) -> None:
        self.kind, self.source, self._is_zstds = kind, source, is_zstds
        self._members: set[str] = set()
        self._global = set(kind.functions)
        self._local: set[tuple[Item | None, str]] = set()
        self.untyped_locals: set[tuple[Item | None, str]] = set()
        """Local variables of another type."""
        self.accepting_functions: set[str] = set()
        """Functions with a parameter of this type."""
        for other in related:
            self._read_declarations(other)
        # Each value that is followed may lead to another.
        while any(map(self._follow, related)):
            pass

    def _read_declarations(self, other: Caller) -> None:
        """Note what is declared with the type itself. A pointer to one holds no number."""
        for index, _ in other.find(self.kind.types):
            at = index + 1
            while other.word(at) in ("*", "const"):
                at += 1
            name, item, opener = other.word(at), other.item(index), other.opener(index)
            if opener and other.word(opener) == "(" and other.word(index + 1) != "*":
                self.accepting_functions.add(other.word(opener - 1))
            if not name.isidentifier() or "*" in other.words(index, at):
                continue
            if opener is None:
                self._global.add(name)
            elif other.opens_structure(opener):
                self._members.add(name)
            elif other is self.source:
                self._local.add((item, name))

    def _follow(self, other: Caller) -> bool:
        """Add the macros and local variables that known holders pass their value to."""
        known = len(self._global) + len(self._local)
        for span in list(self.spans(other)):
            use = use_of(other, span)
            if use.kind == "macro" and (macro := other.macro(span[0])):
                self._global.add(macro.name)
            elif use.kind == "stored" and other is self.source and use.other[0] == use.other[1]:
                variable = other.item(span[0]), other.word(use.other[0])
                plain = other.word(use.other[0] - 1) != "*"
                if plain and variable not in self._local and _is_local(*variable):
                    self._local.add(variable)
                    self.untyped_locals.add(variable)
        return len(self._global) + len(self._local) > known

    def _holds(self, source: Caller, index: int) -> bool:
        name = source.word(index)
        if source.word(index - 1) in MEMBER_OF:
            ours = name == self.kind.member and (source is not self.source or self._is_zstds(index))
            return ours or name in self._members
        if self.kind.constant.fullmatch(name) or (source.item(index), name) in self._local:
            return True
        return name in self._global and not _is_local(source.item(index), name)

    def spans(self, source: Caller) -> Iterator[Span]:
        """Every expression of this kind, less bare declarations."""
        names = {*self._members, *self._global, *(name for _, name in self._local)}
        names |= {self.kind.member, *filter(self.kind.constant.fullmatch, source.names)}
        for index, _ in source.find(names):
            before, last = source.word(index - 1), index
            declared = before.isidentifier() and before not in ("return", "case", "else")
            # In `#define A name`, the word before it is no type.
            declared &= not source.macro(index) or source.word(index - 2) != "define"
            if not self._holds(source, index) or (declared and source.word(index + 1) != "="):
                continue
            while source.word(last + 1) in ("(", "[", "##"):
                if source.word(last + 1) == "##" and source.word(last + 2):
                    last += 2
                else:
                    last = source.closer(last + 1) or last + 1
            yield start_of(source, index), last
