"""The two enumerations whose numbers change, and the expressions of a caller that hold one.

#define BEST ZSTD_btopt                 BEST holds a strategy,
struct cfg { ZSTD_strategy how; };      and so does any `.how`,
int s = cfg->how;                       and `s`, in this function
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from freeze_tool.csource.items import Item
from freeze_tool.csource.tokens import MEMBER_OF
from freeze_tool.libraries.zstd.legacy import uses
from freeze_tool.libraries.zstd.legacy.source import Source
from freeze_tool.libraries.zstd.legacy.uses import Span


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


def _is_local(item: Item | None, name: str) -> bool:
    """Whether a function declares this name, as a parameter or as an automatic variable."""
    declares = rf"(?<!static )\b(?!return |else )\w+ (?:\w+ , )*{name} [=;,)]"
    return bool(item and item.kind == "function" and re.search(declares, item.code))


class Holders:
    """Followed by declared type, and through local variables and macros that are given one."""

    def __init__(
        self,
        kind: Enumeration,
        source: Source,
        related: Sequence[Source],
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

    def _read_declarations(self, other: Source) -> None:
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

    def _follow(self, other: Source) -> bool:
        """Add the macros and local variables that known holders pass their value to."""
        known = len(self._global) + len(self._local)
        for span in list(self.spans(other)):
            use = uses.use_of(other, span)
            if use.kind == "macro" and (macro := other.macro(span[0])):
                self._global.add(macro.name)
            elif use.kind == "stored" and other is self.source and use.other[0] == use.other[1]:
                variable = other.item(span[0]), other.word(use.other[0])
                plain = other.word(use.other[0] - 1) != "*"
                if plain and variable not in self._local and _is_local(*variable):
                    self._local.add(variable)
                    self.untyped_locals.add(variable)
        return len(self._global) + len(self._local) > known

    def _holds(self, source: Source, index: int) -> bool:
        name = source.word(index)
        if source.word(index - 1) in MEMBER_OF:
            ours = name == self.kind.member and (source is not self.source or self._is_zstds(index))
            return ours or name in self._members
        if self.kind.constant.fullmatch(name) or (source.item(index), name) in self._local:
            return True
        return name in self._global and not _is_local(source.item(index), name)

    def spans(self, source: Source) -> Iterator[Span]:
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
            yield uses.start_of(source, index), last
