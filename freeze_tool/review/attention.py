"""The part of a faithful import that needs a person: what was chosen, dropped or exposed."""

from collections.abc import Iterator, Sequence

from freeze_tool.audit.excerpt import excerpt
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.pipeline.message import NO_BASE
from freeze_tool.pipeline.update import Update
from freeze_tool.review.api import api_changes
from freeze_tool.review.model import Point, Section
from freeze_tool.support import linediff
from freeze_tool.support.text import Changes, count, split_lines

_FEW = 8
_OPTIONS = {
    "--discard-local": "no kernel change to upstream's files is kept",
    "--prefer": "that side is taken in every conflict that has no resolution",
    "--allow-downgrade": "the release may be older than the tree's",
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


def _quoted(change: LocalChange, fate: str) -> Point:
    text = f"{change.where + ': ' if change.where else ''}{fate}. The kernel's change:"
    return Point(text, change.path, change.line, excerpt(change.old, change.new), "old")


def _having(update: Update, *statuses: Status) -> list[LocalChange]:
    return [change for change in update.local if change.status in statuses]


def _dropped(update: Update) -> Iterator[Point]:
    if update.base is None:
        yield Point(NO_BASE, lines=[f" {line}" for line in update.history])
    for change in _having(update, Status.DISCARDED, Status.SUPERSEDED):
        yield _quoted(change, f"{change.status} ({change.reason})")
    upstream: dict[str, list[LocalChange]] = {}
    for change in _having(update, Status.ALREADY_UPSTREAM):
        upstream.setdefault(change.path, []).append(change)
    for path, some in upstream.items():
        places = ("a comment" if c.comment_only else c.where or f"line {c.line}" for c in some)
        text = f"already upstream: {', '.join(dict.fromkeys(places))}"
        yield Point(text, path, some[0].line, side="old")


def _resolutions(update: Update) -> Iterator[Point]:
    """A resolution's text is the author's own code, so all of it is quoted."""
    settled = _having(update, Status.RESOLVED)
    for change in settled:
        yield _quoted(change, change.reason)
    for resolution in update.resolutions:
        if resolution.take == "text":
            path = next((c.path for c in settled if resolution.key in c.reason), "")
            lines = [f"+{line}" for line in resolution.text.rstrip("\n").split("\n")]
            yield Point(f"the text that the author gave for {resolution.key}", path, 0, lines)


def _cleanups(tree: KernelTree, update: Update) -> Iterator[Point]:
    for step in update.preparation:
        tree = tree.overlaid(step.changes)
    tree = tree.overlaid(update.library)
    for path, text in sorted(update.cleanup.changes.items()):
        old, new = split_lines(tree.read(path) or ""), split_lines(text)
        rewrites = [rewrite for rewrite in update.cleanup.rewrites if rewrite.path == path]
        lines = [
            line
            for h in linediff.hunks(old, new)
            for line in excerpt(
                "".join(old[h.start : h.end]), "".join(new[h.new_start : h.new_end])
            )
        ]
        what = ", ".join(f"{each.helper}() in {each.function}()" for each in rewrites)
        yield Point(what, path, rewrites[0].line if rewrites else 0, lines, "old")


def _migration(tree: KernelTree, update: Update) -> Iterator[Point]:
    for step in update.preparation:
        paths = [path for path, text in step.changes.items() if text != tree.read(path)]
        yield Point(f"{step.subject}: {', '.join(sorted(paths))}")
        tree = tree.overlaid(step.changes)


def _kept(update: Update) -> Iterator[Point]:
    """A merge by tokens makes a line that nobody wrote, so it is quoted even among many."""
    kept = _having(update, Status.KEPT)
    few = len(kept) <= _FEW
    merged = [change for change in kept if "by tokens" in change.reason or (few and change.line)]
    yield from (_quoted(change, change.reason or "kept as it is") for change in merged)
    others: dict[str, list[str]] = {}
    for change in kept:
        if change not in merged:
            name = change.where or (f"line {change.line}" if change.line else change.reason)
            others.setdefault(change.path, []).append(name)
    for path, names in others.items():
        yield Point(f"kept as it is: {', '.join(dict.fromkeys(names))}", path)
    if own := update.wired.own_wrappers:
        yield Point(f"{count(len(own), 'wrapper')} that upstream does not ship")


def _files(tree: KernelTree, changes: Changes) -> Iterator[Point]:
    for path, text in sorted(changes.items()):
        if text is None or not tree.exists(path):
            size = count(len(split_lines(text or tree.read(path) or "")), "line")
            yield Point(f"{'removed' if text is None else 'added'}, {size}", path)


def attention(
    tree: KernelTree, update: Update, changes: Changes, claims: Sequence[Point] = ()
) -> list[Section]:
    """`changes` are those of the patch, which may not be the update's."""
    faithful = all(changes.get(path, "") == text for path, text in update.library.items())
    kept = "Kernel changes kept" if faithful else "Kernel changes that regeneration keeps"
    sections = [
        Section("choices", "The author's choices", [*claims, *choices(update)]),
        Section("dropped", "Kernel changes dropped", list(_dropped(update))),
        Section("resolutions", "Resolutions", list(_resolutions(update))),
        Section("cleanups", "Cleanups", list(_cleanups(tree, update))),
        Section("migration", "Callers moved off the old API", list(_migration(tree, update))),
        Section("api", "Public API and exports", api_changes(tree, changes, update.rules)),
        Section("files", "Files added and removed", list(_files(tree, changes))),
        Section("kept", kept, list(_kept(update))),
    ]
    return [section for section in sections if section.points]
