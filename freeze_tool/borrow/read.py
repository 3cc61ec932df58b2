"""Finding what another kernel changed in its copy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from freeze_tool.borrow.commits import Commits
from freeze_tool.borrow.read_owned import owned_items
from freeze_tool.borrow.record import Edit, Item, Record
from freeze_tool.kernel.probe import probe
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge import switches
from freeze_tool.merge.base import Base, find_base, header_path, tree_version
from freeze_tool.merge.base_branch import shared_with
from freeze_tool.merge.judge import differences
from freeze_tool.merge.normalise import normalise, read_copy
from freeze_tool.merge.outline import outline
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import transform
from freeze_tool.patch.provenance import Ref
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import one_line
from freeze_tool.upstream.snapshot import Snapshot, Source


def _too_new(other: KernelTree, has: object, release: Snapshot) -> FreezeError:
    return FreezeError(
        f"{other.root} has {has}, which is newer than the target, {release.name}",
        "Its changes rest on code that the target lacks. Give a newer --tag, or an older kernel.",
    )


def _base(other: KernelTree, release: Snapshot, sources: Sequence[Source], rules: Recipe) -> Base:
    if not other.exists(header_path(rules)):
        raise FreezeError(
            f"{other.root} has no {header_path(rules)}, and so no base to compare with",
            "Give --from-kernel a tree whose copy was imported from a release.",
        )
    if (version := tree_version(other, rules)) > release.version:
        raise _too_new(other, version, release)
    try:
        base = find_base(other, read_copy(other, rules), sources, rules)
    except FreezeError as error:
        hint = "Give --upstream or --base-upstream a source with the release that it came from."
        raise FreezeError(f"in {other.root}, {error.message}", hint) from error
    is_another = base.snapshot.digest(rules) != release.digest(rules)
    if is_another and sources[-1].is_ancestor(release, base.snapshot):
        raise _too_new(other, base.snapshot.name, release)
    return base


def _edits(path: str, base: str, document: Document, commits: Commits) -> Iterator[Edit]:
    """By statements, so that the other tree's layout stays behind."""
    for hunk in differences(base, document.text):
        theirs = outline(document.text)
        old = outline(base).text_of(hunk.start, hunk.end)
        new = theirs.text_of(hunk.new_start, hunk.new_end)
        line = document.source_line(theirs.line(hunk.new_start))
        yield Edit(path, line, hunk.start, hunk.end, new, commits.behind(path, old, new))


def read_other(
    other: KernelTree,
    tree: KernelTree,
    release: Snapshot,
    sources: Sequence[Source],
    rules: Recipe,
) -> tuple[Record, list[str]]:
    """The record for an import of `release` into `tree`, and warnings."""
    facts = probe(other, rules)
    tailored = facts.tailor(rules)
    found = _base(other, release, sources, tailored)
    base = shared_with(found, release, sources)
    copy, old = read_copy(other, rules), transform(base.snapshot.files, tailored)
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
        Item(path, 0, "file", path, obstacle="that kernel removed this file")
        for path in sorted(old.files.keys() - copy.keys())
    ]
    # Nothing stays of a copy that is replaced whole.
    ours = read_copy(tree, rules) if tree.exists(header_path(rules)) else {}
    for item in owned_items(copy, ours, upstreams, base.snapshot, release, rules):
        items.append(replace(item, commit=commits.behind(item.path, item.old, item.new)))
    snapshot = found.snapshot
    record = Record(
        one_line(f"Linux {other.version}" if other.version else "another kernel"),
        Ref(snapshot.name, snapshot.commit, snapshot.digest(rules)),
        tuple(sorted(facts.lacking)),
        tuple(edits),
        tuple(items),
    )
    warnings = [warning.message for warning in base.warnings] + commits.warnings
    return record, [f"in {other.root}, {warning}" for warning in warnings]
