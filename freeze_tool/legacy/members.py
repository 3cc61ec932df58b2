"""Structure members that changed their name or their meaning."""

from collections.abc import Iterator, Sequence
from itertools import count

from freeze_tool.errors import Finding
from freeze_tool.legacy.owners import Owners
from freeze_tool.legacy.source import COMPARISONS, MEMBER_OF, Source, in_the_manner_of
from freeze_tool.text import Splice, splice

OLD_MEMBER, NEW_MEMBER = "searchLength", "minMatch"
_CPARAMS = "ZSTD_compressionParameters"
_TAKE_A_WINDOW = ("ZSTD_DStreamWorkspaceBound", "ZSTD_initDStream")
_ENDS_A_VALUE = (";", ",", ")", "}", "&&", "||")
_PLAIN_FRAME_HEADER = {
    "ZSTD_frameParams": "zstd_frame_header",
    "ZSTD_getFrameParams": "zstd_get_frame_header",
}


def _is_plainly_zstds(source: Source, index: int) -> bool:
    before = source.words(index - 2, index)
    return before in (["cParams", "."], [_CPARAMS, ","])


def _has_namesake(around: Sequence[Source], name: str) -> bool:
    """Whether anything but zstd's header could have declared this name."""
    return any(
        other.word(index - 1) not in MEMBER_OF and not _is_plainly_zstds(other, index)
        for other in around
        for index, _ in other.find([name])
    )


def rename_member(
    source: Source, around: Sequence[Source], owners: Owners
) -> Iterator[Splice | Finding]:
    ambiguous = _has_namesake(around, OLD_MEMBER)
    for index, token in source.find([OLD_MEMBER]):
        certain = _is_plainly_zstds(source, index) or not ambiguous
        zstds = certain or owners.is_zstds(index)
        # As a macro's argument it may also be pasted into a name, or become a string.
        if zstds and (certain or source.word(index - 1) in MEMBER_OF):
            yield token.start, token.end, NEW_MEMBER
        elif zstds is not False:
            message = f"cannot tell whether this {OLD_MEMBER} is only zstd's, which is renamed"
            hint = f"Write it as `.cParams.{OLD_MEMBER}`, or rename your own {OLD_MEMBER}."
            yield source.finding(index, "ambiguous", message, hint)


def rename_in_library(path: str, text: str) -> str:
    """The old library's side of the same rename. Its local variables keep their names."""
    source = Source(path, text)
    renamed = splice(
        source.text,
        [
            (token.start, token.end, NEW_MEMBER)
            for index, token in source.find([OLD_MEMBER])
            if source.word(index - 1) in MEMBER_OF or path.startswith("include/")
        ],
    )
    return in_the_manner_of(text, renamed)


def _is_number(source: Source, index: int) -> bool:
    return source.word(index)[:1].isdigit()


def _positional_strategies(source: Source) -> Iterator[int]:
    """The last value in `ZSTD_compressionParameters x = { ... }`, and in each row of a table."""
    for index, _ in source.find([_CPARAMS, "ZSTD_parameters"]):
        end = next((at for at in range(index, index + 12) if source.word(at) in "{;"), index)
        if source.word(end) != "{" or source.word(end - 1) not in ("=", ")"):
            continue
        if source.word(end - 1) == ")" and source.word(index + 1) != ")":
            continue
        for at in range(end, source.closer(end) or end):
            marks = source.separators(at) if source.word(at) == "{" else None
            if marks and len(marks) >= 8 and _is_number(source, marks[6] + 1):
                yield marks[6] + 1


def _typed_numbers(source: Source) -> Iterator[int]:
    """Casts to ZSTD_strategy, and variables of that type that start as a number."""
    for index, _ in source.find(["ZSTD_strategy"]):
        bracketed = source.words(index - 1, index + 2)[::2] == ["(", ")"]
        cast = bracketed and source.word(index + 2) not in ("", ";", ",", ")")
        cast &= source.callee(index) not in ("sizeof", "typeof")
        if cast or (source.word(index + 2) == "=" and _is_number(source, index + 3)):
            yield index


def renumbered_strategies(
    source: Source, around: Sequence[Source], owners: Owners
) -> Iterator[Finding]:
    """Strategies keep their names, and not their numbers."""
    hint = "Use the names, such as ZSTD_fast: each strategy's number goes up by one."
    numbered = {*_positional_strategies(source), *_typed_numbers(source)}
    for index, _ in source.find(["strategy"]):
        sign, value = source.words(index + 1, index + 3)
        if source.word(index - 1) not in MEMBER_OF or sign not in ("=", *COMPARISONS):
            continue
        end = next(at for at in count(index + 3) if source.word(at) in ("", *_ENDS_A_VALUE))
        words = source.words(index + 2, end)
        if any(w.startswith("ZSTD_") or _is_typed(around, w) for w in words) or words[-2:] == [
            ".",
            "strategy",
        ]:
            continue
        plain = _is_plainly_zstds(source, index) or not _has_namesake(around, "strategy")
        if not plain and owners.is_zstds(index) is False:
            continue
        if words == [value] and _is_number(source, index + 2):
            numbered.add(index)
        else:
            doubt = "if this strategy comes from a number, it will be another strategy"
            yield source.finding(index, "changed-meaning", doubt, hint, "warning")
    message = "a strategy is given by number, and the numbers change"
    yield from (source.finding(at, "changed-meaning", message, hint) for at in sorted(numbered))


def renumbered_errors(source: Source) -> Iterator[Finding]:
    for index, _ in source.find(["ZSTD_getErrorCode"]):
        end = source.closer(index + 1) if source.word(index + 1) == "(" else None
        if end is None:
            continue
        values = [end + 2] if source.word(end + 1) in COMPARISONS else []
        if source.callee(index) == "switch" and source.word(end + 2) == "{":
            body = range(end + 2, source.closer(end + 2) or end)
            values += [
                at + 1 for at in body if source.word(at) == "case" and source.opener(at) == end + 2
            ]
        for at in values:
            if _is_number(source, at) and source.word(at) != "0":
                message = "an error code is compared with a number, and the numbers change"
                yield source.finding(at, "changed-meaning", message, "Use its ZSTD_error_* name.")


def _is_typed(around: Sequence[Source], name: str) -> bool:
    return any(s.word(at - 1) == "ZSTD_strategy" for s in around for at, _ in s.find([name]))


def _only_bounds_the_window(source: Source, index: int) -> bool:
    """Whether the variable declared here is filled, limited in its window, and nothing more."""
    name, item = source.word(index + 1), source.item(index)
    if source.word(index + 2) != ";" or not item or item.kind != "function":
        return False
    limited = False
    for at, token in source.find([name]):
        if at == index + 1 or not item.start <= token.start < item.end:
            continue
        if source.words(at - 3, at) == ["ZSTD_getFrameParams", "(", "&"]:
            continue
        alone = source.word(at - 1) in ("(", "||", "&&")
        if not alone or source.words(at + 1, at + 3) != [".", "windowSize"]:
            return False
        limited |= source.word(at + 3) == ">"
        passed = source.callee(at) in _TAKE_A_WINDOW and source.word(at + 3) in (",", ")")
        if not passed and source.word(at + 3) not in COMPARISONS:
            return False
    return limited


def plain_frame_header(source: Source) -> dict[str, str]:
    """The new names, for a file that cannot notice how the new frame header differs.

    It has a wider window without the old limit, and another value for an unknown size.
    """
    declared = [index for index, _ in source.find(["ZSTD_frameParams"])]
    variables = {(source.item(index), source.word(index + 1)) for index in declared}
    filled = all(
        source.words(at + 1, at + 3) == ["(", "&"]
        and (source.item(at), source.word(at + 3)) in variables
        for at, _ in source.find(["ZSTD_getFrameParams"])
    )
    fits = filled and all(_only_bounds_the_window(source, index) for index in declared)
    return _PLAIN_FRAME_HEADER if fits else {}
