"""Callers' own names that the new headers are about to take.

    static int zstd_init_dctx(void)    ->    static int pack_zstd_init_dctx(void)    in pack.c

A name that other files or user space can see is not renamed, but reported.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from freeze_tool.csource.tokens import MEMBER_OF
from freeze_tool.libraries.zstd.legacy.source import Source
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Splice

_TAGS = ("struct", "union", "enum")
_BEFORE_A_USE = ("return", "else", "case", "do", "ifdef", "ifndef", "defined")
_TAKE_A_MEMBER = ("container_of", "offsetof", "offsetofend", "sizeof_field")
# These turn their argument into a name that user space sees.
_PUBLISHES = re.compile(r"module_param\w*|core_param|\w*ATTR\w*|__stringify")


def _is_tag_or_member(source: Source, index: int) -> bool:
    """Whether the name is a tag or a member, which live apart from functions and types."""
    if source.word(index - 1) in (*MEMBER_OF, *_TAGS):
        return True
    if source.callee(index) in _TAKE_A_MEMBER and source.neighbours(index) == (",", ")"):
        return True
    opener = source.opener(index)
    # A member that points to a function: `int (*name)(void);`.
    if opener and source.words(opener, index) == ["(", "*"]:
        opener = source.opener(opener)
    return source.opens_structure(opener)


def _may_declare(source: Source, index: int) -> bool:
    """False where the name is plainly only used, as in a branch written for newer kernels."""
    before, after = source.word(index - 1), source.word(index + 1)
    if before == "define":
        return True
    # `name x` uses it as a type, where `name __maybe_unused` declares it.
    if after.isidentifier() and not after.startswith("__"):
        return False
    cut_off = source.follows_directive_edge(index)
    typed = before == "*" or (before.isidentifier() and before not in _BEFORE_A_USE)
    if not cut_off and after != "*" and typed:
        return True
    # As in `DEFINE_MUTEX(name)`.
    if callee := source.callee(index):
        return callee.isupper() and after in (",", ")")
    # An enumerator, or a later declarator of a list.
    return after in (",", "}", "=", ";", "[") and (cut_off or before in ("{", ",", "}"))


def _is_private(source: Source, uses: Sequence[int]) -> bool:
    """Whether renaming every use in this file is all that it takes."""
    if any(_PUBLISHES.fullmatch(source.callee(index)) for index in uses):
        return False
    name, item = source.word(uses[0]), source.item(uses[0])
    if item is None or source.macro(uses[0]) or item.kind == "directive":
        return item is not None
    words = [*item.code.split(" "), name]
    local = item.kind in ("function", "prototype") and item.name != name
    return local or not {"static", "typedef", "enum"}.isdisjoint(words[: words.index(name)])


def _fresh(source: Source, name: str, taken: Collection[str]) -> str:
    folder, file = posixpath.split(source.path)
    # fs/btrfs/zstd.c gives `btrfs`, since `zstd_zstd_` would say nothing.
    stem = file[:-2] if "zstd" not in file else posixpath.basename(folder)
    prefix = re.sub(r"^(?=\d)|\W", "_", stem, flags=re.ASCII)
    new = f"{prefix.upper() if name.isupper() else prefix}_{name}"
    while new in taken:
        new += "_"
    return new


def avoid_clashes(
    source: Source, related: Sequence[Source], reserved: Collection[str]
) -> Iterator[Splice | Finding]:
    """Rename what is private to one .c file. Each such rename is also a warning."""
    taken = set().union(*(other.names for other in related))
    for name in sorted(source.names & set(reserved)):
        tokens = dict(source.find([name]))
        uses = [index for index in tokens if not _is_tag_or_member(source, index)]
        declared = (_may_declare(other, at) for other in related for at, _ in other.find([name]))
        if not uses or not any(declared):
            continue
        shared = [other for other in related if other is not source and name in other.names]
        if source.path.endswith(".c") and not shared and _is_private(source, uses):
            new = _fresh(source, name, taken)
            yield from ((token.start, token.end, new) for token in tokens.values())
            message = f"this file's own {name} is now {new}, as the new API has that name"
            yield source.finding(uses[0], "renamed", message, "", "warning")
        else:
            message = f"the new API takes the name {name}, and this one is seen outside the file"
            yield source.finding(uses[0], "clash", message, "Rename yours first.")
