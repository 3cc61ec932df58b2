"""The first patch: the wrapper API over the old library, and every caller moved to it."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from freeze_tool.csource import formatter, groups, lexer
from freeze_tool.csource.tokens import directive_at
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.zstd.legacy import (
    adapters,
    calls,
    clashes,
    members,
    names,
    presets,
    renumbering,
    selects,
)
from freeze_tool.libraries.zstd.legacy.api import Api
from freeze_tool.libraries.zstd.legacy.header import Header, defined_names, examine, template
from freeze_tool.libraries.zstd.legacy.owners import Owners
from freeze_tool.libraries.zstd.legacy.reach import Callers, find_callers
from freeze_tool.libraries.zstd.legacy.source import Source, with_line_ends_of
from freeze_tool.support import linediff
from freeze_tool.support.errors import Finding, Refusal, SourceError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Splice, count, splice, split_lines

_COLUMNS = 80
_SIZED_BY = {
    "ZSTD_initCCtx": ("ZSTD_CCtxWorkspaceBound", "ZSTD_CStreamWorkspaceBound"),
    "ZSTD_initCStream": ("ZSTD_CStreamWorkspaceBound",),
    "ZSTD_initDCtx": ("ZSTD_DCtxWorkspaceBound", "ZSTD_DStreamWorkspaceBound"),
    "ZSTD_initDStream": ("ZSTD_DStreamWorkspaceBound",),
}


@dataclass(frozen=True)
class Migration:
    changes: Mapping[str, str]
    moved: tuple[str, ...]
    adapters: tuple[str, ...]
    kconfigs: tuple[str, ...]
    renamed_member: bool
    warnings: tuple[Finding, ...]
    mentions: tuple[str, ...]


def _laid_out(path: str, old: str, new: str, style: str) -> str:
    """Format the changed code that grew too long, or whose next line was aligned with it."""
    before, after = split_lines(old), split_lines(new)
    lines: list[int] = []
    offsets = list(accumulate(map(len, after), initial=0))
    for hunk in linediff.hunks(before, after):
        for at in range(hunk.new_start, hunk.new_end):
            code = lexer.mask(new)[offsets[at] : offsets[at + 1]]
            long = len(after[at].rstrip().expandtabs()) > _COLUMNS
            untidy = long or code.count("(") > code.count(")")
            if untidy and "zstd_" in code.lower() and not directive_at(new, offsets[at]):
                # On to the end of the statement, or to the brace that it opens.
                end = lexer.mask(new).find(";", offsets[at])
                rest = re.split(r"[{;]", lexer.mask(new)[offsets[at] : end + 1])[0]
                more = new.count("\n", offsets[at], offsets[at] + len(rest))
                lines += range(at + 1, at + 2 + more)
    return formatter.format_lines(path, new, style, lines)


def _fixed_workspaces(source: Source, callers: Callers) -> Iterator[Finding]:
    folder = posixpath.dirname(source.path)
    near = [s for path, s in callers.sources.items() if posixpath.dirname(path) == folder]
    seen = set().union(*(other.names for other in (*near, *callers.related(source.path))))
    for index, token in source.find(_SIZED_BY):
        if seen.isdisjoint(_SIZED_BY[token.text]):
            message = "nothing nearby asks zstd how large this workspace must be, which changes"
            hint = f"Size it with {_SIZED_BY[token.text][0]}()."
            yield source.finding(index, "workspace", message, hint, "warning")


class _CallerRewriter:
    def __init__(self, tree: KernelTree, api: Api, header: Header, callers: Callers) -> None:
        self.tree, self.api, self.header, self.callers = tree, api, header, callers
        self.calls = {
            path: list(calls.find_calls(source, callers.related(path)))
            for path, source in callers.sources.items()
        }
        self.answers = calls.answers({call.form for each in self.calls.values() for call in each})
        self.findings = list(callers.findings)
        self.renamed_member = False

    def _edits_among(self, outcomes: Iterable[Splice | Finding]) -> list[Splice]:
        """Keep the findings, and give the edits."""
        every = list(outcomes)
        self.findings += [outcome for outcome in every if isinstance(outcome, Finding)]
        return [outcome for outcome in every if not isinstance(outcome, Finding)]

    def move(self, source: Source, reserved: frozenset[str], macros: frozenset[str]) -> str:
        api, related = self.api, self.callers.related(source.path)
        owners = Owners(self.tree, source, api.library.header)
        rewritten = {c.index: c.form for c in self.calls[source.path] if c.form in self.answers}
        plain = members.plain_frame_header(source)
        direct = {
            source.word(at): self.answers[form].split("(")[0] for at, form in rewritten.items()
        }
        renames = self._edits_among(members.rename_member(source, related, owners))
        self.renamed_member |= bool(renames)
        edits = self._edits_among(
            [
                *renames,
                *names.replace_names(source, api, self.header, plain, rewritten),
                *names.pasted_names(source, related, api),
                *names.new_tests(source, related, macros),
                *clashes.avoid_clashes(source, related, reserved),
                *renumbering.renumbered(source, related, owners),
                *presets.unnamed_strategies(source, related, owners),
                *_fixed_workspaces(source, self.callers),
            ]
        )
        # After an error nothing is written, but the other files are still read for findings.
        if not (edits or rewritten) or any(f.severity == "error" for f in self.findings):
            return source.text
        edits += names.reword(source, {**api.renamed, **api.adapters, **plain, **direct})
        text = splice(source.text, edits)
        text = calls.rewrite_all(source.path, text, list(rewritten.values()), self.answers)
        try:
            return adapters.with_include(text) if adapters.used_in(text) else text
        except SourceError as error:
            raise error.in_file(source.path) from error


def migrate(
    tree: KernelTree, api: Api, folder: str, incoming: str, formatting: bool, progress: Progress
) -> Migration:
    """`folder` holds the old library, and `incoming` is upstream's header, if it is known."""
    path = api.library.header
    old_header = tree.read(path) or ""
    header = examine(old_header, api)
    progress("looking for callers of the old API")
    callers = find_callers(tree, path, folder, api.changed)
    rewriter = _CallerRewriter(tree, api, header, callers)
    # A caller can clash only with a name that the upgrade brings.
    present = defined_names(old_header) | api.kept | api.changed | header.added
    present |= defined_names(tree.read(adapters.PATH) or "")
    theirs = {name for name in lexer.words(incoming) if name.startswith("ZSTD")}
    ours = defined_names(template("kernel/zstd.h")) | defined_names(template("legacy/wrappers.h"))
    reserved = frozenset(ours | theirs | adapters.names()) - present
    macros = frozenset(macro.name for macro in groups.definitions(incoming)) & reserved
    changes = {}
    for number, source in enumerate(callers.sources.values(), 1):
        progress(f"[{number}/{len(callers.sources)}] {source.path}")
        if (text := rewriter.move(source, reserved, macros)) != source.text:
            text = _laid_out(source.path, source.text, text, tree.style) if formatting else text
            changes[source.path] = with_line_ends_of(tree.read(source.path) or "", text)
    findings = sorted(set(rewriter.findings), key=lambda f: (f.path, f.line, f.message))
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise Refusal(
            f"{count(len(errors), 'use')} of the old zstd API cannot be moved to the new one",
            findings,
            "Nothing was written. Change those places in the tree, and run it again.",
        )
    moved = tuple(changes)
    used = sorted({name for text in changes.values() for name in adapters.used_in(text)})
    testers = [p for p in moved if re.search(r"\bzstd_(is_error|get_error_code)\b", changes[p])]
    kconfigs = selects.select_decompressor(tree, testers)
    changes |= {path: with_line_ends_of(old_header, header.wrapped), **kconfigs}
    if used:
        changes[adapters.PATH] = adapters.header(
            {*used, *adapters.used_in(tree.read(adapters.PATH) or "")}
        )
    if rewriter.renamed_member:
        for name in (path, *tree.containing(members.OLD_MEMBER, [folder])):
            changes[name] = members.rename_in_library(
                name, changes.get(name) or tree.read(name) or ""
            )
    return Migration(
        {name: text for name, text in changes.items() if text != tree.read(name)},
        moved,
        tuple(used),
        tuple(kconfigs),
        rewriter.renamed_member,
        tuple(findings),
        callers.mentions,
    )
