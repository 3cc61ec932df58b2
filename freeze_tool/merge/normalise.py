"""The kernel's copy after the same passes as upstream, so that only its own changes differ."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.condition import UNDEFINED, Macros
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge import stripped
from freeze_tool.merge.changes import LocalChange
from freeze_tool.merge.verdicts import Why
from freeze_tool.passes.document import Change, Document
from freeze_tool.passes.run import Transformed, run_passes
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Tree, tidy
from freeze_tool.wiring.exports import exports_in
from freeze_tool.wiring.makefile import is_makefile

_MODULE_TAG = re.compile(r"(?m)^MODULE_(?:LICENSE|DESCRIPTION)\s*\(.*\);[ \t]*\n")
_MODULE_HEADER = re.compile(r"(?m)^#\s*include\s*<linux/(?:module|export)\.h>[ \t]*\n")


def read_copy(tree: KernelTree, rules: Recipe) -> Tree:
    """Read the library's sources and makefiles, with Unix line ends and no build output."""
    below = [
        path
        for path in tree.below(rules.lib.folder)
        if re.search(r"(?<!\.mod)\.[ch]$", path) or is_makefile(path)
    ]
    named = [rule.path for rule in rules.owned] + [r.to for r in rules.select if r.to[-1] != "/"]
    texts = {path: tree.read(path) for path in sorted({*below, *named})}
    copy = {path: tidy(text) for path, text in texts.items() if text is not None}
    for path in (path for path in copy if path.endswith((".c", ".h"))):
        try:
            groups.parse(copy[path])
        except SourceError as error:
            raise error.in_file(path) from error
    return copy


@dataclass(frozen=True)
class Normalised:
    transformed: Transformed
    dropped: tuple[LocalChange, ...]
    """The kernel's own lines that normalising took away."""


def _module_lines(document: Document, base: str) -> Iterator[tuple[Change, LocalChange]]:
    """Exports and module tags in upstream's files. The module's own file now holds them."""
    text = document.text
    exports = exports_in(text)
    # One under a condition is a change like any other: the condition may mean nothing elsewhere.
    spans = [(each.start, each.end, each.symbol) for each in exports if not each.is_conditional]
    all_go = len(spans) == len(exports)
    if "MODULE_" in text or spans:
        spans += [(*match.span(), "") for match in _MODULE_TAG.finditer(lexer.mask(text))]
    uses_more = re.search(r"\b(?:module_\w+|THIS_MODULE|MODULE_(?!LIC|DESC)\w+)\b", text)
    if spans and all_go and not uses_more:
        spans += [(*match.span(), "") for match in _MODULE_HEADER.finditer(text)]
    for start, end, symbol in spans:
        if (line := text[start:end]) not in base:
            place = document.source, text.count("\n", 0, start) + 1, symbol
            last_line = place[1] + line.rstrip().count("\n")
            record = LocalChange(*place, "", line, Why.GENERATED, last_line=last_line)
            yield Change(start, end, "", ()), record


def _after_passes(
    documents: Mapping[str, Document],
    base: Transformed,
    rules: Recipe,
    undefined: frozenset[str],
    switches: Collection[str],
) -> Transformed:
    originals = {path: document.original for path, document in base.documents.items()}
    done = run_passes(
        documents, rules, undefined, infer=False, upstream=originals, unknown=switches
    )
    # Upstream's inferred macros stay undefined, unless the kernel defines one itself.
    if revived := undefined & _macros(done.files.values()):
        done = run_passes(
            documents, rules, undefined - revived, infer=False, upstream=originals, unknown=switches
        )
    return done


def _macros(texts: Iterable[str]) -> set[str]:
    return {macro.name for text in texts for macro in groups.definitions(text)}


def _true_in_tree(
    copy: Tree, base: Transformed, rules: Recipe, switches: Collection[str]
) -> Macros:
    """What the rules assume that also holds when the tree's copy is compiled as it stands."""
    assumed = {**dict.fromkeys(base.inferred, UNDEFINED), **rules.macros}
    by_rule = {name for rule in rules.resolve for name in rule.define}
    otherwise = set(switches) | by_rule | _macros(copy.values())
    return {name: macro for name, macro in assumed.items() if name not in otherwise}


def normalise(
    copy: Tree,
    paths: Collection[str],
    base: Transformed,
    rules: Recipe,
    switches: Collection[str] = (),
) -> Normalised:
    """`paths` are the files of `copy` that came from upstream.

    `switches` are the macros that the tree sets in its own way, which the passes leave alone.
    """
    documents, dropped = {}, []
    for path in sorted(copy.keys() & set(paths)):
        document = Document.of(path, copy[path])
        lines = list(_module_lines(document, base.files.get(path, "")))
        documents[path] = document.changed(change for change, _ in lines)
        dropped += [record for _, record in lines]
    undefined = base.inferred - _macros(t for path, t in copy.items() if path not in documents)
    dead = _true_in_tree(copy, base, rules, switches)

    # Hiding one conditional can bring to light another inside it.
    hidden: dict[str, set[int]] = {path: set() for path in documents}
    while True:
        covered = {
            p: stripped.hidden(d, hidden[p]) if hidden[p] else d for p, d in documents.items()
        }
        done = _after_passes(covered, base, rules, undefined, switches)
        judges = {
            path: stripped.Cuts(
                ours, base.documents.get(path) or Document.of(path, ""), rules, dead
            )
            for path, ours in done.documents.items()
        }
        live = {path: set(judge.live()) - hidden[path] for path, judge in judges.items()}
        if not any(live.values()):
            break
        hidden = {path: hidden[path] | live[path] for path in documents}
    dropped += [change for judge in judges.values() for change in judge.stripped()]
    shown = {path: stripped.uncovered(document) for path, document in done.documents.items()}
    return Normalised(replace(done, documents=shown), tuple(dropped))
