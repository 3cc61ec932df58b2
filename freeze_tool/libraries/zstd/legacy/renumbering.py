"""Strategies and error codes keep their names, and not their numbers.

A use that is known not to depend on the number passes. One that does depend on it is an error, and
any other is a warning.

    if (p.strategy == ZSTD_fast)    passes
    if (p.strategy == 0)            an error
    disk[0] = p.strategy;           a warning: who reads it back cannot be seen
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from freeze_tool.csource.items import Item
from freeze_tool.csource.tokens import COMPARISONS
from freeze_tool.libraries.zstd.legacy import enumerations, members
from freeze_tool.libraries.zstd.legacy.api import Caller
from freeze_tool.libraries.zstd.legacy.enumerations import (
    ERROR_CODE,
    STRATEGY,
    Enumeration,
    Holders,
    Span,
    ValueUse,
)
from freeze_tool.libraries.zstd.legacy.members import Owners
from freeze_tool.support.errors import Finding

Verdict = tuple[Literal["error", "warning"], str] | None
KIND = "changed-meaning"
_ZERO = re.compile(r"0[uUlL]*")
# Their text is an interface, which a log message is not.
_PUBLISHES = re.compile(r"v?s\w*printf|kasprintf|seq_\w+|sysfs_emit\w*")
_BOUNDS = ("ZSTD_error_no_error", "ZSTD_error_maxCode")
_PREFIXES = ("ZSTD_", "zstd_")
_TAKE_A_RESULT = ("ZSTD_isError", "zstd_is_error", *ERROR_CODE.functions)
_OLD_CODES = range(2, 23)
"""Those whose number changes."""


def _returns_one_of(item: Item, types: Collection[str]) -> bool:
    tokens = item.tokens
    heads = (at for at in range(1, len(tokens)) if tokens[at : at + 2] == [item.name, "("])
    return any(tokens[at - 1] in types for at in heads)


class _NumberCheck:
    def __init__(self, holders: Holders, related: Sequence[Caller]) -> None:
        self.holders, self.related = holders, related
        self.kind, self.source = holders.kind, holders.source
        self.spans = set(holders.spans(self.source))

    def _is_number(self, span: Span) -> bool:
        word = self.source.word(span[0])
        return span[0] == span[1] and word[:1].isdigit() and not self._keeps_meaning(span)

    def _keeps_meaning(self, span: Span) -> bool:
        zero = span[0] == span[1] and _ZERO.fullmatch(self.source.word(span[0]))
        return span in self.spans or bool(zero and self.kind.keeps_zero)

    def _against(self, operand: Span, verb: str) -> Verdict:
        arms = enumerations.arms(self.source, operand)
        if any(map(self._is_number, arms)):
            return "error", f"{verb} number, and the numbers change"
        if all(map(self._keeps_meaning, arms)):
            return None
        return "warning", "meets a value that may be a number, and the numbers change"

    def _compared(self, span: Span, use: ValueUse) -> Verdict:
        verb = "is compared with a" if self.kind is ERROR_CODE else "is given by"
        other = enumerations.bare(self.source, use.other)
        # The first code and the last keep their places in the order.
        ends = {self.source.word(span[0]), self.source.word(other[0])} & {*_BOUNDS}
        by_order = use.sign not in ("==", "!=") and other in self.spans and not ends
        if by_order and not self.kind.keeps_order:
            return "error", "is compared by order, and the order changes"
        return self._against(use.other, verb)

    def _switch(self, body: Span) -> Verdict:
        source = self.source
        labels = [at + 1 for at in range(*body) if source.word(at) == "case"]
        labels = [at for at in labels if source.opener(at) == body[0]]
        verdicts = [self._compared((0, 0), ValueUse("compared", (at, at), "==")) for at in labels]
        # The worst: "error" sorts before "warning".
        return min(filter(None, verdicts), default=None)

    def _is_laid_out_by_name(self, table: str) -> bool:
        """As in `table[ZSTD_error_maxCode];` or `table[] = { [ZSTD_fast] = ... }`."""
        named = self.kind.constant.fullmatch
        return any(
            (named(other.word(at + 2)) and other.word((other.closer(at + 1) or at) + 1) == ";")
            or (other.words(at + 2, at + 6) == ["]", "=", "{", "["] and named(other.word(at + 6)))
            for other in self.related
            for at, _ in other.find([table])
            if other.word(at + 1) == "[" and other.word(at - 1) not in ("=", "return", "(", ",")
        )

    def _index(self, span: Span, table: str) -> Verdict:
        if self.kind.constant.fullmatch(self.source.word(span[0])):
            # In `{ [ZSTD_fast] = a, [ZSTD_lazy] = b }`, a brace or a comma stands before the `[`.
            if table == "{":
                return "warning", "lays out a table, which gains empty entries"
            lays_out = table == "," or self._is_laid_out_by_name(table)
            return None if lays_out else ("warning", "sizes or indexes a table, and it changes")
        if self._is_laid_out_by_name(table):
            return "warning", "indexes a table, which has no entry for the new library's additions"
        return "error", "indexes a table that is not laid out by name, and the numbers change"

    def _is_logged(self, span: Span, callee: int) -> bool:
        earlier = self.source.words(callee, span[0])
        formats = any(word.startswith('"') and "%" in word for word in earlier)
        return formats and not _PUBLISHES.fullmatch(earlier[0])

    def _passes(self, span: Span, use: ValueUse) -> bool:
        source = self.source
        constant = self.kind.constant.fullmatch(source.word(span[0])) is not None
        if use.kind == "argument":
            callee = use.other[0]
            return source.word(callee) in self.holders.accepting_functions or self._is_logged(
                span, callee
            )
        if use.kind == "returned":
            item = source.item(span[0])
            return item is not None and _returns_one_of(item, self.kind.types)
        if use.kind == "stored":
            return use.other in self.spans
        # A function's result is its code negated, by name as before.
        negated = use.kind == "other" and use.sign == "-" and self.kind is ERROR_CODE
        return use.kind in ("none", "macro", "case") or (
            constant and (use.kind == "element" or negated)
        )

    def _verdict(self, span: Span) -> Verdict:
        use = enumerations.use_of(self.source, span)
        if use.kind == "set":
            return self._against(use.other, "is given by")
        if use.kind == "compared":
            return self._compared(span, use)
        if use.kind == "switch":
            return self._switch(use.other)
        if use.kind == "index":
            return self._index(span, self.source.word(use.other[0]))
        if use.kind == "tested":
            return None if self.kind.keeps_zero else ("error", "is tested for 0, which none now is")
        if use.sign == "..." and not self.kind.keeps_order:
            return "error", "bounds a range of cases, and the order changes"
        if self._passes(span, use):
            return None
        return "warning", "is stored, passed on or computed with as a number, and those change"

    def findings(self) -> Iterator[Finding]:
        source = self.source
        verdicts = {span: self._verdict(span) for span in sorted(self.spans)}
        variables = {span: (source.item(span[0]), source.word(span[0])) for span in verdicts}
        # An `int` that also holds other things may not hold this one where it is used.
        reused = {
            span
            for span, verdict in verdicts.items()
            if verdict
            and variables[span] in self.holders.untyped_locals
            and enumerations.use_of(source, span).kind == "set"
        }
        mixed = {variables[span]: span for span in sorted(reused, reverse=True)}
        repeated = reused - {*mixed.values()}
        for span, verdict in verdicts.items():
            if verdict and span not in repeated:
                severity = "warning" if variables[span] in mixed else verdict[0]
                message = f"{self.kind.noun} {verdict[1]}"
                yield source.finding(span[1], KIND, message, self.kind.hint, severity)


def _casts(source: Caller, kind: Enumeration, holders: set[Span]) -> Iterator[Finding]:
    starts = {first for first, _ in holders}
    for index, _ in source.find(kind.types):
        bracketed = source.neighbours(index) == ("(", ")")
        cast = bracketed and source.word(index + 2) not in ("", ";", ",", ")")
        if cast and source.callee(index) not in ("sizeof", "typeof") and index + 2 not in starts:
            message = f"{kind.noun} is given by number, and the numbers change"
            yield source.finding(index, KIND, message, kind.hint)


def _raw_results(source: Caller) -> Iterator[Finding]:
    """A function's result is its error code negated, so `ret == -12` tests for one."""
    results = {(source.item(at), source.word(at + 2)) for at, _ in source.find(_TAKE_A_RESULT)}
    called = [at for at, _ in source.find({n for n in source.names if n.startswith(_PREFIXES)})]
    results |= {
        (source.item(at), source.word(at - 2))
        for at in called
        if source.word(at - 1) == "=" and source.word(at) not in _TAKE_A_RESULT
    }
    for at in range(len(source.tokens)) if called else ():
        digits = re.fullmatch(r"(\d+)[uUlL]*", source.word(at + 1))
        if source.word(at) != "-" or not digits or int(digits[1]) not in _OLD_CODES:
            continue
        cast = source.words(at - 3, at) == ["(", "size_t", ")"]
        # The comparison stands before the `-`, or before its `(size_t)`.
        sign = at - 4 if cast else at - 1
        operand = source.word(enumerations.start_of(source, sign - 1))
        known = (source.item(at), operand) in results or operand.startswith(_PREFIXES)
        if source.word(sign) in COMPARISONS and (known or cast):
            message = f"-{digits[1]} may stand for an error code, and the numbers change"
            yield source.finding(
                at, KIND, message, ERROR_CODE.hint, "error" if known else "warning"
            )


def renumbered(source: Caller, related: Sequence[Caller], owners: Owners) -> Iterator[Finding]:
    def is_zstds(index: int) -> bool:
        return members.may_be_zstds(source, index, related, owners)

    for kind in (STRATEGY, ERROR_CODE):
        check = _NumberCheck(Holders(kind, source, related, is_zstds), related)
        yield from check.findings()
        yield from _casts(source, kind, check.spans)
    yield from _raw_results(source)
