"""The kernel's changes to the wrappers and shims, against the ones that upstream ships.

They are compared item by item, as upstream and the kernel keep them in different orders. Where
the base ships none, the nearest release on each side of it that does stands in for it.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from freeze_tool.audit.model import Change, Edit, Upstream
from freeze_tool.csource.items import Item, items
from freeze_tool.kernel.probe import Facts
from freeze_tool.ruleset.schema import Owned, Ruleset
from freeze_tool.text import Tree, line_at, tidy
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.wiring.adapt import template

Key = tuple[str, str]
_LISTS_OBJECTS = re.compile(
    r"\s*(?:#.*|(?:obj-\$\(\w+\)|\w+-y)\s*[:+]?=)?(?:\s*[\w/.-]+\.o)*\s*\\?"
)


def key_of(item: Item) -> Key:
    words = item.code.split(" ")
    if item.kind == "invocation":
        return ("export", words[2]) if item.name.startswith("EXPORT_SYMBOL") else ("tag", item.name)
    if item.kind == "directive" and item.name == "include":
        return "include", posixpath.basename("".join(words[2:]).strip('<>"\n'))
    return (item.kind, item.name if item.kind != "directive" and item.name else item.code.strip())


@lru_cache(maxsize=128)
def by_key(text: str) -> dict[Key, list[Item]]:
    """A name may be defined in several branches. `#else` and `#endif` say nothing alone."""
    found: dict[Key, list[Item]] = {}
    for item in items(text):
        if not (item.kind == "directive" and item.name in ("else", "endif")):
            found.setdefault(key_of(item), []).append(item)
    return found


def codes(text: str, key: Key) -> list[str]:
    return [item.code for item in by_key(text).get(key, ())]


def source_of(text: str, key: Key) -> str:
    found = by_key(text).get(key, ())
    return "".join(text[item.code_start : item.end].rstrip("\n") + "\n" for item in found)


def shipped_path(rule: Owned, rules: Ruleset) -> str:
    """Upstream keeps the files that freeze computes beside those that it takes."""
    folder = next((posixpath.dirname(each.shipped) for each in rules.owned if each.shipped), "")
    return rule.shipped or posixpath.join(folder, posixpath.basename(rule.path))


def _is_frame(text: str, key: Key) -> bool:
    """A conditional, or a guard macro."""
    empty = all(len(code.split()) == 3 for code in codes(text, key))
    return key[0] == "directive" or (key[0] == "macro" and empty)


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
        yield from [key for key in run if not _is_frame(text, key)] or run


class _File:
    def __init__(
        self, rule: Owned, ours: str, source: str, refs: Sequence[Snapshot], at: int
    ) -> None:
        """`refs` are oldest first, and `refs[at]` is the base."""
        self.rule, self.ours = rule, ours
        texts = [(ref.name, tidy(ref.files[source]) if source in ref.files else "") for ref in refs]
        self.later = [entry for entry in texts[at + 1 :] if entry[1]]
        self.older = [entry for entry in texts[: at + 1] if entry[1]][-1:]
        self.exact = bool(texts[at][1])
        self.references = self.older if self.exact else self.older + self.later[:1]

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
        if self.later and edit.old and key not in by_key(self.later[-1][1]):
            return replace(
                change, upstream=Upstream.SUPERSEDED, note="upstream has since removed it"
            )
        if not self.rule.shipped:
            return replace(
                change, upstream=Upstream.KERNEL_ONLY, note="an import computes this file"
            )
        if self.later and not edit.old and key in by_key(self.later[-1][1]):
            since = next(release for release, text in self.later if key in by_key(text))
            note = "upstream has one of this name, with other code"
            return replace(change, upstream=Upstream.SIMILAR, since=since, note=note)
        if edit.old and not self.older:
            note = (
                f"it differs from {self.references[0][0]}'s, which may be upstream's later change"
            )
            return replace(change, upstream=Upstream.UNKNOWN, note=note)
        return change

    def _is_withdrawn(self, key: Key) -> bool:
        """Not known to be the base's, and not the newest release's either."""
        known = [*self.older, *self.later[-1:]]
        return bool(self.later) and all(key not in by_key(text) for _, text in known)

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
        yield from map(self._change, _removed(self.ours, texts) if self.older else ())


def _by_name(rule: Owned, ours: str, rules: Ruleset, facts: Facts) -> Iterator[Change]:
    """freeze's templates are worded in their own way, so only names can be compared with them."""
    usual = template(rule, rules, facts)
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
    copy: Tree, refs: Sequence[Snapshot], base: Snapshot, rules: Ruleset, facts: Facts
) -> tuple[list[Change], list[str]]:
    """The changes, and notes on what they were found against. `refs` holds the base, in order."""
    changes: list[Change] = []
    compared: dict[str, list[str]] = {}
    for rule in rules.owned:
        if (ours := copy.get(rule.path)) is None:
            continue
        if not rule.path.endswith((".c", ".h")):
            changes += _makefile(rule.path, ours)
            continue
        file = _File(rule, ours, shipped_path(rule, rules), refs, refs.index(base))
        changes += file.changes() if file.references else _by_name(rule, ours, rules, facts)
        if not file.exact:
            against = " and ".join(name for name, _ in file.references)
            against = (
                f"with those of {against}"
                if against
                else "with freeze's templates, by exports alone"
            )
            compared.setdefault(against, []).append(posixpath.basename(rule.path))
    notes = [
        f"{base.name} does not ship {', '.join(names)} here; compared {against}."
        for against, names in compared.items()
    ]
    return changes, notes
