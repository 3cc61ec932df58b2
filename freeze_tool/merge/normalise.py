"""The kernel's copy after the same passes as upstream, so that only its own changes differ."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from freeze_tool.csource import groups, items, lexer
from freeze_tool.csource.statements import code_of, statements
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.changes import LocalChange, Status, Why
from freeze_tool.passes.document import Change, Document
from freeze_tool.passes.run import Transformed, respell, run_passes
from freeze_tool.recipe.schema import Ruleset
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Tree, tidy
from freeze_tool.wiring.exports import exports_in

_MODULE_TAG = re.compile(r"(?m)^MODULE_(?:LICENSE|DESCRIPTION)\s*\(.*\);[ \t]*\n")
_MODULE_HEADER = re.compile(r"(?m)^#\s*include\s*<linux/(?:module|export)\.h>[ \t]*\n")


def read_copy(tree: KernelTree, rules: Ruleset) -> Tree:
    """Every source file of the tree's library, with Unix line ends and no build output."""
    below = [p for p in tree.below(rules.lib.folder) if re.search(r"(?<!\.mod)\.[ch]$", p)]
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
    spans = [(export.start, export.end, export.symbol) for export in exports_in(text)]
    if "MODULE_" in text or spans:
        spans += [(*match.span(), "") for match in _MODULE_TAG.finditer(lexer.mask(text))]
    if spans and not re.search(r"\b(?:module_\w+|THIS_MODULE|MODULE_(?!LIC|DESC)\w+)\b", text):
        spans += [(*match.span(), "") for match in _MODULE_HEADER.finditer(text)]
    for start, end, symbol in spans:
        if (line := text[start:end]) not in base:
            place = document.source, text.count("\n", 0, start) + 1, symbol
            reason = "exports and module tags are now generated, in the module's own file"
            yield (
                Change(start, end, "", ()),
                LocalChange(
                    *place,
                    "",
                    line,
                    Status.SUPERSEDED,
                    reason,
                    why=Why.GENERATED,
                    last_line=place[1] + line.rstrip().count("\n"),
                ),
            )


def _words(key: str) -> set[str]:
    return set(key.split(" ")) - {
        "#",
        "(",
        ")",
        "defined",
        "if",
        "ifdef",
        "ifndef",
        "elif",
        "!",
        "\n",
        "&&",
        "||",
    }


def _lost_in_passes(
    path: str, ours: Document, base: Document, rules: Ruleset
) -> Iterator[LocalChange]:
    """What the passes remove on the kernel's side alone, such as an edit in a stripped branch."""
    cuts = [
        edit
        for edit in ours.edits
        if edit.rules and edit.old.count("\n") and edit.old not in base.original
    ]
    if not cuts:
        return
    spelt = respell(path, Document.of(path, base.original), rules).text
    theirs = {code_of(s) for text in (base.original, spelt, base.text) for s in statements(text)}
    conditions = [_words(key) for key in theirs if key.startswith(("# if", "# elif"))]

    def is_upstreams(key: str) -> bool:
        # Another importer may have simplified a condition part of the way.
        simplified = key.startswith(("# if", "# elif")) and any(
            _words(key) <= c for c in conditions
        )
        return not key or key in theirs or simplified or key.startswith(("# else", "# endif"))

    for edit in cuts:
        lost = [code_of(statement) for statement in statements(edit.old)]
        if edit.new.lstrip("# \t").startswith(("if", "elif")):
            lost = [" ".join(["# if", *_words(lost[0]) - set(lexer.words(edit.new))])]
        if not all(map(is_upstreams, lost)):
            offset = len(ours.original) - len(ours.original.split("\n", edit.line - 1)[-1])
            verb = "rewrite" if edit.new else "strip"
            reason = f"it is in lines that the rules {verb} ({', '.join(edit.rules)})"
            where = items.name_at(ours.original, offset)
            yield LocalChange(
                path,
                edit.line,
                where,
                "",
                edit.old,
                Status.SUPERSEDED,
                reason,
                why=Why.STRIPPED,
                last_line=edit.line + edit.old.count("\n") - 1,
                rules=edit.rules,
            )


def normalise(copy: Tree, paths: Collection[str], base: Transformed, rules: Ruleset) -> Normalised:
    """`paths` are the files of `copy` that came from upstream."""
    documents, dropped = {}, []
    for path in sorted(copy.keys() & set(paths)):
        document = Document.of(path, copy[path])
        lines = list(_module_lines(document, base.files.get(path, "")))
        documents[path] = document.changed(change for change, _ in lines)
        dropped += [record for _, record in lines]
    # Upstream's inferred macros stay undefined, unless the kernel defines one itself.
    own = {
        m.name
        for path, text in copy.items()
        if path not in documents
        for m in groups.definitions(text)
    }
    undefined = base.inferred - own
    originals = {path: document.original for path, document in base.documents.items()}
    transformed = run_passes(documents, rules, undefined, infer=False, upstream=originals)
    if revived := undefined & {
        m.name for t in transformed.files.values() for m in groups.definitions(t)
    }:
        transformed = run_passes(
            documents, rules, undefined - revived, infer=False, upstream=originals
        )
    for path, document in transformed.documents.items():
        original = base.documents.get(path) or Document.of(path, "")
        dropped += _lost_in_passes(path, document, original, rules)
    return Normalised(transformed, tuple(dropped))
