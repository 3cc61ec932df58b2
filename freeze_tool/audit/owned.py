"""The kernel's changes to the wrappers and shims, against the ones that upstream ships.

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

from freeze_tool.audit.by_name import Key, by_key, codes, key_of, source_of
from freeze_tool.audit.model import Change, Edit, Upstream
from freeze_tool.csource import groups
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import keys
from freeze_tool.kernel.probe import Facts
from freeze_tool.recipe.schema import Owned, Recipe
from freeze_tool.support.text import Tree, line_at, tidy
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.wiring.adapt import template

_TEMPLATES_ONLY = (
    "freeze's templates, which shows only the exports that those lack. For all changes to them, "
    "give an upstream that has {}"
)
_LISTS_OBJECTS = re.compile(
    r"\s*(?:#.*|(?:obj-\$\(\w+\)|\w+-y)\s*[:+]?=)?(?:\s*[\w/.-]+\.o)*\s*\\?"
)


def shipped_folder(owned: Sequence[Owned]) -> str:
    """Where upstream keeps its files for the kernel. Empty if it keeps none."""
    return next((posixpath.dirname(rule.shipped) for rule in owned if rule.shipped), "")


def _is_scaffolding(text: str, key: Key) -> bool:
    """A conditional, or a guard macro."""
    empty = all(len(code.split()) == 3 for code in codes(text, key))
    return key[0] == "directive" or (key[0] == "macro" and empty)


def _guards_nothing(text: str, key: Key) -> bool:
    """Whether it is part of a conditional that holds nothing but more of the same."""
    start = by_key(text)[key][0].code_start
    spans = [(g.head.start, g.endif.end) for g in groups.walk(groups.parse(text))]
    low, high = max((span for span in spans if span[0] <= start < span[1]), default=(0, len(text)))
    inside = (item for item in items(text) if low <= item.code_start < high)
    return all(_is_scaffolding(text, key_of(item)) and item.name != "undef" for item in inside)


def _removed(ours: str, references: Sequence[str]) -> Iterator[Key]:
    """What every reference has and the tree lacks. A block is known by what it defines."""
    text = references[-1]
    runs: list[list[Key]] = [[]]
    for key in by_key(text):
        if key not in by_key(ours) and all(key in by_key(other) for other in references):
            runs[-1].append(key)
        elif runs[-1]:
            runs.append([])
    for run in runs:
        telling = [key for key in run if not _is_scaffolding(text, key)]
        yield from telling or (key for key in run if not _guards_nothing(text, key))


class _File:
    def __init__(
        self,
        rule: Owned,
        ours: str,
        usual: str,
        facts: Facts,
        texts: Sequence[tuple[str, str]],
        at: int,
    ) -> None:
        """`texts` are each ref's name and version of the file, oldest first; `at` is the base."""
        self.rule, self.ours, self.usual, self.facts = rule, ours, usual, facts
        self.later = [entry for entry in texts[at + 1 :] if entry[1]]
        self.earlier = [entry for entry in texts[: at + 1] if entry[1]]
        self.older = self.earlier[-1:]
        self.exact = bool(texts[at][1])
        self.references = self.older if self.exact else self.older + self.later[:1]
        # A file that began as freeze's template still opens as that does.
        self.from_template = keys(ours)[:2] == keys(usual)[:2]
        if self.from_template:
            self.references = [*self.references, ("freeze's template", usual)]

    def _is_fitting(self, key: Key, edit: Edit) -> bool:
        """Whether an import makes this edit, to fit a shim to the sources or to the tree."""
        if key[0] == "include" and any(name in edit.new for name in self.facts.headers.values()):
            return True
        if edit.old or not self.rule.replaces:
            return False
        is_the_templates = codes(self.usual, key) == codes(self.ours, key)
        return is_the_templates or key[1].startswith(('"', "# undef"))

    def _change(self, key: Key) -> Change:
        here = by_key(self.ours).get(key)
        line = line_at(self.ours, here[0].code_start) if here else 0
        olds = (source_of(text, key) for _, text in reversed(self.references))
        edit = Edit(
            self.rule.path, line, next(filter(None, olds), ""), source_of(self.ours, key), key=key
        )
        name = f"#include {key[1]}" if key[0] == "include" else key[1]
        change = Change(name, [edit], Upstream.LACKS)
        for release, text in self.later:
            if codes(text, key) == codes(self.ours, key):
                return replace(change, upstream=Upstream.HAS, since=release)
        # An import takes less than all that upstream ships, so the tree may simply lag.
        for release, text in reversed(self.earlier):
            if codes(text, key) == codes(self.ours, key):
                return replace(change, upstream=Upstream.SUPERSEDED, note=f"still as in {release}")
        if self.later and edit.old and key not in by_key(self.later[-1][1]):
            return replace(
                change, upstream=Upstream.SUPERSEDED, note="upstream has since removed it"
            )
        if not self.rule.shipped or self._is_fitting(key, edit):
            return replace(change, upstream=Upstream.KERNEL_ONLY, note="an import works this out")
        if not (here or self.rule.replaces):
            note = "upstream ships it, and the tree does without"
            return replace(change, upstream=Upstream.KERNEL_ONLY, note=note)
        if self.later and not edit.old and key in by_key(self.later[-1][1]):
            since = next(release for release, text in self.later if key in by_key(text))
            note = "upstream has one of this name, with other code"
            return replace(change, upstream=Upstream.SIMILAR, since=since, note=note)
        if edit.old and not (self.older or self.from_template):
            note = (
                f"it differs from {self.references[0][0]}'s, which may be upstream's later change"
            )
            return replace(change, upstream=Upstream.UNKNOWN, note=note)
        return change

    def _is_withdrawn(self, key: Key) -> bool:
        """A release after the base had it, and the newest does not."""
        had = any(key in by_key(text) for _, text in self.later)
        return had and all(key not in by_key(text) for _, text in (*self.older, self.later[-1]))

    def changes(self) -> Iterator[Change]:
        texts = [text for _, text in self.references]
        for key in by_key(self.ours):
            if all(codes(text, key) != codes(self.ours, key) for text in texts):
                yield self._change(key)
            elif key[0] == "export" and self._is_withdrawn(key):
                change = self._change(key)
                note = f"{self.later[-1][0]} no longer exports it"
                edits = [replace(change.edits[0], old="")]
                yield Change(change.name, edits, Upstream.SUPERSEDED, note=note)
        # What only a newer release has, the tree may never have had.
        if self.older or self.from_template:
            yield from map(self._change, _removed(self.ours, texts))


def _by_name(rule: Owned, ours: str, usual: str) -> Iterator[Change]:
    """freeze's templates are worded in their own way, so only names can be compared with them."""
    for key, found in by_key(ours).items():
        if key[0] == "export" and key not in by_key(usual):
            line = line_at(ours, found[0].code_start)
            edit = Edit(rule.path, line, "", source_of(ours, key), key=key)
            yield Change(key[1], [edit], Upstream.UNKNOWN, note="not in freeze's template")


def _makefile(path: str, text: str) -> Iterator[Change]:
    for number, line in enumerate(text.split("\n"), 1):
        if not _LISTS_OBJECTS.fullmatch(line):
            edit = Edit(path, number, "", line)
            yield Change("", [edit], Upstream.KERNEL_ONLY, note="more than a list of objects")


def owned_changes(
    copy: Tree, refs: Sequence[Snapshot], base: Snapshot, rules: Recipe, facts: Facts
) -> tuple[list[Change], list[str]]:
    """The changes, and notes on what they were found against. `refs` holds the base, in order."""
    changes: list[Change] = []
    compared: dict[str, list[str]] = {}
    folder = shipped_folder(rules.owned)
    for rule in rules.owned:
        if (ours := copy.get(rule.path)) is None:
            continue
        if not rule.path.endswith((".c", ".h")):
            changes += _makefile(rule.path, ours)
            continue
        usual = template(rule, rules, facts)
        # Upstream keeps the files that freeze computes beside those that it takes.
        source = rule.shipped or posixpath.join(folder, posixpath.basename(rule.path))
        texts = [(ref.name, tidy(ref.files.get(source, "")) if folder else "") for ref in refs]
        file = _File(rule, ours, usual, facts, texts, refs.index(base))
        changes += file.changes() if file.references else _by_name(rule, ours, usual)
        if folder and not file.exact:
            names = [name for name, _ in file.references]
            against = " and ".join(names) or _TEMPLATES_ONLY.format(folder)
            compared.setdefault(against, []).append(posixpath.basename(rule.path))
    notes = [
        f"This copy of {base.name} ships no {', '.join(names)}; compared with {against}."
        for against, names in compared.items()
    ]
    return changes, notes
