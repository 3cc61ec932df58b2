"""Find what another kernel changed in its copy.

Upstream's files are compared with that kernel's base. The files that a kernel owns have no exact
base, and each tree keeps them in its own order. So they are compared definition by definition: one
that is in no form that upstream ships, or that an import writes, is that kernel's own.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from freeze_tool.csource import groups, includes, items
from freeze_tool.csource.definitions import DEFINING, Key, definitions_in, diff
from freeze_tool.csource.statements import cut, join
from freeze_tool.from_kernel.record import KernelRecord, RecordedEdit, RecordedItem
from freeze_tool.git import command
from freeze_tool.git.repository import Repository
from freeze_tool.glue import editing, objects, wrappers
from freeze_tool.glue.exports import exports_in
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.outline import differences_in
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import transform
from freeze_tool.patch.provenance import MARK, Ref
from freeze_tool.recipe.schema import Owned, Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree, line_at, one_line, tidy
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.vendored import switches
from freeze_tool.vendored.base import Base, header_path, shared_with, tree_version
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.normalise import normalise

_FLAGS = re.compile(r"(?:(?:subdir-)?ccflags-y|CFLAGS_[\w/.-]+)\s*[:+]?=")
_OBJECTS = re.compile(r"(?:obj-\$\(\w+\)|\w+-(?:y|objs))\s*[:+]?=(?:\s*[\w/.-]+\.o)*")


@dataclass
class Commits:
    """Finds the other kernel's commit behind a change, where that tree has history."""

    tree: KernelTree
    paths: Sequence[str]
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def _repository(self) -> Repository:
        return Repository(self.tree.root, replacements=True)

    @cached_property
    def _candidates(self) -> list[str]:
        """List the commits once, as history is long. An import only carries changes along."""
        some = ("--min-parents=1", "--max-parents=1", "--invert-grep", f"--grep=^{MARK}:")
        return self._repository.hashes(*some, "HEAD", paths=self.paths)

    @cached_property
    def _uncommitted(self) -> list[str]:
        return self._repository.files_unlike("HEAD", self.paths)

    def behind(self, path: str, old: str, new: str) -> str:
        """Cite the latest commit to add or remove a change's longest line, if one is known."""
        was, now = ({line.strip() for line in text.split("\n")} - {""} for text in (old, new))
        line = max(sorted(now - was or was - now), key=len, default="")
        if not (line and self._has_history) or self.warnings:
            return ""
        try:
            if path in self._uncommitted:
                return ""
            found = self._repository.log(among=self._candidates, paths=[path], changing=line)
        except command.GitError as error:
            # A partial clone lacks old files. The changes can be taken without their commits.
            self.warnings.append(f"no commit is named for its changes, as {error.message}")
            return ""
        return f"commit {found[0]}" if found else ""

    @cached_property
    def _has_history(self) -> bool:
        return self.tree.has_history


def _under_its_conditions(text: str, start: int, code: str) -> str:
    """Wrap `code` in the conditionals that stand around `start`."""
    around = [g for g in groups.walk(groups.parse(text)) if g.head.start < start < g.endif.start]
    for group in sorted(around, key=lambda group: -group.head.start):
        if group != editing.guard(text):
            heads = (branch.head for branch in group.branches if branch.head.start < start)
            code = "".join(text[head.start : head.end] for head in heads) + f"{code}#endif\n"
    return code


def _definition(path: str, text: str, item: items.Item, old: str, ours: str) -> RecordedItem:
    """Record a definition. `old` is the file that it started from, and `ours` is this tree's."""
    key = Key(item.kind, item.name)
    line = line_at(text, item.code_start)
    code = _under_its_conditions(text, item.start, tidy(text[item.start : item.end].strip("\n")))
    for export in exports_in(text) if item.kind == "function" else ():
        if export.symbol == item.name:
            code += _under_its_conditions(text, export.start, f"{export.statement};\n")
    was = next((old[i.code_start : i.end] for i in definitions_in(old).get(key, ())), "")
    above = [i.name for i in items.items(text) if i.kind in DEFINING and i.end <= item.start]
    after = next((name for name in reversed(above) if re.search(rf"\b{name}\b", ours)), "")
    return RecordedItem(path, line, *key, code, was, after)


def _in_source(
    rule: Owned, text: str, ours: str, shipped: Sequence[str], usual: str
) -> Iterator[RecordedItem]:
    """Find the other kernel's own items in one C file.

    `shipped` are upstream's forms of the file, oldest first, and `usual` is the template.
    """
    path, guard = rule.path, editing.guard(text)
    theirs, here = definitions_in(text), definitions_in(ours)
    differences = diff(here, theirs)
    for key, found in theirs.named.items():
        # The template has wrappers that began in a kernel, which a tree that lacks them takes.
        known = [*shipped, usual] if rule.replaces or key in here else shipped
        codes = set(theirs.codes(key))
        is_known = any(codes <= set(definitions_in(other).codes(key)) for other in known)
        # A macro with no body guards a part of the file, or picks one.
        is_switch = key.kind == "macro" and rule.replaces and len(found[0].tokens) == 3
        if is_known or is_switch or (guard and key.name == guard.head.argument):
            continue
        if key not in differences:
            yield RecordedItem(path, theirs.line(key), *key)
        elif len(found) > 1 or len(differences[key].old) > 1:
            obstacle = "it has a definition in each of several branches"
            yield RecordedItem(path, theirs.line(key), *key, obstacle=obstacle)
        else:
            old = next((other for other in known if key in definitions_in(other)), "")
            yield _definition(path, text, found[0], old, ours)
    included = {d.argument for other in (ours, *shipped, usual) for d in includes.directives(other)}
    for directive in includes.directives(text):
        if directive.argument not in included and not directive.argument.endswith('.c"'):
            code = _under_its_conditions(text, directive.start, f"#include {directive.argument}\n")
            yield RecordedItem(
                path, line_at(text, directive.start), "include", directive.argument, code
            )
    spelt = {export.symbol for other in (ours, *shipped, usual) for export in exports_in(other)}
    for export in exports_in(text):
        if export.symbol not in spelt:
            obstacle = "an export is taken only with a new wrapper"
            yield RecordedItem(
                path, line_at(text, export.start), "export", export.symbol, obstacle=obstacle
            )


def _logical_lines(makefile: str) -> dict[str, int]:
    found = {}
    for match in re.finditer(r"(?:.*\\\n)*.*\n", makefile):
        if code := " ".join(match[0].replace("\\\n", " ").partition("#")[0].split()):
            found[code] = line_at(makefile, match.start())
    return found


def _in_makefile(path: str, text: str, ours: str, usual: str) -> Iterator[RecordedItem]:
    lines, here = _logical_lines(text), _logical_lines(ours)
    has_branches = any(re.match(r"if|else|endif|define", line) for line in lines)
    for line, number in lines.items():
        if _OBJECTS.fullmatch(line) or line in _logical_lines(usual):
            continue
        variable = re.split(r"\s*[:+]?=", line)[0]
        overrides = "+=" not in line and any(each.startswith(variable) for each in here)
        if line in here:
            yield RecordedItem(path, number, "flags", line)
        elif _FLAGS.match(line) and not (has_branches or overrides):
            yield RecordedItem(path, number, "flags", line, f"{line}\n")
        else:
            obstacle = "of a Makefile, only unconditional flags that override none are taken"
            yield RecordedItem(path, number, "flags", line, obstacle=obstacle)


def _own_files(
    copy: Tree, ours: Tree, upstreams: Collection[str], recipe: Recipe
) -> Iterator[RecordedItem]:
    linked = objects.always_linked(copy, recipe)
    for path in sorted(copy.keys() - {*upstreams, *(rule.path for rule in recipe.owned)}):
        if ours.get(path) == copy[path]:
            yield RecordedItem(path, 0, "file", path)
        elif path in ours:
            yield RecordedItem(
                path, 0, "file", path, obstacle="this tree has another file of that name"
            )
        elif path.endswith(".h") or path in linked:
            yield RecordedItem(path, 0, "file", path, copy[path])
        else:
            yield RecordedItem(
                path, 0, "file", path, obstacle="it is not in a module's list of objects"
            )


def owned_items(
    copy: Tree,
    ours: Tree,
    upstreams: Collection[str],
    base: Snapshot,
    release: Snapshot,
    recipe: Recipe,
) -> Iterator[RecordedItem]:
    """Find the other kernel's changes outside upstream's files.

    `copy` and `base` are the other kernel's, and `ours` is this tree's copy.
    """
    yield from _own_files(copy, ours, upstreams, recipe)
    for rule in (rule for rule in recipe.owned if rule.path in copy):
        text, here, usual = copy[rule.path], ours.get(rule.path, ""), recipe.template(rule.template)
        if not rule.path.endswith((".c", ".h")):
            yield from _in_makefile(rule.path, text, here, usual)
            continue
        shipped, later = (tidy(side.files.get(rule.shipped, "")) for side in (base, release))
        # An import moves wrappers off deprecated calls, which is no change of that kernel's.
        migrated = wrappers.migrate_calls("", shipped, copy, recipe.deprecated)[0]
        yield from _in_source(rule, text, here or usual, [shipped, migrated, later], usual)


def _too_new(other: KernelTree, has: object, release: Snapshot) -> FreezeError:
    return FreezeError(
        f"{other.root} has {has}, which is newer than the target, {release.name}",
        "Its changes rest on code that the target lacks. Give a newer --tag, or an older kernel.",
    )


def _base(other: Vendored, release: Snapshot) -> Base:
    tree, recipe = other.tree, other.recipe
    if not other.has_base:
        raise FreezeError(
            f"{tree.root} has no {header_path(recipe)}, and so no base to compare with",
            "Give --from-kernel a tree whose copy was imported from a release.",
        )
    if (version := tree_version(tree, recipe)) > release.version:
        raise _too_new(tree, version, release)
    try:
        base = other.base
    except FreezeError as error:
        hint = "Give --upstream or --base-upstream a source with the release that it came from."
        raise FreezeError(f"in {tree.root}, {error.message}", hint) from error
    is_another = base.snapshot.digest(recipe) != release.digest(recipe)
    if is_another and other.upstream.is_ancestor(release, base.snapshot):
        raise _too_new(tree, base.snapshot.name, release)
    return base


def _edits(path: str, base: str, document: Document, commits: Commits) -> Iterator[RecordedEdit]:
    """Record one file's changes by statements, so that the other tree's layout stays behind."""
    was, now = cut(path, base), cut(path, document.text)
    for hunk in differences_in(path, base, document.text):
        old = join(each.text for each in was[hunk.start : hunk.end])
        new = join(each.text for each in now[hunk.new_start : hunk.new_end])
        start = now[hunk.new_start].start if hunk.new_start < len(now) else len(document.text)
        line = document.source_line(line_at(document.text, start))
        yield RecordedEdit(path, line, hunk.start, hunk.end, new, commits.behind(path, old, new))


def _refuse_other_shape(theirs: Vendored, ours: Vendored) -> None:
    """A change is carried by its path and its place in the file, so both must mean the same."""
    if theirs.shape.notes != ours.shape.notes:
        here, there = ("; ".join(each.shape.notes) or "as usual" for each in (ours, theirs))
        raise FreezeError(
            f"{theirs.tree.root} holds {ours.recipe.name} in another shape ({there}) "
            f"than {ours.tree.root} ({here})",
            "Import without --from-kernel, and then apply that kernel's commits with git.",
        )


def read_other(
    other: KernelTree, ours: Vendored, release: Snapshot
) -> tuple[KernelRecord, list[str]]:
    """Make the record for an import of `release` into `ours`, and give it with any warnings."""
    recipe = ours.written_recipe
    theirs = Vendored(other, recipe, ours.sources)
    found, tailored = _base(theirs, release), theirs.recipe
    _refuse_other_shape(theirs, ours)
    base = shared_with(found, release, ours.sources)
    copy, old = theirs.copy, transform(base.snapshot.files, tailored)
    new = transform(release.files, tailored)
    # Its flags and shims would come along, and the code that they turn on would not.
    its_switches = switches.find_switches(other, copy, old, new, tailored)
    lost = switches.changed_between(its_switches, None, new, tailored)
    placed = [replace(each, path=str(other.root / each.path)) for each in lost]
    switches.refuse(placed, release.name, tailored)
    # A file that it took from a later release counts as upstream's too.
    upstreams = old.files.keys() | new.files.keys()
    commits = Commits(other, sorted(copy))
    documents = normalise(copy, upstreams, old, tailored).transformed.documents
    edits = [
        edit
        for path, document in sorted(documents.items())
        for edit in _edits(path, old.files.get(path, ""), document, commits)
    ]
    items = [
        RecordedItem(path, 0, "file", path, obstacle="that kernel removed this file")
        for path in sorted(old.files.keys() - copy.keys())
    ]
    # Nothing stays of a copy that is replaced whole.
    staying = ours.copy if ours.has_base else {}
    for item in owned_items(copy, staying, upstreams, base.snapshot, release, theirs.shape.recipe):
        items.append(replace(item, commit=commits.behind(item.path, item.old, item.new)))
    snapshot = found.snapshot
    record = KernelRecord(
        one_line(f"Linux {other.version}" if other.version else "another kernel"),
        Ref(snapshot.name, snapshot.commit, snapshot.digest(recipe)),
        tuple(sorted(theirs.facts.lacking)),
        tuple(edits),
        tuple(items),
    )
    warnings = [warning.message for warning in base.warnings] + commits.warnings
    return record, [f"in {other.root}, {warning}" for warning in warnings]
