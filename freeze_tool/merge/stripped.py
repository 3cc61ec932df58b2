"""Conditionals of the tree's copy that the rules would take out, and that hold kernel changes.

    #if !defined(LIB_NO_ASM) && defined(CONFIG_VENDOR_ASM)
    #define LIB_ASM 1
    #endif

A rule may say that `LIB_NO_ASM` is defined, but that is how upstream's files are read. Nothing
defines it when the tree is compiled, so this switch is live. Such a conditional is hidden from the
passes, and then merges like any other change. Only an edit in a branch of upstream's that is dead
in the tree as well may be dropped.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from freeze_tool.csource import groups, items, lexer, strip
from freeze_tool.csource.condition import Macros
from freeze_tool.csource.statements import code_of, statements
from freeze_tool.merge.changes import LocalChange
from freeze_tool.merge.verdicts import Why
from freeze_tool.passes.document import Change, Document, Edit
from freeze_tool.passes.run import respell
from freeze_tool.recipe.schema import Recipe

_COVER = "FREEZE_HIDDEN_"
_NOT_OPERANDS = {"#", "(", ")", "()", "!", "&&", "||", "defined", *groups.TESTS}


def _operands(key: str) -> set[str]:
    return set(key.split()) - _NOT_OPERANDS


def _is_test(key: str) -> bool:
    return key.startswith(("# if", "# elif"))


def _directives_and_code(text: str) -> tuple[list[str], Counter[str]]:
    found = statements(text)
    directives = [code_of(each) for each in found if each.kind == "directive"]
    branches = [key for key in directives if key.startswith(("# if", "# el", "# endif"))]
    return branches, Counter(filter(None, map(code_of, found)))


class Cuts:
    """For one file. `ours` has been through the passes, and `dead` is what holds in the tree."""

    def __init__(self, ours: Document, base: Document, rules: Recipe, dead: Macros) -> None:
        self.ours, self.base, self.rules, self.dead = ours, base, rules, dead

    @cached_property
    def _upstreams(self) -> set[str]:
        original = self.base.original
        spelt = respell(self.ours.source, Document.of(self.ours.source, original), self.rules).text
        return {code_of(s) for text in (original, spelt, self.base.text) for s in statements(text)}

    def _is_upstreams(self, key: str) -> bool:
        if not key or key in self._upstreams or key.startswith(("# else", "# endif")):
            return True
        # Another importer may have simplified a condition part of the way.
        tests = filter(_is_test, self._upstreams)
        return _is_test(key) and any(_operands(key) <= _operands(test) for test in tests)

    def _cuts(self) -> Iterator[tuple[Edit, list[str]]]:
        """What the passes took out on the kernel's side alone, with the kernel's own part of it."""
        for edit in self.ours.edits:
            if not edit.rules or "\n" not in edit.old or edit.old in self.base.original:
                continue
            lost = [code_of(statement) for statement in statements(edit.old)]
            if own := [key for key in lost if not self._is_upstreams(key)]:
                yield edit, own

    def _thinned(self) -> Iterator[tuple[Edit, str]]:
        """Stripped branches from which the kernel only deleted, each with the base's text."""
        for edit in self.ours.edits:
            if not edit.rules or "\n" not in edit.old or edit.old in self.base.original:
                continue
            branches, ours = _directives_and_code(edit.old)
            cuts = {theirs.old: _directives_and_code(theirs.old) for theirs in self.base.edits}
            # Other directives would mean that another importer stripped a part already.
            alike = {text: code for text, (same, code) in cuts.items() if same == branches != []}
            fuller = [text for text, code in alike.items() if ours < code]
            if fuller and ours not in alike.values():
                yield edit, min(fuller, key=len)

    @cached_property
    def _compiled(self) -> Counter[str]:
        return Counter(map(code_of, statements(strip.strip(self.ours.original, self.dead))))

    def _is_live(self, edit: Edit, own: Sequence[str]) -> bool:
        if edit.new.lstrip("# \t").startswith(("if", "elif")):
            # The condition stays, less operands. That is safe if the tree agrees on their values.
            gone = _operands(own[0]) - set(lexer.words(edit.new))
            return not self._is_upstreams(" ".join(["# if", *gone])) or any(
                name in self.rules.macros and name not in self.dead for name in gone
            )
        left = Counter(map(code_of, statements(self.ours.text)))
        # A test of the kernel's own is a switch, unless the tree fixes all that it asks about.
        if _is_test(own[0]) and not _operands(own[0]) <= self.dead.keys():
            return True
        return any(self._compiled[key] > left[key] for key in own)

    def live(self) -> list[int]:
        """The lines of the tree's file on which the passes cut into live kernel changes."""
        return [edit.line for edit, own in self._cuts() if self._is_live(edit, own)]

    def stripped(self) -> Iterator[LocalChange]:
        original = self.ours.original
        for edit, old in (*((edit, "") for edit, _ in self._cuts()), *self._thinned()):
            if not old and edit.new.lstrip("# \t").startswith(("if", "elif")):
                continue
            offset = len(original) - len(original.split("\n", edit.line - 1)[-1])
            yield LocalChange(
                self.ours.source,
                edit.line,
                items.name_at(original, offset),
                old,
                edit.old,
                Why.STRIPPED,
                is_rewritten=bool(edit.new),
                last_line=edit.line + edit.old.count("\n") - 1,
                rules=edit.rules,
            )


def hidden(document: Document, lines: Collection[int]) -> Document:
    """With other names in each conditional that has a directive on one of the tree's `lines`."""
    masked, changes = lexer.mask(document.text), []
    for group in groups.walk(groups.parse(document.text)):
        heads = [branch.head for branch in group.branches]
        if any(document.source_line(head.line) in lines for head in heads):
            for head in heads:
                names = lexer.IDENTIFIER.finditer(masked, head.start, head.end)
                starts = [name.start() for name in names if name[0] in groups.tested(head)]
                changes += [Change(start, start, _COVER, ()) for start in starts]
    return document.changed(changes)


def uncovered(document: Document) -> Document:
    return document.changed(Change(*m.span(), "", ()) for m in re.finditer(_COVER, document.text))
