"""List what needs a person even in a faithful import: what was chosen, dropped or exposed."""

from collections.abc import Iterable, Iterator, Sequence

from freeze_tool.audit.excerpt import excerpt, excerpts
from freeze_tool.csource.align import same_lines
from freeze_tool.csource.items import items
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.verdicts import Relation, Why
from freeze_tool.review import borrowed, places
from freeze_tool.review.api import api_changes, line_of
from freeze_tool.review.model import Link, Point, Section
from freeze_tool.support.text import Changes, count, split_lines, tidy
from freeze_tool.update.message import NO_BASE
from freeze_tool.update.result import Update
from freeze_tool.vendored.changes import LocalChange, Status

_FEW = 8
_OPTIONS = {
    "--discard-local": "no kernel change to upstream's files is kept",
    "--prefer": "that side is taken in every conflict that has no resolution",
    "--allow-downgrade": "the release may be older than the tree's",
    "--keep-exports": "every symbol that the tree exports stays exported",
    "--no-cleanups": "the kmap cleanups are left out",
    "--format": "clang-format lays out more or less than it does by default",
}


def choices(update: Update) -> list[Point]:
    points = [
        Point(f"Made with {flag}: {_OPTIONS.get(flag.partition('=')[0], 'not the default')}.")
        for flag in update.options.flags()
    ]
    base, release = update.base, update.release
    if base and release.version < base.tree_version:
        points.append(Point(f"This is a downgrade, from {base.tree_version} to {release.name}."))
    if release.commit and not release.tag:
        points.append(Point(f"The target is commit {release.commit}, which is not named by a tag."))
    if base and base.doubtful:
        points.append(
            Point(
                f"The base is {base.snapshot.name}, but the tree's header says {base.tree_version}"
                ", so what looks like a kernel change is possibly upstream's."
            )
        )
    return points


def _quoted(change: LocalChange, fate: str, at: Link) -> Point:
    text = f"{change.where + ': ' if change.where else ''}{fate}. The kernel's change:"
    return Point(text, at.path, at.line, excerpt(change.old, change.new), at.side)


def _listed(heading: str, found: Iterable[Link]) -> Iterator[Point]:
    """Make one point for each file."""
    by_path: dict[str, list[Link]] = {}
    for link in dict.fromkeys(found):
        by_path.setdefault(link.path, []).append(link)
    for path, links in by_path.items():
        text = f"{heading}: {', '.join(link.name for link in links)}"
        yield Point(text, path, links[0].line, side=links[0].side, links=links)


def _name(change: LocalChange) -> str:
    if change.comment_only and change.status == Status.ALREADY_UPSTREAM:
        return "a comment"
    return change.where or (f"line {change.line}" if change.line else change.reason)


def _having(update: Update, *statuses: Status) -> list[LocalChange]:
    return [change for change in update.local if change.status in statuses]


def _already_upstream(update: Update, patch: Changes) -> Iterator[Point]:
    """Name the definitions that a backport edited. It may have made dozens of edits in each."""
    patched = update.tree.overlaid(patch)
    first: dict[tuple[str, str], LocalChange] = {}
    for change in _having(update, Status.ALREADY_UPSTREAM):
        first.setdefault((change.path, _name(change)), change)
    present, gone = [], []
    for (path, name), change in first.items():
        in_base = tidy(update.merged.base.files.get(path, "")) if update.merged.base else ""
        old = places.definition(name, update.tree, [path], "old")
        if not old and name not in dict(places.definitions(path, in_base)):
            # It is a comment, or something else between the definitions.
            present.append(places.in_tree(change, update, name))
        elif new := places.definition(name, patched, [path, *update.formatted], "new"):
            present.append(new)
        else:
            gone.append(old or Link(name, path))
    yield from _listed("already upstream", present)
    yield from _listed("already upstream, where it is gone", gone)


def _dropped(update: Update, patch: Changes) -> Iterator[Point]:
    if update.base is None:
        yield Point(NO_BASE, lines=[f" {line}" for line in update.history])
    for change in _having(update, Status.DISCARDED, Status.SUPERSEDED):
        yield _quoted(change, f"{change.status} ({change.reason})", places.in_tree(change, update))
    yield from _already_upstream(update, patch)


def _resolutions(update: Update, patch: Changes) -> Iterator[Point]:
    """A resolution's text is the author's own code, so all of it is quoted."""
    settled = _having(update, Status.RESOLVED)
    for change in settled:
        yield _quoted(change, change.reason, places.in_tree(change, update))
    for resolution in update.resolutions:
        if resolution.take == "text":
            answered = (change for change in settled if change.conflict == resolution.key)
            own = [link for change in answered for link in places.every(change, update, patch)]
            at = min(own, key=lambda link: link.side == "old", default=Link("", ""))
            lines = [f"+{line}" for line in resolution.text.rstrip("\n").split("\n")]
            text = f"the text that the author gave for {resolution.key}"
            yield Point(text, at.path, at.line, lines, at.side)


def _cleanups(update: Update) -> Iterator[Point]:
    tree = update.tree
    for step in update.preparation:
        tree = tree.overlaid(step.changes)
    tree = tree.overlaid(update.library)
    for path, text in sorted(update.cleanup.changes.items()):
        before = tree.read(path) or ""
        rewrites = [rewrite for rewrite in update.cleanup.rewrites if rewrite.path == path]
        what = ", ".join(f"{each.helper}() in {each.function}()" for each in rewrites)
        # A rewrite's line counts after the earlier steps, which may have moved it.
        in_tree = same_lines(path, update.tree.read(path) or "", before)
        line = in_tree.get(rewrites[0].line, 0) if rewrites else 0
        lines = [line for _, some in excerpts(before, text) for line in some]
        yield Point(what, path, line, lines, "old")


def _migration(update: Update) -> Iterator[Point]:
    tree = update.tree
    for step in update.preparation:
        paths = sorted(path for path, text in step.changes.items() if text != tree.read(path))
        yield Point(f"{step.subject}: {', '.join(paths)}", links=[Link(p, p) for p in paths])
        tree = tree.overlaid(step.changes)


def _own_wrappers(update: Update, patch: Changes) -> Point:
    names, patched = update.wired.own_wrappers, update.tree.overlaid(patch)
    links = {}
    for path in update.wired.files:
        text = tidy(patched.read(path) or "")
        for item in items(text) if path.endswith(".c") else ():
            if item.kind == "function" and item.name in names:
                links[item.name] = Link(item.name, path, line_of(item.name, text, item))
    text = f"{count(len(names), 'wrapper')} that upstream does not ship: {', '.join(names)}"
    return Point(text, links=[links[name] for name in names if name in links])


def _upstreams_edits(change: LocalChange, at: Link) -> Point:
    """Quote what upstream did to a kept change's function. The merge saw no tie between them."""
    quoted = (excerpt(edit.old.text, edit.new.text) for edit in change.alongside)
    lines = [line for some in dict.fromkeys(map(tuple, quoted)) for line in some]
    text = f"{change.where}: upstream changed this function too. Upstream's change:"
    return Point(text, at.path, at.line, lines, at.side)


def _kept(update: Update, patch: Changes) -> Iterator[Point]:
    """Quote a few kept changes, or list many. Those that upstream came near are always quoted."""
    kept = _having(update, Status.KEPT)
    # Upstream's edits to a function follow the last of the kernel's changes to it.
    last = {change.alongside: change for change in kept if not change.comment_only}
    others = []
    for change in kept:
        at, *copies = places.every(change, update, patch, _name(change))
        followed = any(place.relation != Relation.SAME for place in change.went_to)
        is_near = change.why == Why.MERGED_BY_TOKENS or (
            change.alongside and not change.comment_only
        )
        if is_near or followed or (change.line and len(kept) <= _FEW):
            yield _quoted(change, change.reason or "kept as it is", at)
            if last.get(change.alongside) is change and change.alongside:
                yield _upstreams_edits(change, at)
        else:
            others.append(at)
        others += copies
    yield from _listed("kept as it is", others)
    if update.wired.own_wrappers:
        yield _own_wrappers(update, patch)


def _files(tree: KernelTree, changes: Changes) -> Iterator[Point]:
    for path, text in sorted(changes.items()):
        if text is None or not tree.exists(path):
            size = count(len(split_lines(text or tree.read(path) or "")), "line")
            yield Point(f"{'removed' if text is None else 'added'}, {size}", path)


def attention(update: Update, patch: Changes, chosen: Sequence[Point] = ()) -> list[Section]:
    """Make the sections. `patch` may differ from the update, and its trailers ask for `chosen`."""
    faithful = all(patch.get(path, "") == text for path, text in update.library.items())
    kept = "Kernel changes kept" if faithful else "Kernel changes that regeneration keeps"
    api = api_changes(update.tree, patch, update.wired.files)
    api += [Point(each.message, each.path, each.line) for each in update.interface]
    sections = [
        Section("choices", "The author's choices", [*chosen, *choices(update)]),
        Section("borrowed", "Changes of another kernel", list(borrowed.quoted(update))),
        Section("dropped", "Kernel changes dropped", list(_dropped(update, patch))),
        Section("resolutions", "Resolutions", list(_resolutions(update, patch))),
        Section("cleanups", "Cleanups", list(_cleanups(update))),
        Section("migration", "Callers moved off the old API", list(_migration(update))),
        Section("api", "Public API and exports", api),
        Section("files", "Files added and removed", list(_files(update.tree, patch))),
        Section("kept", kept, list(_kept(update, patch))),
    ]
    return [section for section in sections if section.points]
