"""Compression parameters that a caller writes out itself, with no strategy or a numbered one."""

from collections.abc import Iterator, Sequence

from freeze_tool.errors import Finding
from freeze_tool.legacy import members
from freeze_tool.legacy.enumerations import STRATEGY
from freeze_tool.legacy.owners import Owners
from freeze_tool.legacy.renumbering import KIND
from freeze_tool.legacy.source import MEMBER_OF, Source

_TYPES: tuple[str, ...] = ("ZSTD_compressionParameters", "ZSTD_parameters")
_TYPES += ("zstd_compression_parameters", "zstd_parameters")
_GIVERS = {"ZSTD_getParams", "ZSTD_getCParams", "zstd_get_params", "zstd_get_cparams"}
_GIVERS |= {"old_zstd_get_params"}
_BEFORE_STRATEGY = ("windowLog", "chainLog", "hashLog", "searchLog", "searchLength", "targetLength")
_FRAME_FIELDS = 3
_NUMBERED = "a strategy is given by number, and the numbers change"
_OMITTED = "these parameters leave the strategy at 0, which was ZSTD_fast and is now the default"
_NAME_IT = "Set the strategy to ZSTD_fast."


def _initializers(source: Source) -> Iterator[int]:
    """The opening brace of each that is for a variable, a table or a literal of those types."""
    for index, _ in source.find(_TYPES):
        end = next((at for at in range(index, index + 12) if source.word(at) in "{;"), index)
        literal = source.words(index + 1, end) == [")"]
        if source.word(end) == "{" and (literal or source.word(end - 1) == "="):
            yield end
    for index, _ in source.find(["cParams"]):
        if source.words(index + 1, index + 3) == ["=", "{"]:
            yield index + 2


def _positional(source: Source) -> Iterator[Finding]:
    for brace in _initializers(source):
        for at in range(brace, source.closer(brace) or brace):
            marks = source.separators(at) if source.word(at) == "{" else None
            firsts = [source.word(mark + 1) for mark in (marks or ())[:-1]]
            values = [word for word in firsts if word != "}"]
            if not {".", "[", "{"}.isdisjoint(values):
                continue
            if marks and len(values) > len(_BEFORE_STRATEGY):
                if values[len(_BEFORE_STRATEGY)][:1].isdigit():
                    index = marks[len(_BEFORE_STRATEGY)] + 1
                    yield source.finding(index, KIND, _NUMBERED, STRATEGY.hint)
            elif len(values) > _FRAME_FIELDS:
                yield source.finding(at, KIND, _OMITTED, _NAME_IT)


def _sets_strategy(source: Source, first: int, last: int) -> bool:
    return any(
        first < at < last and source.word(at + 1) == "=" for at, _ in source.find(["strategy"])
    )


def _by_name(source: Source, around: Sequence[Source], owners: Owners) -> Iterator[Finding]:
    """Designated initializers, and members set one by one where nothing gives a strategy."""
    given = any(
        other.names & _GIVERS or _sets_strategy(other, 0, len(other.tokens)) for other in around
    )
    seen = set()
    for index, _ in source.find(_BEFORE_STRATEGY):
        if source.word(index - 1) not in MEMBER_OF or source.word(index + 1) != "=":
            continue
        brace = source.opener(index) or 0
        designated = source.word(brace + 1) == "."
        if designated and _sets_strategy(source, brace, source.closer(brace) or index):
            continue
        if brace in seen or (given and not designated):
            continue
        if members.may_be_zstds(source, index, around, owners):
            seen.add(brace)
            yield source.finding(index, KIND, _OMITTED, _NAME_IT)


def unnamed_strategies(
    source: Source, around: Sequence[Source], owners: Owners
) -> Iterator[Finding]:
    yield from _positional(source)
    yield from _by_name(source, around, owners)
