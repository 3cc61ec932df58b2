"""Find the kernel's changes to the wrappers and shims, against the ones that upstream ships.

They are compared item by item, as upstream and the kernel keep them in different orders:

    the base ships    the tree has      the newest ships
    lib_open()        lib_open()        lib_open()          no change
    -                 lib_reset()       lib_reset()         upstream has it
    -                 lib_free()        -                   upstream lacks it

Where the base ships none, the nearest release on each side of it that does stands in for it.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from freeze_tool.audit.report import AuditedChange, AuditedEdit, Upstream
from freeze_tool.csource import groups
from freeze_tool.csource.definitions import Definitions, Key, definitions_in, diff, key_of
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import keys
from freeze_tool.glue.adapt import template
from freeze_tool.kernel.probe import Facts
from freeze_tool.recipe.schema import Owned, Recipe
from freeze_tool.support.text import Tree, tidy
from freeze_tool.upstream.snapshot import Snapshot

_TEMPLATES_ONLY = (
    "freeze's templates, which shows only the exports that those lack. For all changes to them, "
    "give an upstream that has {}"
)
_LISTS_OBJECTS = re.compile(
    r"\s*(?:#.*|(?:obj-\$\(\w+\)|\w+-y)\s*[:+]?=)?(?:\s*[\w/.-]+\.o)*\s*\\?"
)


def shipped_folder(owned: Sequence[Owned]) -> str:
    """Give the folder where upstream keeps its files for the kernel, or "" if it keeps none."""
    return next((posixpath.dirname(rule.shipped) for rule in owned if rule.shipped), "")


class _Version(NamedTuple):
    """One release's version of a file, or freeze's template of it."""

    name: str
    file: Definitions


def _is_scaffolding(file: Definitions, key: Key) -> bool:
    """Say whether this is only a conditional or a guard macro."""
    return key.kind == "directive" or file.is_empty_macro(key)


def _guards_nothing(file: Definitions, key: Key) -> bool:
    """Say whether this is part of a conditional that holds nothing but more of the same."""
    text, start = file.text, file[key][0].code_start
    spans = [(g.head.start, g.endif.end) for g in groups.walk(groups.parse(text))]
    low, high = max((span for span in spans if span[0] <= start < span[1]), default=(0, len(text)))
    inside = (item for item in items(text) if low <= item.code_start < high)
    return all(_is_scaffolding(file, key_of(item)) and item.name != "undef" for item in inside)


def _removed(ours: Definitions, references: Sequence[Definitions]) -> Iterator[Key]:
    """List what every reference has and the tree lacks. A block is known by what it defines."""
    file = references[-1]
    runs: list[list[Key]] = [[]]
    for key in file:
        if key not in ours and all(key in other for other in references):
            runs[-1].append(key)
        elif runs[-1]:
            runs.append([])
    for run in runs:
        telling = [key for key in run if not _is_scaffolding(file, key)]
        yield from telling or (key for key in run if not _guards_nothing(file, key))


class _OwnedFile:
    """A wrapper or shim of the tree's, and each version of it that upstream has shipped."""

    def __init__(
        self,
        rule: Owned,
        ours: str,
        template: str,
        facts: Facts,
        versions: Sequence[_Version],
        base_index: int,
    ) -> None:
        """`versions` has one for each release, oldest first. It is empty where none is shipped."""
        self.rule, self.facts = rule, facts
        self.ours, self.template = definitions_in(ours), definitions_in(template)
        self.later = [each for each in versions[base_index + 1 :] if each.file.text]
        self.earlier = [each for each in versions[: base_index + 1] if each.file.text]
        self.older = self.earlier[-1:]
        self.base_ships_it = bool(versions[base_index].file.text)
        self.references = self.older if self.base_ships_it else self.older + self.later[:1]
        # A file that began as freeze's template still opens as that does.
        self.from_template = keys(ours)[:2] == keys(template)[:2]
        if self.from_template:
            self.references = [*self.references, _Version("freeze's template", self.template)]

    def _agrees_with(self, other: Definitions, key: Key) -> bool:
        return other.codes(key) == self.ours.codes(key)

    def _is_fitting(self, key: Key, edit: AuditedEdit) -> bool:
        """Say whether an import makes this edit, to fit a shim to the sources or to the tree."""
        if key.kind == "include" and any(name in edit.new for name in self.facts.headers.values()):
            return True
        if edit.old or not self.rule.replaces:
            return False
        return self._agrees_with(self.template, key) or key.name.startswith(('"', "# undef"))

    def _change(self, key: Key) -> AuditedChange:
        olds = (each.file.source(key) for each in reversed(self.references))
        old = next(filter(None, olds), "")
        edit = AuditedEdit(self.rule.path, self.ours.line(key), old, self.ours.source(key), key=key)
        name = f"#include {key.name}" if key.kind == "include" else key.name
        change = AuditedChange(name, [edit], Upstream.LACKS)
        for release, file in self.later:
            if self._agrees_with(file, key):
                return replace(change, upstream=Upstream.HAS, since=release)
        # An import takes less than all that upstream ships, so the tree may simply lag.
        for release, file in reversed(self.earlier):
            if self._agrees_with(file, key):
                return replace(change, upstream=Upstream.SUPERSEDED, note=f"still as in {release}")
        if self.later and edit.old and key not in self.later[-1].file:
            return replace(
                change, upstream=Upstream.SUPERSEDED, note="upstream has since removed it"
            )
        if not self.rule.shipped or self._is_fitting(key, edit):
            return replace(change, upstream=Upstream.KERNEL_ONLY, note="an import works this out")
        if not (key in self.ours or self.rule.replaces):
            note = "upstream ships it, and the tree does without"
            return replace(change, upstream=Upstream.KERNEL_ONLY, note=note)
        if self.later and not edit.old and key in self.later[-1].file:
            since = next(release for release, file in self.later if key in file)
            note = "upstream has one of this name, with other code"
            return replace(change, upstream=Upstream.SIMILAR, since=since, note=note)
        if edit.old and not (self.older or self.from_template):
            release = self.references[0].name
            note = f"it differs from {release}'s, which may be upstream's later change"
            return replace(change, upstream=Upstream.UNKNOWN, note=note)
        return change

    def _is_withdrawn(self, key: Key) -> bool:
        """Say whether a release after the base had this, and the newest does not."""
        had = any(key in each.file for each in self.later)
        return had and all(key not in each.file for each in (*self.older, self.later[-1]))

    def changes(self) -> Iterator[AuditedChange]:
        files = [each.file for each in self.references]
        diffs = [diff(file, self.ours) for file in files]
        for key in self.ours:
            if all(key in differences for differences in diffs):
                yield self._change(key)
            elif key.kind == "export" and self._is_withdrawn(key):
                change = self._change(key)
                note = f"{self.later[-1].name} no longer exports it"
                edits = [replace(change.edits[0], old="")]
                yield AuditedChange(change.name, edits, Upstream.SUPERSEDED, note=note)
        # The tree may never have had what only a newer release has.
        if self.older or self.from_template:
            yield from map(self._change, _removed(self.ours, files))

    def new_exports(self) -> Iterator[AuditedChange]:
        """Compare names alone with freeze's template, whose code is worded in its own way."""
        for key, difference in diff(self.template, self.ours).items():
            if key.kind == "export" and not difference.old:
                edit = AuditedEdit(
                    self.rule.path, self.ours.line(key), "", self.ours.source(key), key=key
                )
                yield AuditedChange(
                    key.name, [edit], Upstream.UNKNOWN, note="not in freeze's template"
                )


def _makefile(path: str, text: str) -> Iterator[AuditedChange]:
    for number, line in enumerate(text.split("\n"), 1):
        if not _LISTS_OBJECTS.fullmatch(line):
            edit = AuditedEdit(path, number, "", line)
            yield AuditedChange(
                "", [edit], Upstream.KERNEL_ONLY, note="more than a list of objects"
            )


def owned_changes(
    copy: Tree, refs: Sequence[Snapshot], base: Snapshot, recipe: Recipe, facts: Facts
) -> tuple[list[AuditedChange], list[str]]:
    """Give the changes, and notes on what they were found against.

    `refs` are upstream's releases, oldest first, and the base is among them.
    """
    changes: list[AuditedChange] = []
    compared: dict[str, list[str]] = {}
    folder = shipped_folder(recipe.owned)
    for rule in recipe.owned:
        if (ours := copy.get(rule.path)) is None:
            continue
        if not rule.path.endswith((".c", ".h")):
            changes += _makefile(rule.path, ours)
            continue
        usual = template(rule, recipe, facts)
        # Upstream keeps the files that freeze computes beside those that it takes.
        source = rule.shipped or posixpath.join(folder, posixpath.basename(rule.path))
        versions = [
            _Version(ref.name, definitions_in(tidy(ref.files.get(source, "")) if folder else ""))
            for ref in refs
        ]
        file = _OwnedFile(rule, ours, usual, facts, versions, refs.index(base))
        changes += file.changes() if file.references else file.new_exports()
        if folder and not file.base_ships_it:
            names = [name for name, _ in file.references]
            against = " and ".join(names) or _TEMPLATES_ONLY.format(folder)
            compared.setdefault(against, []).append(posixpath.basename(rule.path))
    notes = [
        f"This copy of {base.name} ships no {', '.join(names)}; compared with {against}."
        for against, names in compared.items()
    ]
    return changes, notes
