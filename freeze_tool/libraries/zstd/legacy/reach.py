"""Which files see the old header, directly or not, and which have a zstd of their own."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from freeze_tool.csource import includes, lexer
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.libraries.zstd.legacy.source import Source
from freeze_tool.support import tools
from freeze_tool.support.errors import Finding

_NOT_KERNEL_CODE = ("Documentation/", "scripts/", "tools/")
_SUFFIXES = (".c", ".h", ".inc", ".inl", ".def")
_DEFINES_AN_API = re.compile(r"#\s*define\s+ZSTD_(?:MAGICNUMBER|VERSION_MAJOR)\b")


@dataclass(frozen=True)
class Callers:
    sources: Mapping[str, Source]
    sharing_a_unit: Mapping[str, frozenset[str]]
    """For each caller, the callers that share a translation unit with it, itself included."""
    mentions: tuple[str, ...]
    """Every file outside the library that speaks of zstd at all."""
    findings: tuple[Finding, ...]

    def related(self, path: str) -> list[Source]:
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


def _private_includes(source: Source, graph: _Includes) -> Iterator[Finding]:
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
    known = {path for path in found if not path.startswith(_NOT_KERNEL_CODE)}
    outside = sorted(path for path in known if path != header and not path.startswith(folder))
    sources = {path: Source(path, tree.read(path) or "") for path in outside}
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
