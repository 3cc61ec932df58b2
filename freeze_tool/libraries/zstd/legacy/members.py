"""Find the uses of structure members that changed their name or their meaning.

p.cParams.searchLength    ->    p.cParams.minMatch
own->searchLength               stays, if libclang finds it in a structure of the caller's
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from freeze_tool.csource.libclang import TARGETS, bindings
from freeze_tool.csource.tokens import COMPARISONS, MEMBER_OF
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.zstd.legacy.api import Caller, with_line_ends_of
from freeze_tool.support.errors import Finding
from freeze_tool.support.files import shipped
from freeze_tool.support.text import Splice, encode, splice

# Asking libclang whose member a name is, with the tree's real headers.


_KEEP_GOING = 0x200
"""Read on past a missing include: a tree that was never configured lacks the generated ones."""
_SEARCH = ("arch/x86/include", "include", "arch/x86/include/uapi", "include/uapi")
_FORCED = ("include/linux/kconfig.h", "include/linux/compiler_types.h")
_MACHINE = ("64BIT", "X86", "X86_64", "MMU")


class Owners:
    """Parses a file only when asked, with its own CONFIG_ options all on and then all off."""

    def __init__(self, tree: KernelTree, source: Caller, header: str) -> None:
        self.tree, self.source, self.header = tree, source, header

    def _parse(self, options: list[str]) -> Any:
        root = self.tree.root
        flags = [*TARGETS[0].flags, "-xc", "-std=gnu11", "-nostdinc", "-ferror-limit=0", "-w"]
        flags += ["-D__KERNEL__", *(f"-DCONFIG_{name}=1" for name in (*_MACHINE, *options))]
        flags += [f"-I{root / folder}" for folder in _SEARCH]
        flags.append(f"-I{(root / self.source.path).parent}")
        flags.append(f"-I{shipped('templates/linux/standin')}")
        forced = [path for path in (*_FORCED, self.header) if self.tree.exists(path)]
        flags += [word for path in forced for word in ("-include", str(root / path))]
        texts = {**self.tree.changes, self.source.path: self.source.text}
        unsaved = [(str(root / path), encode(text)) for path, text in texts.items() if text]
        main = str(root / self.source.path)
        index = bindings().Index.create()
        return index.parse(main, list(map(encode, flags)), unsaved, _KEEP_GOING)

    @cached_property
    def _units(self) -> list[Any]:
        options = sorted(set(re.findall(r"\bCONFIG_(\w+)", self.source.text)))
        return [self._parse(chosen) for chosen in ([options, []] if options else [[]])]

    def _homes(self, index: int) -> Iterator[str]:
        cindex, token = bindings(), self.source.tokens[index]
        offset = len(encode(self.source.text[: token.start]))
        for unit in self._units:
            place = cindex.SourceLocation.from_offset(unit, unit.get_file(unit.spelling), offset)
            target = cindex.Cursor.from_location(unit, place).referenced
            if target is not None and target.spelling == token.text and target.location.file:
                yield target.location.file.name

    def is_zstds(self, index: int) -> bool | None:
        """None if libclang cannot tell, as in a macro's body, or if it depends on the options."""
        answers = {home.endswith(self.header) for home in self._homes(index)}
        return answers.pop() if len(answers) == 1 else None


OLD_MEMBER, NEW_MEMBER = "searchLength", "minMatch"
_CPARAMS = "ZSTD_compressionParameters"
_TAKE_A_WINDOW = ("ZSTD_DStreamWorkspaceBound", "ZSTD_initDStream")
_PLAIN_FRAME_HEADER = {
    "ZSTD_frameParams": "zstd_frame_header",
    "ZSTD_getFrameParams": "zstd_get_frame_header",
}


def _is_plainly_zstds(source: Caller, index: int) -> bool:
    before = source.words(index - 2, index)
    return before in (["cParams", "."], [_CPARAMS, ","])


def _has_namesake(related: Sequence[Caller], name: str) -> bool:
    """Whether anything but zstd's header could have declared this name."""
    return any(
        other.word(index - 1) not in MEMBER_OF and not _is_plainly_zstds(other, index)
        for other in related
        for index, _ in other.find([name])
    )


def rename_member(
    source: Caller, related: Sequence[Caller], owners: Owners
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
    source = Caller(path, text)
    renamed = splice(
        source.text,
        [
            (token.start, token.end, NEW_MEMBER)
            for index, token in source.find([OLD_MEMBER])
            if source.word(index - 1) in MEMBER_OF or path.startswith("include/")
        ],
    )
    return with_line_ends_of(text, renamed)


def may_be_zstds(source: Caller, index: int, related: Sequence[Caller], owners: Owners) -> bool:
    """Whether a member is not known to be of a caller's own structure."""
    plain = _is_plainly_zstds(source, index) or not _has_namesake(related, source.word(index))
    return plain or owners.is_zstds(index) is not False


def _only_bounds_the_window(source: Caller, index: int) -> bool:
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


def plain_frame_header(source: Caller) -> dict[str, str]:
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
