"""Make a kernel change in upstream's own file, in upstream's spelling.

    upstream       #if defined(_MSC_VER) || __GNUC__ >= 5
    the kernel's   #if __GNUC__ >= 11
    ported         #if defined(_MSC_VER) || __GNUC__ >= 11

The rules cannot be run backwards, so several ways of placing the edit are tried. One is taken only
if the rules turn its result into the kernel's text again.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, islice, takewhile
from operator import eq

from freeze_tool.audit.library import CLASH
from freeze_tool.audit.owned import shipped_folder
from freeze_tool.audit.report import AuditedEdit
from freeze_tool.csource import includes, lexer
from freeze_tool.csource.definitions import Key, definitions_in, diff, key_of
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import atoms, cut, join, keys, statements
from freeze_tool.glue import editing
from freeze_tool.merge.outline import differences, differences_in, patched, similarity
from freeze_tool.merge.three_way import merge
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import Transformed, run_passes
from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support import linediff
from freeze_tool.support.errors import SourceError
from freeze_tool.support.linediff import Hunk
from freeze_tool.support.text import Tree, is_c, line_at, splice, split_lines


class ByHand(Exception):
    """The change cannot be ported safely. The message is the reason."""


def merged_cleanly(path: str, base: str, ours: str, theirs: str) -> str | None:
    merged = merge({path: base}, {path: ours}, {path: theirs})
    return None if merged.clashes else merged.files.get(path, theirs)


def _headers(source: str, upstream: Tree, recipe: Recipe) -> dict[str, str]:
    """Map each of the kernel's headers to the way that upstream's `source` would include it."""
    found: dict[str, str] = {}
    for_the_kernel = shipped_folder(recipe.owned)
    for rule in recipe.include:
        own = (
            f'"{posixpath.relpath(p, posixpath.dirname(source))}"'
            for p in sorted(upstream)
            if not (for_the_kernel and p.startswith(f"{for_the_kernel}/"))
        )
        system = (header for header in rule.headers if header.startswith("<"))
        if header := next((h for h in (*system, *own) if matches(h, rule.headers)), None):
            found.setdefault(rule.to, header)
    return found


def _as_upstream_spells(line: str, document: Document, upstream: Tree, recipe: Recipe) -> str:
    """Undo the rules in one new line, and indent it like the rest of upstream's file."""
    for directive in includes.directives(line):
        if header := _headers(document.source, upstream, recipe).get(directive.argument):
            line = splice(line, [includes.respelt(line, directive, header)])
    for rule in recipe.rename:
        for old, new in rule.names.items():
            spans = [m.span() for m in re.finditer(rf"\b{re.escape(new)}\b", lexer.mask(line))]
            # A name that upstream defines as a macro is its own spelling already.
            if spans and not any(
                f"define {new}(" in upstream[p] for p in upstream if p.endswith(".h")
            ):
                line = splice(line, [(*span, old) for span in spans])
    return line if "\n\t" in document.original else line.expandtabs(4)


def _by_lines(document: Document, wanted: str) -> str:
    """Put the changed lines next to the lines of upstream's that their neighbours came from."""
    have, new, raw = split_lines(document.text), split_lines(wanted), split_lines(document.original)
    for hunk in reversed(linediff.hunks(have, new)):
        gone = [document.source_lines[at] - 1 for at in range(hunk.start, hunk.end)]
        below_previous = document.source_lines[hunk.start - 1] if hunk.start else 0
        at = gone[0] if gone else below_previous
        for index in sorted(set(gone), reverse=True):
            del raw[index]
        raw[at:at] = new[hunk.new_start : hunk.new_end]
    return "".join(raw)


def _fit(old: Sequence[str], edit: Hunk, raw: Sequence[str]) -> int | None:
    """Find the one place in `raw` that has the edited tokens and the most of their context."""

    def shared(one: Sequence[str], other: Sequence[str]) -> int:
        return len(list(takewhile(bool, map(eq, one, other))))

    size = edit.end - edit.start
    scores = {}
    for at in range(len(raw) - size + 1):
        if raw[at : at + size] == old[edit.start : edit.end]:
            before = shared(old[: edit.start][::-1], raw[:at][::-1])
            scores[at] = before + shared(old[edit.end :], raw[at + size :])
    best = [at for at, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def _by_tokens(document: Document, wanted: str) -> str | None:
    """Place edits inside a statement that the rules shortened, such as a long `#if`."""
    have, new = statements(document.text), statements(wanted)
    raw = statements(document.original)
    splices = []
    for hunk in differences(document.text, wanted):
        before, after = have[hunk.start : hunk.end], new[hunk.new_start : hunk.new_end]
        if len(before) != len(after):
            return None
        for was, now in zip(before, after, strict=True):
            line = document.source_line(line_at(document.text, was.start))
            offset = sum(map(len, split_lines(document.original)[: line - 1]))
            near = (s for s in raw if s.start + len(s.text) > offset)
            source = max(islice(near, 4), key=partial(similarity, was), default=None)
            if source is None:
                return None
            old, ours, theirs = (atoms(s.text) for s in (was, now, source))
            a, b, c = ([atom.key for atom in side] for side in (old, ours, theirs))
            ends = list(accumulate((len(t.lead + t.text) for t in theirs), initial=source.start))
            for edit in linediff.hunks(a, b):
                if (at := _fit(a, edit, c)) is None:
                    return None
                text = "".join(t.lead + t.text for t in ours[edit.new_start : edit.new_end])
                splices.append((ends[at], ends[at + edit.end - edit.start], text))
    try:
        return splice(document.original, splices)
    except ValueError:
        return None


def _attempts(document: Document, wanted: str) -> Iterator[str | None]:
    yield merged_cleanly(document.source, document.text, wanted, document.original)
    yield _by_tokens(document, wanted)
    untouched = not any(
        document.line_rules[at]
        for hunk in linediff.hunks(split_lines(document.text), split_lines(wanted))
        for at in range(hunk.start, hunk.end)
    )
    # Replacing a line that a rule rewrote would take upstream's other platforms out of it.
    yield _by_lines(document, wanted) if untouched else None


def port_library(
    edits: Sequence[AuditedEdit],
    base: str,
    ours: str,
    newest: Transformed,
    upstream: Tree,
    recipe: Recipe,
) -> str:
    """Make these edits in upstream's file, so that importing it gives exactly them back."""
    path = edits[0].path
    if (document := newest.documents.get(path)) is None:
        raise ByHand("upstream no longer has the file")
    b = cut(path, base)
    hunks = sorted(edit.hunk for edit in edits if edit.hunk)
    alone = join(s.text for s in patched(b, cut(path, ours), hunks, 0, len(b)))
    wanted = merged_cleanly(path, base, alone, document.text)
    if wanted is None or not differences_in(path, document.text, wanted):
        raise ByHand(CLASH)
    if not is_c(path):
        return wanted  # no rule edits such a file
    for text in filter(None, _attempts(document, wanted)):
        lines = split_lines(text)
        for hunk in linediff.hunks(split_lines(document.original), lines):
            for at in range(hunk.new_start, hunk.new_end):
                lines[at] = _as_upstream_spells(lines[at], document, upstream, recipe)
        try:
            again = {path: Document.of(document.source, "".join(lines))}
            result = run_passes(again, recipe, newest.inferred, infer=False).files[path]
        except SourceError:
            continue
        if keys(result) == keys(wanted):
            return "".join(lines)
    raise ByHand("it edits lines that the rules rewrite")


# Make a kernel change in one of the wrappers or shims that upstream ships.


def _inserted(key: Key, ours: str, theirs: str) -> str:
    """Insert a definition and its comment below the nearest one that upstream has too."""
    item, *others = definitions_in(ours)[key]
    plain = editing.unconditional(ours)
    groups = [part for part in plain if not isinstance(part, lexer.Directive)]
    if (
        others
        or key.kind == "directive"
        or any(g.head.start < item.start < g.endif.end for g in groups)
    ):
        raise ByHand("it is under a condition")
    piece = ours[item.start : item.end]
    if key.kind == "include":
        return editing.add_include(theirs, includes.directives(piece)[0].argument)
    there = definitions_in(theirs)
    above = [key_of(i) for i in items(ours) if i.start < item.start]
    above = [other for other in above if other in there and other.kind != "directive"]
    if not above:
        return editing.append(theirs, piece)
    # Upstream may order its types otherwise, and each must come before its first use.
    used = [other for other in above if other.kind != "export" and other.name in item.tokens]
    at = max(there[other][-1].end for other in (above[-1], *used))
    for group in editing.unconditional(theirs):
        if not isinstance(group, lexer.Directive) and group.head.start < at < group.endif.end:
            at = group.endif.end
    gap = "" if key.kind == "export" or theirs[:at].endswith("\n\n") else "\n"
    return splice(theirs, [(at, at, gap + piece)])


def port_owned(edit: AuditedEdit, ours: str, theirs: str) -> str:
    """Make one edit in a wrapper or shim of upstream's, which is in the kernel's style already."""
    assert edit.key
    key = edit.key
    there = definitions_in(theirs).get(key, [])
    if not edit.old:
        return _inserted(key, ours, theirs)
    mine = definitions_in(ours).get(key, [])
    if key.kind == "directive" or not there or (mine and len(mine) != len(there)):
        raise ByHand("it changes a condition")
    if keys(definitions_in(theirs).source(key)) != keys(edit.old):
        text = merged_cleanly(edit.path, edit.old, edit.new, definitions_in(theirs).source(key))
        if len(mine) != 1 or not text:
            raise ByHand(CLASH)
        pieces = [text]
    else:
        pieces = [ours[item.code_start : item.end] for item in mine]
    if not mine:
        return splice(theirs, [(item.start, item.end, "") for item in there])
    ends = [len(theirs[: item.end].rstrip("\n")) for item in there]
    spans = zip(there, ends, pieces, strict=True)
    result = splice(theirs, [(i.code_start, end, new.rstrip("\n")) for i, end, new in spans])
    if key not in diff(definitions_in(theirs), definitions_in(result)):
        raise ByHand(CLASH)
    return result
