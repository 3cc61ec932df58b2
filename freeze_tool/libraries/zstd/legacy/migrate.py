"""Make the first patch, which puts the wrapper API on the old library and moves the callers."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import PurePosixPath

from freeze_tool.csource import formatter, groups, includes, lexer
from freeze_tool.csource.tokens import directive_at
from freeze_tool.kernel.tree import NOT_KERNEL_CODE, KernelTree
from freeze_tool.libraries.zstd.legacy import calls, members, names, presets, renumbering
from freeze_tool.libraries.zstd.legacy.api import Api, Caller, with_line_ends_of
from freeze_tool.libraries.zstd.legacy.header import (
    PATH,
    Header,
    adapter_names,
    adapters_header,
    defined_names,
    examine,
    template,
    used_in,
    with_include,
)
from freeze_tool.libraries.zstd.legacy.members import Owners
from freeze_tool.support import linediff, tools
from freeze_tool.support.errors import Finding, Refusal, SourceError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Splice, count, splice, split_lines

# Which files see the old header, directly or not, and which have a zstd of their own.


_SUFFIXES = (".c", ".h", ".inc", ".inl", ".def")
_DEFINES_AN_API = re.compile(r"#\s*define\s+ZSTD_(?:MAGICNUMBER|VERSION_MAJOR)\b")


@dataclass(frozen=True)
class Callers:
    sources: Mapping[str, Caller]
    sharing_a_unit: Mapping[str, frozenset[str]]
    """For each caller, the callers that share a translation unit with it, itself included."""
    mentions: tuple[str, ...]
    """Every file outside the library that speaks of zstd at all."""
    findings: tuple[Finding, ...]

    def related(self, path: str) -> list[Caller]:
        return [self.sources[other] for other in sorted(self.sharing_a_unit[path])]


class _Includes:
    """The include graph under every condition at once. Include paths are guessed, not read."""

    def __init__(self, tree: KernelTree, known: Collection[str], folder: str) -> None:
        self.tree, self.known, self.folder = tree, known, folder
        self._direct: dict[str, list[str]] = {}

    def resolve(self, path: str, header: str) -> str | None:
        name = header[1:-1]
        for place in (includes.target(path, header), posixpath.normpath(f"include/{name}")):
            if not place.startswith(("/", "../")) and self.tree.exists(place):
                return place
        # Found through -I, then: take the nearest file of that name that speaks of zstd.
        fitting = [
            other
            for other in self.known
            if other.endswith(f"/{name}") and ("zstd" in name or not other.startswith(self.folder))
        ]
        shared = {other: len(posixpath.commonpath([path, other])) for other in sorted(fitting)}
        return max(shared, key=shared.__getitem__, default=None)

    def direct(self, path: str) -> list[str]:
        if path not in self._direct:
            headers = [d.argument for d in includes.directives(self.tree.read(path) or "")]
            self._direct[path] = [to for h in headers if (to := self.resolve(path, h))]
        return self._direct[path]

    def closure(self, path: str) -> set[str]:
        found, pending = {path}, [path]
        while pending:
            fresh = set(self.direct(pending.pop())) - found
            found |= fresh
            pending += fresh
        return found


def _private_includes(source: Caller, graph: _Includes) -> Iterator[Finding]:
    """The pre-boot stubs include the library's .c files, and are dealt with on their own."""
    for directive in includes.directives(source.text):
        target = graph.resolve(source.path, directive.argument) or ""
        if target.startswith(graph.folder) and not target.endswith((".c", "_sources.h")):
            yield Finding(
                "no-equivalent",
                f"{target} is private to the old library, and goes away with it",
                source.path,
                directive.line,
                "Use only <linux/zstd.h>, or copy what you need next to this file.",
            )


def find_callers(tree: KernelTree, header: str, folder: str, old: Collection[str]) -> Callers:
    """`folder` holds the library, and `old` are the names that have to change."""
    needles = ("ZSTD", "zstd", "searchLength")
    search = partial(tree.containing, suffixes=_SUFFIXES)
    found = {path for paths in tools.in_parallel(search, needles) for path in paths}
    known = {path for path in found if not path.startswith(NOT_KERNEL_CODE)}
    outside = sorted(path for path in known if path != header and not path.startswith(folder))
    sources = {path: Caller(path, tree.read(path) or "") for path in outside}
    sources = {path: source for path, source in sources.items() if _is_real(tree, path, known)}
    graph = _Includes(tree, known, folder)
    closures = {path: graph.closure(path) for path in sources}
    # A driver may bundle a zstd of its own, whose names are the same and must stay.
    foreign = {p for p, s in sources.items() if _DEFINES_AN_API.search(lexer.mask(s.text))}
    foreign = {path for path in foreign if header not in closures[path]}
    units = [seen & sources.keys() for seen in closures.values() if header in seen]
    others = {path for seen in closures.values() if seen & foreign for path in seen}
    sharing_a_unit = {
        path: frozenset(other for unit in units if path in unit for other in unit)
        for path in sorted(set().union(*units))
    }
    findings = [f for source in sources.values() for f in _private_includes(source, graph)]
    # The include paths were guessed, so an old name that no chain explains is an error.
    for path in sorted(sources.keys() - sharing_a_unit.keys() - others):
        for index, token in list(sources[path].find(old))[:1]:
            message = f"{token.text} is used, but no #include that leads to <linux/zstd.h> is seen"
            hint = "Include <linux/zstd.h> here, or the header that this file takes zstd from."
            findings.append(sources[path].finding(index, "unknown-origin", message, hint))
    return Callers(
        {p: sources[p] for p in sharing_a_unit}, sharing_a_unit, tuple(sources), tuple(findings)
    )


def _is_real(tree: KernelTree, path: str, known: Collection[str]) -> bool:
    """A patch must name a file, and not a link to it as well."""
    real = (tree.root / path).resolve()
    name = real.relative_to(tree.root).as_posix() if real.is_relative_to(tree.root) else path
    return name == path or name not in known


# Kconfig for callers that only compress.
#
# ZSTD_isError() was inline. Its successor is in the zstd_decompress module, so they need that too.


_ENTRY = re.compile(r"(?m)^(?=(?:menu)?config[ \t])")
_COMPRESS = re.compile(
    r"(?m)^([ \t]+)(?:select[ \t]+ZSTD_COMPRESS\b([^#\r\n]*?)[ \t]*(?:#[^\r\n]*)?"
    r"|depends on\b[^#\r\n\\]*\bZSTD_COMPRESS\b[^\r\n\\]*)(\r?\n)"
)


def _completed(entry: str) -> str:
    def add(line: re.Match[str]) -> str:
        condition = line[2] or ""
        present = re.findall(r"select[ \t]+ZSTD_DECOMPRESS\b([^#\r\n]*)", entry)
        if any(other.split() in ([], condition.split()) for other in present):
            return line[0]
        if re.search(r"depends on\b.*\bZSTD_DECOMPRESS\b", entry):
            return line[0]
        return f"{line[0]}{line[1]}select ZSTD_DECOMPRESS{condition}{line[3]}"

    return _COMPRESS.sub(add, entry)


def select_decompressor(tree: KernelTree, callers: Iterable[str]) -> dict[str, str]:
    """The Kconfig files, beside or above these callers, that have to change."""
    changes = {}
    for folder in {parent for path in callers for parent in PurePosixPath(path).parents}:
        found = {path.name for path in (tree.root / folder).glob("Kconfig*")} | {"Kconfig"}
        for path in (str(folder / name) for name in found):
            text = tree.read(path) or ""
            if (new := "".join(map(_completed, _ENTRY.split(text)))) != text:
                changes[path] = new
    return dict(sorted(changes.items()))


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


def _fixed_workspaces(source: Caller, callers: Callers) -> Iterator[Finding]:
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

    def move(self, source: Caller, reserved: frozenset[str], macros: frozenset[str]) -> str:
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
                *names.avoid_clashes(source, related, reserved),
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
            return with_include(text) if used_in(text) else text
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
    present |= defined_names(tree.read(PATH) or "")
    theirs = {name for name in lexer.words(incoming) if name.startswith("ZSTD")}
    ours = defined_names(template("kernel/zstd.h")) | defined_names(template("legacy/wrappers.h"))
    reserved = frozenset(ours | theirs | adapter_names()) - present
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
    used = sorted({name for text in changes.values() for name in used_in(text)})
    testers = [p for p in moved if re.search(r"\bzstd_(is_error|get_error_code)\b", changes[p])]
    kconfigs = select_decompressor(tree, testers)
    changes |= {path: with_line_ends_of(old_header, header.wrapped), **kconfigs}
    if used:
        changes[PATH] = adapters_header({*used, *used_in(tree.read(PATH) or "")})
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
