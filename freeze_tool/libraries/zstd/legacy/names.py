"""Replace each use of an old name, or say why it has no replacement.

ZSTD_DCtx *d;               ->    zstd_dctx *d;
ZSTD_compressBlock(...)           an error: the new API has no bare blocks
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.tokens import MEMBER_OF
from freeze_tool.libraries.zstd.legacy.api import Api, Caller
from freeze_tool.libraries.zstd.legacy.header import Header
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Splice

# The wrappers are inline at first, and none has the old symbol's name.
_BY_SYMBOL = re.compile(r"symbol_(?:get|put|request)|EXPORT_SYMBOL\w*")


def _is_tested(source: Caller, index: int) -> bool:
    """Whether a conditional only asks if the name is defined."""
    before = source.words(index - 2, index)
    return before[1] in ("ifdef", "ifndef", "defined") or before == ["defined", "("]


def _is_declared(source: Caller, index: int) -> bool:
    if source.words(index - 2, index) in (["#", "define"], ["#", "undef"]):
        return True
    item = source.item(index)
    if not item or item.kind not in ("function", "prototype") or item.name != source.word(index):
        return False
    return source.word(index + 1) == "(" and source.opener(index) is None


def _why_no_replacement(source: Caller, index: int, api: Api, header: Header) -> Finding | None:
    name = source.word(index)
    if name in api.gone:
        why, hint = api.gone[name].reason, api.gone[name].hint
    elif name in header.added:
        why = f"this tree added it to {api.library.header}, which is replaced"
        hint = "Move it to a header of your own."
    elif name in header.altered:
        why = "this tree changed its value, and upstream's header will not have that"
        hint = "Give the value a name of your own."
    elif _is_declared(source, index):
        why, hint = "this file declares it for itself", "Take it from <linux/zstd.h>, or rename it."
    elif _BY_SYMBOL.fullmatch(source.callee(index)):
        why, hint = f"{source.callee(index)}() needs an exported symbol", "Call it directly."
    else:
        return None
    return source.finding(index, "no-equivalent", f"{name} has no equivalent here: {why}", hint)


def replace_names(
    source: Caller, api: Api, header: Header, plain: Mapping[str, str], skipped: Collection[int]
) -> Iterator[Splice | Finding]:
    """`plain` overrides adapters, and the tokens in `skipped` are left for the semantic patch."""
    replacements = {**api.renamed, **api.constants, **api.adapters, **plain}
    for index, token in source.find(api.changed | header.added):
        if index in skipped and not _is_declared(source, index):
            continue
        if finding := _why_no_replacement(source, index, api, header):
            yield finding
            continue
        new = replacements[token.text]
        # A constant may become a number, which `#ifdef` cannot take.
        if new.isidentifier() or not _is_tested(source, index):
            yield token.start, token.end, new


def pasted_names(source: Caller, related: Sequence[Caller], api: Api) -> Iterator[Finding]:
    """Names that `##` puts together, which no rewrite of tokens can follow."""
    words = set().union(*(other.names for other in related))
    for index, token in enumerate(source.tokens):
        if not token.text.startswith("ZSTD") or source.word(index + 1) != "##":
            continue
        rests = {name[len(token.text) :] for name in api.changed if name.startswith(token.text)}
        # With one `##`, the rest must be a word that the files have. With more, it may be any.
        whole = source.word(index + 3) != "##"
        if rests & words if whole else rests:
            message = f"{token.text}## may spell a name of the old API"
            yield source.finding(index, "no-equivalent", message, "Write the names out in full.")


def new_tests(
    source: Caller, related: Sequence[Caller], incoming: Collection[str]
) -> Iterator[Finding]:
    """Conditionals that will take their other branch once upstream's header is there."""
    own = {macro.name for other in related for macro in groups.definitions(other.text)}
    for directive in lexer.directives(source.text):
        for name in groups.tested(directive):
            if name in incoming and name not in own:
                message = f"{name} is undefined now, and the new header defines it"
                hint = "Keep only the branch that this tree builds."
                yield Finding("changed-meaning", message, source.path, directive.line, hint)


def reword(source: Caller, names: Mapping[str, str]) -> Iterator[Splice]:
    """Old names in comments and in messages. A string of one word may be an interface."""
    for token in lexer.lex(source.text):
        if token.kind == "comment" or (token.kind == "literal" and " " in token.text):
            for word in re.finditer(r"\bZSTD_\w+", token.text):
                if word[0] in names:
                    yield token.start + word.start(), token.start + word.end(), names[word[0]]


# Callers' own names that the new headers are about to take.
#
#     static int zstd_init_dctx(void)    ->    static int pack_zstd_init_dctx(void)    in pack.c
#
# A name that other files or user space can see is not renamed, but reported.


_TAGS = ("struct", "union", "enum")
_BEFORE_A_USE = ("return", "else", "case", "do", "ifdef", "ifndef", "defined")
_TAKE_A_MEMBER = ("container_of", "offsetof", "offsetofend", "sizeof_field")
# These turn their argument into a name that user space sees.
_PUBLISHES = re.compile(r"module_param\w*|core_param|\w*ATTR\w*|__stringify")


def _is_tag_or_member(source: Caller, index: int) -> bool:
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


def _may_declare(source: Caller, index: int) -> bool:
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


def _is_private(source: Caller, uses: Sequence[int]) -> bool:
    """Whether renaming every use in this file is all that it takes."""
    if any(_PUBLISHES.fullmatch(source.callee(index)) for index in uses):
        return False
    name, item = source.word(uses[0]), source.item(uses[0])
    if item is None or source.macro(uses[0]) or item.kind == "directive":
        return item is not None
    words = [*item.tokens, name]
    local = item.kind in ("function", "prototype") and item.name != name
    return local or not {"static", "typedef", "enum"}.isdisjoint(words[: words.index(name)])


def _fresh(source: Caller, name: str, taken: Collection[str]) -> str:
    folder, file = posixpath.split(source.path)
    # fs/btrfs/zstd.c gives `btrfs`, since `zstd_zstd_` would say nothing.
    stem = file[:-2] if "zstd" not in file else posixpath.basename(folder)
    prefix = re.sub(r"^(?=\d)|\W", "_", stem, flags=re.ASCII)
    new = f"{prefix.upper() if name.isupper() else prefix}_{name}"
    while new in taken:
        new += "_"
    return new


def avoid_clashes(
    source: Caller, related: Sequence[Caller], reserved: Collection[str]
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
