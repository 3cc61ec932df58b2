"""Renaming identifiers, and writing out the values of macros that only the rules define."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from freeze_tool.csource import groups, lexer
from freeze_tool.passes.document import Change
from freeze_tool.recipe.schema import Rename, Resolve

_MEMBER = re.compile(r"(?:\.|->)\s*\Z")
_BEING_DEFINED = re.compile(r"#\s*(?:define|undef)\s+\Z")


def _replace(
    text: str, names: Mapping[str, tuple[str, str]], skipped: tuple[str, ...]
) -> Iterator[Change]:
    present = sorted(lexer.names(text).intersection(names))
    if not present:
        return
    masked = lexer.mask(text)
    spans = [(d.start, d.end) for d in lexer.directives(text) if d.keyword in skipped]
    for match in re.finditer(rf"(?:{'|'.join(present)})(?![\w$])", masked):
        at = match.start()
        before = masked[max(0, at - 80) : at]
        if re.match(r"[\w$]", before[-1:]) or _MEMBER.search(before):
            continue
        if not _BEING_DEFINED.search(before) and not any(a <= at < b for a, b in spans):
            new, rule = names[match[0]]
            yield Change(at, match.end(), new, (rule,))


def rename(text: str, rules: Sequence[Rename]) -> Iterator[Change]:
    """Rename identifiers, but not inside strings, comments, struct members or header names."""
    names = {old: (new, rule.id) for rule in rules for old, new in rule.names.items()}
    return _replace(text, names, ("include", "error", "warning"))


def spell_out(
    text: str, rules: Sequence[Resolve], unknown: Collection[str] = ()
) -> Iterator[Change]:
    """Put in the value of each macro that only a rule defines, as kbuild will not pass it."""
    own = {macro.name for macro in groups.definitions(text)}
    names = {
        name: (body if body.isalnum() or not body else f"({body})", rule.id)
        for rule in rules
        for name, body in rule.define.items()
        if name not in own and name not in unknown
    }
    return _replace(text, names, ("include", "error", "warning", *groups.TESTS))
