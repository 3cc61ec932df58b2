"""These passes each rewrite a few characters of one file, as one table of the rules says.

    [[include]]        #include "lib.h"             #include <linux/lib.h>
    [[rename]]         HASH(p, n)                   jhash(p, n)
    [[resolve]]        return LIB_LEVEL;            return 3;
    [[redefine]]       #ifndef X ... #endif         #define X 1
    [[comment]]        /** not kernel-doc */        /* not kernel-doc */
    [[fallthrough]]    /* fall through */           fallthrough;
    [[internal]]       int pack(void);              static __maybe_unused int pack(void);

A pass takes a file's text and gives the edits that it wants. The `Document` makes them.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.csource.items import items
from freeze_tool.passes.document import Document, TextChange
from freeze_tool.recipe.schema import (
    Comment,
    Fallthrough,
    Include,
    Internal,
    Licence,
    Recipe,
    Redefine,
    Rename,
    Resolve,
    matches,
)
from freeze_tool.support.errors import Finding

_MEMBER = re.compile(r"(?:\.|->)\s*\Z")
_BEING_DEFINED = re.compile(r"#\s*(?:define|undef)\s+\Z")
_LABEL = re.compile(r"\s*(?:case\b|default\s*:)")
_ENDS_STATEMENT = re.compile(r"[;:}]\s*\Z")


def rewrite_includes(path: str, text: str, rules: Sequence[Include]) -> Iterator[TextChange]:
    rules = [rule for rule in rules if matches(path, rule.paths)]
    for directive in includes.directives(text):
        header = directive.argument
        rule = next((rule for rule in rules if matches(header, rule.headers)), None)
        if rule and rule.to != header:
            yield TextChange(*includes.respelt(text, directive, rule.to), (rule.id,))


def add_folders(
    path: str, text: str, sources: Mapping[str, str], recipe: Recipe
) -> Iterator[TextChange]:
    """Spell out the folder of a header that upstream's build finds through -I, as kbuild has none.

    `sources` is upstream's path for each file of the kernel's copy.
    """
    for directive in includes.directives(text):
        header = directive.argument
        has_rule = any(
            matches(header, rule.headers) and matches(path, rule.paths) for rule in recipe.include
        )
        if header[:1] not in '<"' or has_rule or includes.target(path, header) in sources:
            continue
        name = posixpath.normpath(header[1:-1])
        found = [ours for ours, theirs in sources.items() if f"/{theirs}".endswith(f"/{name}")]
        if len(found) != 1:  # with two, the order of upstream's -I options decides
            continue
        if found[0].startswith("include/"):
            header = f"<{found[0].removeprefix('include/')}>"
        else:
            header = f'"{posixpath.relpath(found[0], posixpath.dirname(path))}"'
        selection = recipe.selection(sources[found[0]])
        because = selection[0].id if selection else recipe.lib.id
        yield TextChange(*includes.respelt(text, directive, header), (because,))


def _replace(
    text: str, names: Mapping[str, tuple[str, str]], skipped: tuple[str, ...]
) -> Iterator[TextChange]:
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
            # A name that becomes nothing takes its space along.
            gap = not new and text.startswith(" ", match.end())
            yield TextChange(at, match.end() + gap, new, (rule,))


def rename(text: str, rules: Sequence[Rename]) -> Iterator[TextChange]:
    """Rename identifiers, but not inside strings, comments, struct members or header names."""
    names = {old: (new, rule.id) for rule in rules for old, new in rule.names.items()}
    return _replace(text, names, ("include", "error", "warning"))


def spell_out(
    text: str, rules: Sequence[Resolve], unknown: Collection[str] = ()
) -> Iterator[TextChange]:
    """Put in the value of each macro that only a rule defines, as kbuild will not pass it."""
    own = {macro.name for macro in groups.definitions(text)}
    names = {
        name: (body if body.isalnum() or not body else f"({body})", rule.id)
        for rule in rules
        for name, body in rule.define.items()
        if name not in own and name not in unknown
    }
    return _replace(text, names, ("include", "error", "warning", *groups.TESTS))


def redefine(
    text: str, rules: Sequence[Redefine], unknown: Collection[str] = ()
) -> Iterator[TextChange]:
    """Replace a macro's whole `#ifndef` block with one definition."""
    wanted = {name: (body, rule.id) for rule in rules for name, body in rule.define.items()}
    wanted = {name: value for name, value in wanted.items() if name not in unknown}
    done = 0
    for group in groups.walk(groups.parse(text)):
        head, end = group.head, group.endif.end
        if head.keyword != "ifndef" or head.argument not in wanted or head.start < done:
            continue
        if {macro.name for macro in groups.definitions(text[head.start : end])} == {head.argument}:
            body, rule = wanted[head.argument]
            yield TextChange(
                head.start, end, f"#define {head.argument} {body}".rstrip() + "\n", (rule,)
            )
            done = end


def _falls_through(text: str, comment: lexer.Token) -> bool:
    """Say whether a statement can stand here, between another statement and a label."""
    masked = lexer.mask(text)
    before = masked[max(0, comment.start - 2000) : comment.start]
    # The first label of a switch has nothing to fall from, and a macro may have marked it.
    marked = re.search(r"(?i)fallthrough\)?\s*;\s*\Z", before)
    return bool(_LABEL.match(masked, comment.end) and _ENDS_STATEMENT.search(before) and not marked)


def rewrite_comments(
    text: str, comments: Sequence[Comment], fallthroughs: Sequence[Fallthrough]
) -> Iterator[TextChange]:
    """Rewrite the comments that matter to a kernel build: kernel-doc, and falling through."""
    openers = [(old, new, rule.id) for rule in comments for old, new in rule.openers.items()]
    openers.sort(key=lambda opener: -len(opener[0]))
    markers = [(re.compile(rule.pattern), rule) for rule in fallthroughs]
    for comment in lexer.comments(text):
        for pattern, rule in markers:
            if pattern.fullmatch(comment.text) and _falls_through(text, comment):
                yield TextChange(comment.start, comment.end, rule.statement, (rule.id,))
                break
        else:
            for old, new, rule_id in openers:
                if comment.text.startswith(old) and len(comment.text) >= len(old) + 2:
                    yield TextChange(comment.start, comment.start + len(old), new, (rule_id,))
                    break


def make_static(path: str, text: str, rules: Sequence[Internal]) -> Iterator[TextChange]:
    """Make functions static, so that several modules can each include the same source.

    The compiler then drops what a module does not reach, and no symbol is linked twice.
    """
    rule = next((rule for rule in rules if matches(path, rule.paths)), None)
    if rule is None:
        return
    settled = {"static", "extern", "typedef", *rule.static_macros}
    for item in items(text):
        head = takewhile(lambda token: token != "{", item.tokens)
        if item.kind in ("function", "prototype") and settled.isdisjoint(head):
            yield TextChange(item.code_start, item.code_start, "static __maybe_unused ", (rule.id,))


# Add the SPDX line to each file, and check that the file's own notice allows it.


_TAG = "SPDX-License-Identifier:"
_GRANT = re.compile(r"(?i)licen[sc]|permission|redistribut|public domain|rights reserved")
_EXPRESSION = re.compile(rf"{_TAG}\s*(.*?)\s*(?:\*/)?$", re.MULTILINE)


def notice_of(text: str) -> str:
    """Give the comments before the first token."""
    masked = lexer.mask(text)
    return text[: len(masked) - len(masked.lstrip())]


def _choices(expression: str) -> set[str]:
    return set(expression.strip("()").replace("-or-later", "+").split(" OR "))


def _licence_of(path: str, rules: Sequence[Licence]) -> Licence | None:
    return next((rule for rule in rules if matches(path, rule.paths)), None)


def add_spdx(path: str, text: str, rules: Sequence[Licence]) -> Iterator[TextChange]:
    if rule := _licence_of(path, rules):
        first = text[: text.find("\n") + 1]
        tagged = re.fullmatch(rf"(?://|/\*)\s*{_TAG}\s*(.*?)\s*(?:\*/)?\s*", first)
        if tagged and first.startswith("/*") and "*/" not in first:
            return
        tag = f"{_TAG} {tagged[1] if tagged else rule.spdx}"
        line = f"// {tag}\n" if path.endswith(".c") else f"/* {tag} */\n"
        if line != first:
            yield TextChange(0, len(first) if tagged else 0, line, (rule.id,))


def check_licence(path: str, document: Document, rules: Sequence[Licence]) -> Iterator[Finding]:
    notice = notice_of(document.original)
    if rule := _licence_of(path, rules):
        if tagged := _EXPRESSION.search(notice):
            allowed = _choices(tagged[1]) >= _choices(rule.spdx)
        else:
            allowed = all(re.search(pattern, notice) for pattern in rule.notice)
        if not allowed and (tagged or _GRANT.search(notice)):
            message = f"this file's notice does not offer {rule.spdx}"
            hint = "Have its authors offer that licence, or add a [[drop]] rule for the file."
            yield document.finding("licence", 0, message, hint)
        elif not allowed:
            message = f"this file has no licence notice, so it is taken as {rule.spdx}"
            yield document.finding("licence", 0, message, "Add upstream's notice.", "warning")
