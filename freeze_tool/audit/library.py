"""Find the kernel's changes to upstream's own files, and which release first has each.

The tree is on the merge's left and the newest release on its right, as in an import, but nothing
is written and no conflict is settled.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from freeze_tool.audit.report import AuditedChange, AuditedEdit, Upstream
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import statements
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.outline import code
from freeze_tool.merge.three_way import merge
from freeze_tool.merge.verdicts import Verdict, Why
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.text import Tree
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored import switches
from freeze_tool.vendored.changes import LocalChange
from freeze_tool.vendored.merging import merge_library
from freeze_tool.vendored.resolutions import Choices

CLASH = "upstream has since changed the same lines"
_SAME_TEST = "upstream makes the same test there, in other words"


@dataclass(frozen=True)
class Sides:
    """Each after the passes."""

    base: Transformed
    ours: Transformed
    newest: Transformed


def _tests(text: str, function: str, condition: str) -> int:
    bodies = " ".join(item.code for item in items(text) if item.name == function)
    return len(re.findall(rf"(?:if \(|\|\|) {re.escape(condition)} (?=\)|\|\|)", bodies))


def _same_test(local: LocalChange, base: str, later: Sequence[tuple[str, Tree]]) -> tuple[str, str]:
    """Find the release that adds the same check as the kernel did, in other words."""
    added = re.fullmatch(r"if \( (.*?) \) (?:\{ )?return .*", " ".join(code(statements(local.new))))
    if not added or code(statements(local.old)):
        return "", ""
    before = _tests(base, local.where, added[1])
    having = [
        n for n, files in later if _tests(files.get(local.path, ""), local.where, added[1]) > before
    ]
    still = having and having[-1] == later[-1][0]
    return (having[0], added[1].replace("! ", "!")) if still else ("", "")


@lru_cache(maxsize=64)
def _taken(path: str, base: str, ours: str, theirs: str) -> set[tuple[str, str]]:
    """Find the kernel's changes to one file that `theirs` has too."""
    changes = merge({path: base}, {path: ours}, {path: theirs}).changes
    return {(change.old, change.new) for change in changes if change.verdict == Verdict.SAME}


def _as_reported(
    local: LocalChange, sides: Sides, later: Sequence[tuple[str, Tree]]
) -> AuditedChange:
    edit = AuditedEdit(local.path, local.line, local.old, local.new, local.hunk)
    change = AuditedChange(local.where, [edit], Upstream.LACKS, comment_only=local.comment_only)
    base, ours = (side.files.get(local.path, "") for side in (sides.base, sides.ours))
    if local.verdict == Verdict.SAME:
        having = (
            name
            for name, files in later
            if (local.old, local.new) in _taken(local.path, base, ours, files.get(local.path, ""))
        )
        change = replace(change, upstream=Upstream.HAS, since=next(having, later[-1][0]))
        if local.why == Why.SAME_TEST:
            return replace(change, upstream=Upstream.SIMILAR, note=_SAME_TEST)
        return change
    if local.hunk is None:
        return replace(change, upstream=Upstream.KERNEL_ONLY, note=local.reason)
    if local.verdict == Verdict.NO_PLACE:
        return replace(change, upstream=Upstream.SUPERSEDED, note=local.reason)
    since, condition = _same_test(local, base, later)
    if since:
        note = f"upstream adds the test `{condition}` to this function too, in other words"
        return replace(change, upstream=Upstream.SIMILAR, since=since, note=note)
    if local.verdict == Verdict.CONFLICT:
        return replace(change, note=CLASH, clashes=True)
    return change


def _switches(
    found: Sequence[switches.Switch], sides: Sides, recipe: Recipe
) -> Iterator[AuditedChange]:
    """List each switch that decides on some of upstream's code."""
    for switch in found:
        old, new = (
            switches.code_under(switch, side, recipe) for side in (sides.base, sides.newest)
        )
        if old or new:
            note = switches.described(switch, recipe)
            if old != new:
                note += "; upstream has since changed its code, so an import stops"
            edit = AuditedEdit(switch.path, switch.line, "", switch.text)
            yield AuditedChange(switch.name, [edit], Upstream.KERNEL_ONLY, note=note)


def library_changes(
    tree: KernelTree, copy: Tree, base: Snapshot, later: Sequence[Snapshot], recipe: Recipe
) -> tuple[list[AuditedChange], Sides]:
    """List the kernel's changes, and say of each whether upstream has it.

    `later` are the refs after the base. The last of them is what "upstream" means.
    """
    old, new = transform(base.files, recipe), transform(later[-1].files, recipe)
    found = switches.find_switches(tree, copy, old, new, recipe)
    names = [switch.name for switch in found]
    merged = merge_library(copy, old, new, later[:-1], recipe, Choices(marks=False), names)
    sides = Sides(old, merged.normalised, new)
    steps = [(ref.name, transform(ref.files, recipe).files) for ref in later[:-1]]
    steps.append((later[-1].name, new.files))
    ordered = sorted(merged.changes, key=lambda local: (local.path, local.line))
    changes = [_as_reported(local, sides, steps) for local in ordered]
    return [*changes, *_switches(found, sides, recipe)], sides


def _scope(edit: AuditedEdit) -> str:
    """Give the file within which a name means one thing.

    A wrapper has none, since it spans its header and its module.
    """
    return "" if edit.key and edit.key[0] != "include" else edit.path


def gathered(changes: Sequence[AuditedChange]) -> Iterator[AuditedChange]:
    """Join the edits that share a name, a commit and a verdict into one change."""
    groups: dict[tuple[object, ...], list[AuditedChange]] = {}
    for change in changes:
        first = change.edits[0]
        fate = change.upstream, change.since, change.note, tuple(change.commits)
        groups.setdefault((_scope(first), change.name or first.line, *fate), []).append(change)
    for group in groups.values():
        edits = [edit for change in group for edit in change.edits]
        # The first edit is the change's place, and a body says more than a prototype.
        edits.sort(key=lambda edit: not edit.key or edit.key[0] != "function")
        yield replace(group[0], edits=edits, comment_only=all(c.comment_only for c in group))
