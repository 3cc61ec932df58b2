"""Structure members that changed their name or their meaning.

p.cParams.searchLength    ->    p.cParams.minMatch
own->searchLength               stays, if libclang finds it in a structure of the caller's
"""

from collections.abc import Iterator, Sequence

from freeze_tool.csource.tokens import COMPARISONS, MEMBER_OF
from freeze_tool.libraries.zstd.legacy.owners import Owners
from freeze_tool.libraries.zstd.legacy.source import Source, with_line_ends_of
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Splice, splice

OLD_MEMBER, NEW_MEMBER = "searchLength", "minMatch"
_CPARAMS = "ZSTD_compressionParameters"
_TAKE_A_WINDOW = ("ZSTD_DStreamWorkspaceBound", "ZSTD_initDStream")
_PLAIN_FRAME_HEADER = {
    "ZSTD_frameParams": "zstd_frame_header",
    "ZSTD_getFrameParams": "zstd_get_frame_header",
}


def _is_plainly_zstds(source: Source, index: int) -> bool:
    before = source.words(index - 2, index)
    return before in (["cParams", "."], [_CPARAMS, ","])


def _has_namesake(related: Sequence[Source], name: str) -> bool:
    """Whether anything but zstd's header could have declared this name."""
    return any(
        other.word(index - 1) not in MEMBER_OF and not _is_plainly_zstds(other, index)
        for other in related
        for index, _ in other.find([name])
    )


def rename_member(
    source: Source, related: Sequence[Source], owners: Owners
) -> Iterator[Splice | Finding]:
    ambiguous = _has_namesake(related, OLD_MEMBER)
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
    return with_line_ends_of(text, renamed)


def may_be_zstds(source: Source, index: int, related: Sequence[Source], owners: Owners) -> bool:
    """Whether a member is not known to be of a caller's own structure."""
    plain = _is_plainly_zstds(source, index) or not _has_namesake(related, source.word(index))
    return plain or owners.is_zstds(index) is not False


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
