"""Run all the passes, in order."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from freeze_tool.csource import groups
from freeze_tool.passes import conditionals
from freeze_tool.passes.conditionals import named_in
from freeze_tool.passes.document import Document, TextChange
from freeze_tool.passes.rewrites import (
    add_folders,
    add_spdx,
    make_static,
    redefine,
    rename,
    rewrite_comments,
    rewrite_includes,
    spell_out,
)
from freeze_tool.passes.select import select
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.text import Tree, is_c


@dataclass(frozen=True)
class Transformed:
    documents: Mapping[str, Document]
    """By their paths in the kernel."""
    inferred: frozenset[str]
    """Upstream's own macros that count as undefined, as every definition was stripped."""
    fired: frozenset[str]
    """The ids of the rules that matched something."""
    findings: tuple[Finding, ...]

    @cached_property
    def files(self) -> Tree:
        return {path: document.text for path, document in self.documents.items()}

    def in_upstream(self, finding: Finding) -> Finding:
        """Move a finding in one of `files` to the line of upstream's that it came from."""
        if document := self.documents.get(finding.path):
            return replace(finding, path=document.source, line=document.source_line(finding.line))
        return finding


@lru_cache(maxsize=512)
def _redefined(document: Document, recipe: Recipe, unknown: frozenset[str]) -> Document:
    return document.changed(redefine(document.text, recipe.redefine, unknown))


def _bare(lines: Iterable[str]) -> str:
    return "\n" + "".join(f"{line.strip()}\n" for line in lines)


def _surroundings(text: str, change: TextChange) -> str:
    """Give the line of a change, and the next too if it is as short as a comment's opener."""
    start = text.rfind("\n", 0, change.start) + 1
    lines = text[start : change.end + 400].split("\n")
    return _bare(lines[: 1 if len(lines[0].strip()) > 8 else 2])


@lru_cache(maxsize=512)
def respell(
    path: str,
    document: Document,
    recipe: Recipe,
    upstream: str | None = None,
    unknown: frozenset[str] = frozenset(),
) -> Document:
    """Run the passes that leave conditionals alone.

    Given `upstream`, only lines that stand in that text change: the rest are a kernel's own.
    """
    if not is_c(path):
        return document
    text = document.text
    includes = list(rewrite_includes(path, text, recipe.include))
    others = [*rename(text, recipe.rename), *spell_out(text, recipe.resolve, unknown)]
    others += rewrite_comments(text, recipe.comment, recipe.fallthrough)
    others = [c for c in others if not any(i.start <= c.start < i.end for i in includes)]
    changes = [*includes, *others, *make_static(path, text, recipe.internal)]
    if upstream is not None and changes:
        theirs = _bare(upstream.split("\n"))
        changes = [change for change in changes if _surroundings(text, change) in theirs]
    return document.changed([*add_spdx(path, text, recipe.licence), *changes])


def run_passes(
    documents: Mapping[str, Document],
    recipe: Recipe,
    undefined: Collection[str] = (),
    *,
    infer: bool = True,
    fired: frozenset[str] = frozenset(),
    upstream: Tree | None = None,
    unknown: Collection[str] = (),
) -> Transformed:
    """Run every pass on the C files. The `unknown` macros are left alone, despite the rules."""
    sources = {path: document for path, document in documents.items() if is_c(path)}
    for document in sources.values():
        groups.require_balanced(document.source, document.text)
    redefined = {
        path: _redefined(doc, recipe, named_in(doc, unknown)) for path, doc in sources.items()
    }
    resolved = conditionals.resolve(redefined, recipe, undefined, unknown, infer=infer)
    done = {
        path: respell(path, doc, recipe, (upstream or {}).get(path), named_in(doc, unknown))
        for path, doc in resolved.documents.items()
    }
    fired |= {rule for doc in done.values() for edit in doc.edits for rule in edit.rules}
    return Transformed({**documents, **done}, resolved.inferred, fired, resolved.findings)


@lru_cache(maxsize=512)
def _with_folders(
    path: str, document: Document, sources: tuple[tuple[str, str], ...], recipe: Recipe
) -> Document:
    return document.changed(add_folders(path, document.text, dict(sources), recipe))


def transform(upstream: Tree, recipe: Recipe) -> Transformed:
    """Choose upstream's files, and bring them into the form that the kernel wants."""
    chosen = select(upstream, recipe)
    shims = {rule.path: rule.replaces for rule in recipe.owned if rule.replaces}
    sources = tuple({**chosen.sources, **shims}.items())
    documents = {}
    for path, name in chosen.sources.items():
        document = Document.of(name, upstream[name])
        if "\0" in document.text and not is_c(path):
            raise FreezeError(
                f"upstream's {name} is not text, so it cannot be merged or mailed",
                "Add a [[drop]] rule for it.",
            )
        if recipe.lib.linux_rules and is_c(path):
            document = _with_folders(path, document, sources, recipe)
        documents[path] = document
    return run_passes(documents, recipe, fired=chosen.fired)
