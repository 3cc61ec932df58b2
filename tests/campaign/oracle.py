"""What became of a planted edit, judged with no code of the merge or of the accounting.

The oracle has the tree, the import of the unedited tree ("clean") and the import with the edits.
The clean import and `successors.toml` say where an edit belongs; its mark shows where it went.
The report is believed in one thing only: that an edit was a conflict.
"""

import re
import tomllib
from collections import Counter
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from tests.campaign import flow
from tests.campaign.edits import ADDED, MAKEFILE
from tests.campaign.reading import definitions

KEPT, GONE, CONFLICT, LOST, MISPLACED = "kept", "gone", "conflict", "LOST", "MISPLACED"
UNDERMINED = "UNDERMINED"
"""The edit is in its place, and upstream's changes keep it from doing its job."""
TABLE = tomllib.loads(Path(__file__).with_name("successors.toml").read_text())


def _alike(one, other):
    return SequenceMatcher(None, one, other, autojunk=False).ratio() >= 0.8


def _squeezed(text):
    return "".join(text.replace("\\\n", "").split())


def _linked(makefile):
    lists = re.findall(r"(?m)^\w+-y :=(.*)", makefile.replace("\\\n", " "))
    return set(re.findall(r"\S+\.o", " ".join(lists)))


class Oracle:
    def __init__(self, tree, clean):
        self.tree, self.clean = tree, clean
        self.before, self.after = definitions(tree), definitions(clean)
        self.exits = flow.exiting_macros(self.before) | flow.exiting_macros(self.after)
        old_names = {name for _, name in self.before}
        self.by_name = {}
        for path, name in self.after:
            self.by_name.setdefault(name, []).append((path, name))
        self.new_functions = {
            name
            for (_, name), definition in self.after.items()
            if name not in old_names and definition.kind == "function"
        }

    def _named(self, path, names):
        keys = []
        for name in names:
            keys += [(path, name)] if (path, name) in self.after else self.by_name.get(name, [])
        return keys

    def heirs(self, edit):
        """The definitions of the clean import in which the edited definition's code may be."""
        listed = [*TABLE["renamed"].get(edit.name, ()), *TABLE["twins"].get(edit.name, ())]
        keys = self._named(edit.path, [edit.name, *listed])
        for key in keys:  # which grows, so a helper's helpers are found too
            called = sorted(self.after[key].words & self.new_functions)
            keys += [helper for helper in self._named(key[0], called) if helper not in keys]
        return keys

    def family(self, edit):
        rewritten = TABLE["rewritten"].get(edit.name, ())
        names = {edit.name, *rewritten, *(name for _, name in self.heirs(edit))}
        if edit.action != "swap":
            return names
        # A swap edits its callers too.
        every = (*self.before.values(), *self.after.values())
        callers = (each for each in every if each.kind == "function" and each.words & names)
        plain = (replace(edit, action="change", path=c.path, name=c.name) for c in callers)
        return names.union(*map(self.family, plain))

    def _holders(self, edit, index):
        """The heirs that have a statement of the edited definition, or a new one much like it."""
        code = self.before[edit.path, edit.name].code
        if index >= len(code) or len(code[index]) < 3:
            return []
        return [
            key
            for key in self.heirs(edit)
            if any(
                words == code[index] or (words not in code and _alike(words, code[index]))
                for words in self.after[key].code
            )
        ]

    def _twins_due(self, edit):
        twins = TABLE["twins"].get(edit.name, ())
        return [key for key in self._holders(edit, edit.index) if key[1] in twins]

    def _out_of_order(self, edit, key, result, files):
        """Whether a mark is on the wrong side of a neighbour that both versions have just once."""
        old, clean, new = self.before[edit.path, edit.name].code, self.after[key].code, result[key]
        at = files[key[0]].index(edit.mark, new.statements[0].start)
        if edit.action == "change":
            return old[edit.index] in new.code and clean.count(old[edit.index]) == 1
        # A conflict may have taken a pair's first end, and `_left_open` speaks of that.
        if "\n" not in edit.text or (edit.action == "pair" and edit.text not in files[key[0]]):
            return False
        above, below = (
            new.statements[new.code.index(words)].start
            if len(words) > 2 and old.count(words) == new.code.count(words) == 1
            else None
            for words in old[edit.index : edit.index + 2]
        )
        if above is not None and below is not None:
            return above < below and not above < at < below
        return (above is not None and at < above) or (below is not None and below < at)

    def _marked(self, edit, files, result, reported):
        holders = [path for path, text in files.items() if edit.mark in text]
        if not holders:
            added = edit.action in (*ADDED, "pair", "comment")
            near = self._holders(edit, edit.index)
            # A directive below may end a dead branch, which rightly takes the edit with it.
            below = self.before[edit.path, edit.name].code[edit.index + 1 :]
            if added and below and below[0][0] != "#":
                near += self._holders(edit, edit.index + 1)
            if near or (edit.place, edit.action) == ("macro", "insert"):
                return LOST, f"the code is still there, in {[name for _, name in near]}"
            return (GONE, "") if reported else (LOST, "the report does not list it")
        if (edit.place, edit.action) == ("macro", "insert"):
            return KEPT, ""
        found = [
            key
            for key, definition in result.items()
            if key[1] and key[0] in holders and self._holds(definition, files[key[0]], edit.mark)
        ]
        if not found or any(name not in self.family(edit) for _, name in found):
            return MISPLACED, f"it is in {[name for _, name in found] or holders}"
        if missed := [name for path, name in self._twins_due(edit) if (path, name) not in found]:
            return LOST, f"the twin {missed[0]} lacks it"
        if any(self._out_of_order(edit, key, result, files) for key in found):
            return MISPLACED, "it is at another place in its definition"
        harm = {"read": self._set_otherwise, "pair": self._left_open, "swap": self._old_order}
        for key in found if edit.action in harm else ():
            if why := harm[edit.action](edit, key, result):
                return UNDERMINED, why
        return KEPT, ""

    def _set_otherwise(self, edit, key, result):
        """Compare how the variable gets its value above the read, in the tree and now."""
        now = result[key].code
        at = next(index for index, words in enumerate(now) if edit.mark in words)
        sides = self.before[edit.path, edit.name].code[: edit.index + 1], now[:at]
        old, new = (flow.assignments(code, edit.variable) for code in sides)
        return "" if old == new else f"{edit.variable} is set otherwise in {key[1]}"

    def _left_open(self, edit, key, result):
        """Count the exits between the two ends of a pair, in the tree and now."""
        now = result[key].code
        ends = [at for at, words in enumerate(now) if edit.mark in "".join(words)]
        if len(ends) != 2:
            return f"{key[1]} has one end of it"
        every = self.before[edit.path, edit.name].statements
        inside = [each.words for each in every if edit.end < each.end <= edit.more[0][1]]
        old, new = (
            sum(word in self.exits for words in code for word in words)
            for code in (inside, now[slice(*ends)])
        )
        return f"{key[1]} has a new exit inside it" if new > old else ""

    def _old_order(self, _edit, key, result):
        """Check that each call of the clean import has its arguments as the new head wants."""
        was, now = flow.parameters(self.after[key]), flow.parameters(result[key])
        if sorted(was) != sorted(now):
            return f"{key[1]} has other parameters"
        order = [was.index(each) for each in now]
        calls = flow.values(self.after, key[1]).elements()
        wanted = Counter(tuple(call[at] for at in order) for call in calls)
        missed = wanted - flow.values(result, key[1])
        return f"a call of {key[1]} has the old order" if missed else ""

    @staticmethod
    def _holds(definition, text, mark):
        if definition.kind == "macro":
            return mark in definition.words
        starts = [s.start for s in definition.statements]
        in_code = any(mark in word for word in definition.words)
        return in_code or f"Planted {mark}" in text[starts[0] : starts[-1]]

    def _deleted(self, edit, result, reported):
        old = self.before[edit.path, edit.name].code
        words = old[edit.index]
        holders = self._holders(edit, edit.index)
        if not holders:
            return (GONE, "") if reported else (LOST, "the report does not list it")
        exact = [key for key in holders if words in self.after[key].code]
        shrunk = []
        for key in exact or holders:
            clean, new = self.after[key].code, result[key].code if key in result else []
            if new.count(words) < clean.count(words) or (not exact and len(new) < len(clean)):
                shrunk.append(key)
        # A helper may have the same statement for a reason of its own.
        due = [key for key in exact if key[1] == edit.name] + self._twins_due(edit)
        if back := [key for key in due if key not in shrunk] or (not shrunk and holders):
            return LOST, f"the statement, or its like, is back in {back[0][1]}"
        return KEPT, ""

    def _export(self, edit, files):
        plain = re.compile(rf"EXPORT_SYMBOL\w*\({edit.name}\);")
        if not any(plain.search(text) for text in self.clean.values()):
            return GONE, ""
        everything = _squeezed("".join(files.values()))
        if _squeezed(edit.text) in everything and len(plain.findall(everything)) == 1:
            return KEPT, ""
        return LOST, "the export is not under its condition"

    def _makefile(self, edit, files):
        text = files[MAKEFILE]
        if edit.action == "delete":
            return (LOST, "the line is back") if edit.name in text else (KEPT, "")
        if _squeezed(edit.text.rstrip("\\")) not in _squeezed(text):
            return LOST, "the Makefile lacks it"
        unlinked = _linked(self.clean[MAKEFILE]) - _linked(text)
        if any(name in edit.text for name in unlinked):
            return LOST, "the object that it names is no longer linked"
        return KEPT, ""

    def _verdicts(self, edit, report):
        """The statuses that the report gives to the edit."""
        if edit.action == "swap":
            return {change["status"] for change in report if edit.name in change["new"]}
        if edit.action != "delete":
            return {change["status"] for change in report if edit.mark in change["new"]}
        code = "".join(self.before[edit.path, edit.name].code[edit.index])
        here = [change for change in report if change["path"] == edit.path]
        found = {c["status"] for c in here if c["where"] == edit.name}
        return found or {c["status"] for c in here if code in _squeezed(c["old"])}

    def judge(self, edit, files, result, report):
        """An outcome and why. `result` is `definitions(files)`, `report` the kernel's changes."""
        if edit.place == "Makefile":
            return self._makefile(edit, files)
        if edit.place == "export":
            return self._export(edit, files)
        said = self._verdicts(edit, report)
        if edit.action == "delete":
            outcome, why = self._deleted(edit, result, bool(said))
        else:
            outcome, why = self._marked(edit, files, result, bool(said))
        if "resolved" in said and outcome in (LOST, GONE, UNDERMINED):
            return CONFLICT, ""
        return outcome, why and f"{why}; the report says {sorted(said) or 'nothing'}"

    def strays(self, edits, result, report):
        """The definitions that lost a statement which an edit deleted from another."""
        edited = {name for edit in edits for name in self.family(edit)}
        settled = {change["where"] for change in report if change["status"] == "resolved"}
        for edit in edits:
            if edit.action != "delete" or edit.place == "Makefile":
                continue
            words = self.before[edit.path, edit.name].code[edit.index]
            for key, clean in self.after.items():
                if key[1] in edited or key[1] in settled or key not in result:
                    continue
                new = result[key].statements
                if len(new) < len(clean.statements) and any(
                    _alike(words, old) for old in set(clean.code) - set(result[key].code)
                ):
                    yield edit, f"the statement went from {key[1]}"
