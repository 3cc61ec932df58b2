"""Each use of an old name: its replacement, or why it has none.

ZSTD_DCtx *d;               ->    zstd_dctx *d;
ZSTD_compressBlock(...)           an error: the new API has no bare blocks
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from freeze_tool.csource import groups, lexer
from freeze_tool.libraries.zstd.legacy.api import Api
from freeze_tool.libraries.zstd.legacy.header import Header
from freeze_tool.libraries.zstd.legacy.source import Source
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Splice

# The wrappers are inline at first, and none has the old symbol's name.
_BY_SYMBOL = re.compile(r"symbol_(?:get|put|request)|EXPORT_SYMBOL\w*")


def _is_tested(source: Source, index: int) -> bool:
    """Whether a conditional only asks if the name is defined."""
    before = source.words(index - 2, index)
    return before[1] in ("ifdef", "ifndef", "defined") or before == ["defined", "("]


def _is_declared(source: Source, index: int) -> bool:
    if source.words(index - 2, index) in (["#", "define"], ["#", "undef"]):
        return True
    item = source.item(index)
    if not item or item.kind not in ("function", "prototype") or item.name != source.word(index):
        return False
    return source.word(index + 1) == "(" and source.opener(index) is None


def _why_no_replacement(source: Source, index: int, api: Api, header: Header) -> Finding | None:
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
    source: Source, api: Api, header: Header, plain: Mapping[str, str], skipped: Collection[int]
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


def pasted_names(source: Source, related: Sequence[Source], api: Api) -> Iterator[Finding]:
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
    source: Source, related: Sequence[Source], incoming: Collection[str]
) -> Iterator[Finding]:
    """Conditionals that will take their other branch once upstream's header is there."""
    own = {macro.name for other in related for macro in groups.definitions(other.text)}
    for directive in lexer.directives(source.text):
        for name in groups.tested(directive):
            if name in incoming and name not in own:
                message = f"{name} is undefined now, and the new header defines it"
                hint = "Keep only the branch that this tree builds."
                yield Finding("changed-meaning", message, source.path, directive.line, hint)


def reword(source: Source, names: Mapping[str, str]) -> Iterator[Splice]:
    """Old names in comments and in messages. A string of one word may be an interface."""
    for token in lexer.lex(source.text):
        if token.kind == "comment" or (token.kind == "literal" and " " in token.text):
            for word in re.finditer(r"\bZSTD_\w+", token.text):
                if word[0] in names:
                    yield token.start + word.start(), token.start + word.end(), names[word[0]]
