"""Find parameters that a caller fills in itself, with no strategy or with a numbered one.

{ 17, 12, 12, 1, 6, 8, ZSTD_fast }      passes
{ 17, 12, 12, 1, 6, 8, 1 }              1 was ZSTD_dfast, and is now ZSTD_fast
{ .windowLog = 17 }                     0 was ZSTD_fast, and is now the level's default
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from freeze_tool.csource.items import Item
from freeze_tool.csource.tokens import MEMBER_OF
from freeze_tool.libraries.zstd.legacy import members
from freeze_tool.libraries.zstd.legacy.api import Caller
from freeze_tool.libraries.zstd.legacy.enumerations import STRATEGY
from freeze_tool.libraries.zstd.legacy.members import Owners
from freeze_tool.libraries.zstd.legacy.renumbering import KIND
from freeze_tool.support.errors import Finding

_TYPES: tuple[str, ...] = ("ZSTD_compressionParameters", "ZSTD_parameters")
_TYPES += ("zstd_compression_parameters", "zstd_parameters")
_PARAMETER_GETTERS = {"ZSTD_getParams", "ZSTD_getCParams", "zstd_get_params", "zstd_get_cparams"}
_PARAMETER_GETTERS |= {"old_zstd_get_params"}
_BEFORE_STRATEGY = ("windowLog", "chainLog", "hashLog", "searchLog", "searchLength", "targetLength")
_FRAME_FIELDS = 3
_FEWEST_FOR_A_FULL_SET = 4
"""A function that sets fewer members only adjusts parameters: the old library needs five."""
_COPIES = re.compile(
    r"_*copy_(from|to)_user\w*|v?memdup_user|memcpy\w*|memmove|kernel_(read|write)"
)
_NUMBERED = "a strategy is given by number, and the numbers change"
_OMITTED = "these parameters leave the strategy at 0, which was ZSTD_fast and is now the default"
_NAME_IT = "Set the strategy to ZSTD_fast."


def _initializers(source: Caller) -> Iterator[int]:
    """The opening brace of each that is for a variable, a table or a literal of those types."""
    for index, _ in source.find(_TYPES):
        end = next((at for at in range(index, index + 12) if source.word(at) in "{;"), index)
        literal = source.words(index + 1, end) == [")"]
        if source.word(end) == "{" and (literal or source.word(end - 1) == "="):
            yield end
    for index, _ in source.find(["cParams"]):
        if source.words(index + 1, index + 3) == ["=", "{"]:
            yield index + 2


def _unless_named(source: Caller, index: int) -> Iterator[Finding]:
    if source.word(index)[:1].isdigit():
        yield source.finding(index, KIND, _NUMBERED, STRATEGY.hint)
    elif not STRATEGY.constant.fullmatch(source.word(index)):
        doubt = "this strategy may be a number, and the numbers change"
        yield source.finding(index, KIND, doubt, STRATEGY.hint, "warning")


def _positional(source: Caller) -> Iterator[Finding]:
    for brace in _initializers(source):
        for at in range(brace, source.closer(brace) or brace):
            marks = source.separators(at) if source.word(at) == "{" else None
            firsts = [source.word(mark + 1) for mark in (marks or ())[:-1]]
            values = [word for word in firsts if word != "}"]
            # Designated, or the outer braces of a nest.
            if not {".", "[", "{"}.isdisjoint(values):
                continue
            if marks and len(values) > len(_BEFORE_STRATEGY):
                yield from _unless_named(source, marks[len(_BEFORE_STRATEGY)] + 1)
            elif len(values) > _FRAME_FIELDS:
                yield source.finding(at, KIND, _OMITTED, _NAME_IT)


def _sets_strategy(source: Caller, first: int, last: int) -> bool:
    return any(
        first < at < last and source.word(at + 1) == "=" for at, _ in source.find(["strategy"])
    )


def _by_name(source: Caller, related: Sequence[Caller], owners: Owners) -> Iterator[Finding]:
    """Designated initializers, and functions that fill the other members one by one."""
    filled: dict[Item | None, dict[str, int]] = {}
    braces = {}
    for index, token in source.find(_BEFORE_STRATEGY):
        is_set = source.word(index - 1) in MEMBER_OF and source.word(index + 1) == "="
        if not is_set or not members.may_be_zstds(source, index, related, owners):
            continue
        brace = source.opener(index) or 0
        if source.word(brace + 1) != ".":
            filled.setdefault(source.item(index), {}).setdefault(token.text, index)
        elif not _sets_strategy(source, brace, source.closer(brace) or index):
            braces[brace] = index
    yield from (source.finding(index, KIND, _OMITTED, _NAME_IT) for index in braces.values())
    for item, fields in filled.items():
        words = set(item.tokens) if item else set()
        if len(fields) >= _FEWEST_FOR_A_FULL_SET and words.isdisjoint(
            {"strategy", *_PARAMETER_GETTERS}
        ):
            message = f"unless they have one from elsewhere, {_OMITTED}"
            hint = "If so, set the strategy to ZSTD_fast."
            yield source.finding(min(fields.values()), KIND, message, hint, "warning")


def _structure_names(source: Caller, member_type: int) -> set[str]:
    """The tag and the typedef of the structure that has a member of this type, not a pointer."""
    brace = source.opener(member_type)
    if source.word(member_type + 1) == "*" or not brace or not source.opens_structure(brace):
        return set()
    beside = {source.word(brace - 1), source.word((source.closer(brace) or brace) + 1)}
    return set(filter(str.isidentifier, beside)) - {"struct", "union", "__packed", "__attribute__"}


def _holding_types(related: Sequence[Caller]) -> set[str]:
    """The types of the parameters, and the structures that have them as a member."""
    found = {*_TYPES, *STRATEGY.types}
    while True:
        outer: set[str] = set()
        for other in related:
            for at, _ in other.find(found):
                outer |= _structure_names(other, at)
        if outer <= found:
            return found
        found |= outer


def _raw_copies(source: Caller, related: Sequence[Caller]) -> Iterator[Finding]:
    """Parameters that come from, or go to, bytes whose other reader is not changed."""
    calls = [at for at, _ in source.find(set(filter(_COPIES.fullmatch, source.names)))]
    types = _holding_types(related) if calls else set()
    for call in calls:
        marks = source.separators(call + 1) if source.word(call + 1) == "(" else None
        whole = {
            source.word(at + 2 if source.word(at + 1) == "*" else at + 1)
            for at, _ in source.find(types)
            if source.item(at) == source.item(call) or source.opener(at) is None
        }
        whole |= {*types, "cParams"}
        # The last name of an argument says what is copied: `&job->params`, or `sizeof(job)`.
        named = []
        for start, end in pairwise(marks or ()):
            names = [word for word in source.words(start + 1, end) if word.isidentifier()]
            last = names[-1] if names else ""
            named.append(last in whole or _is_member_of(related, types, source.words(end - 2, end)))
        between_two = source.word(call).startswith(("memcpy", "memmove")) and all(named[:2])
        if any(named) and not between_two:
            message = "parameters are copied as bytes, and the number of their strategy changes"
            yield source.finding(call, KIND, message, STRATEGY.hint, "warning")


def _is_member_of(related: Sequence[Caller], types: set[str], words: Sequence[str]) -> bool:
    return words[0] in MEMBER_OF and any(
        other.word(at - 1) in types for other in related for at, _ in other.find([words[1]])
    )


def unnamed_strategies(
    source: Caller, related: Sequence[Caller], owners: Owners
) -> Iterator[Finding]:
    yield from _positional(source)
    yield from _by_name(source, related, owners)
    yield from _raw_copies(source, related)
