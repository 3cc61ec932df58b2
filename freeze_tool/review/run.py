"""Run a review, from a submission to all that is said about it."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING

from freeze_tool import __version__
from freeze_tool.git.commit import Commit
from freeze_tool.git.repository import Repository
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.provenance import read_fields
from freeze_tool.patch.reader import Patch
from freeze_tool.review import compare
from freeze_tool.review.api import changed_functions
from freeze_tool.review.attention import attention
from freeze_tool.review.erased import erased
from freeze_tool.review.lines import History, label_import, with_patches
from freeze_tool.review.message import ChangedText
from freeze_tool.review.model import ChangedFunction, Point, Review, Section
from freeze_tool.review.picks import PickReview, holds_picks
from freeze_tool.review.regenerate import Regeneration, Request
from freeze_tool.review.submission import Submission, from_mails
from freeze_tool.support import limits
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import count, encode
from freeze_tool.update import accounts

# Find the tree as it was when a patch was made, if it has changed since.
#
#     Monday     the patch is made; its message lists one kernel change as kept
#     Tuesday    the tree gains another change, in a place that the patch does not touch
#     Friday     the review regenerates the import, whose message now lists two
#
# A mail tells which tree it was made on by its `base-commit:`, or else by its date and the blobs in
# its `index` lines. That is only the sender's word, so it picks a tree to try, and proves nothing.


_MOST_COMMITS = 50
_BASE_COMMIT = re.compile(r"(?m)^base-commit: ([0-9a-f]{40,64})$")


@dataclass(frozen=True)
class EarlierTree:
    tree: KernelTree
    since: Sequence[Commit]
    """The commits that came after it, newest first. There are none if only the work tree moved."""


def changed_under(patches: Sequence[Patch], tree: KernelTree) -> list[str]:
    """List the files that are not the ones which the diff was made from."""
    first_seen: dict[str, str] = {}
    for patch in patches:
        for file in patch.files:
            first_seen.setdefault(file.old_path or file.path, file.old_blob)
    changed = []
    for path, blob in first_seen.items():
        if blob.strip("0") and (text := tree.read(path)) is not None:
            data = b"blob %d\0%s" % (len(encode(text)), encode(text))
            names = (hashlib.new(kind, data).hexdigest() for kind in ("sha1", "sha256"))
            if not any(name.startswith(blob) for name in names):
                changed.append(path)
    return sorted(changed)


def _as_of(commit: str, tree: KernelTree, repo: Repository, paths: Sequence[str]) -> KernelTree:
    """Lay the commit's version of `paths` over the tree."""
    differing = repo.files_unlike(commit, paths)
    if not differing:
        return tree
    then = {file.path: repo.read(file) for file in repo.entries(commit, differing)}
    return tree.overlaid({path: then.get(path) for path in differing})


def _commits_since(repo: Repository, patches: Sequence[Patch], paths: Sequence[str]) -> set[str]:
    """Find the commits that the sender cannot have had."""
    named = _BASE_COMMIT.search("".join(patch.rest for patch in patches))
    if named and repo.hash_of(named[1]):
        selection = f"^{named[1]}"
    elif patches[0].date:
        selection = f"--max-age={max(0, int(patches[0].date.timestamp())) + 1}"
    else:
        return set()
    return set(repo.hashes("--first-parent", f"-{_MOST_COMMITS}", selection, "HEAD", paths=paths))


def earlier_tree(
    tree: KernelTree, patches: Sequence[Patch], paths: Iterable[str]
) -> EarlierTree | None:
    """Go back to where `paths` were as the mail says. None if that is now, or cannot be found."""
    if not tree.has_history:
        return None
    repo, paths = tree.repository, sorted(paths)
    later = _commits_since(repo, patches, paths)
    if not (later or changed_under(patches, tree)):
        return None
    log = repo.log("--first-parent", f"-{_MOST_COMMITS}", "HEAD", paths=paths)
    log = [commit for commit in log if commit.parents]
    states = ["HEAD", *(commit.parents[0] for commit in log)]
    at_least = len(list(takewhile(lambda commit: commit.hash in later, log)))
    for undone in range(at_least, len(states)):
        then = _as_of(states[undone], tree, repo, paths)
        if not changed_under(patches, then):
            return EarlierTree(then, log[:undone]) if then is not tree else None
    return None


if TYPE_CHECKING:
    from freeze_tool.verify.result import Result

_UNEXPLAINED = "Unexplained lines (- regenerated, + in the patch)"
_UNACCOUNTED = "Where the regenerated import does not do what its report says"
_ERASED = "The lines of those erased changes"
_MINOR = "Unexplained, but only in layout, comments, order or code that the rules strip"


def _tested(submission: Submission, results: Sequence["Result"]) -> tuple[str, list[Point]]:
    """Raises if a result was measured on another diff."""
    if not results:
        return "", []
    from freeze_tool.verify import attach

    text = attach.describe(submission.tree, [part.changes for part in submission.parts], results)
    failures = (each for each in attach.findings(results) if each.severity == "error")
    return text, [Point(each.message, each.path, each.line) for each in failures]


def _named(sections: Sequence[Section], functions: Sequence[ChangedFunction]) -> set[str]:
    """The files that the page links to. An attached result could name any path at all."""
    points = [point for section in sections for point in section.points]
    paths = {point.path for point in points} | {function.path for function in functions}
    paths |= {link.path for point in points for link in point.links}
    return {path for path in paths if path and limits.is_safe_path(path)}


def _of_picks(submission: Submission, request: Request, results: Sequence["Result"]) -> Review:
    tree, changes = submission.tree, submission.changes
    tested, failures = _tested(submission, results)
    done = PickReview(submission, request)
    done.run()
    sections = [
        Section("claims", "Claims that do not hold", done.untrue, True),
        Section("form", "Faults in the patch's form", submission.faults, True),
        Section("unexplained", _UNEXPLAINED, [each.point for each in done.deviations], True),
        Section("results", "Failed tests", failures, True),
        *done.attention(),
        Section("remarks", "Other text in the mail", submission.remarks),
    ]
    functions = changed_functions(tree, changes, done.picker.recipe)
    omitted = {path: tree.read(path) for path in _named(sections, functions) - changes.keys()}
    base, log = done.picker.base.name, done.log
    return Review(
        subject=submission.parts[0].subject,
        kernel=tree.version,
        base=base,
        release=f"{base} with {count(len(log), 'picked commit')}",
        commit=log[0].hash if len(log) == 1 else "",
        signature="none, as these are commits and not a tag",
        caveats=list(dict.fromkeys(done.caveats)),
        sections=[section for section in sections if section.points],
        unexplained=sum(deviation.size for deviation in done.deviations),
        files=done.lines.files(changes),
        functions=functions,
        log=log,
        tested=tested,
        untouched=done.lines.files(omitted),
        what="pick",
    )


def _of_import(submission: Submission, request: Request, results: Sequence["Result"]) -> Review:
    tree, changes = submission.tree, submission.changes
    tested, failures = _tested(submission, results)
    regeneration = Regeneration(submission, request)
    update = regeneration.run()
    recipe = update.vendored.recipe

    request.progress("comparing the patch with the regenerated import")
    deviations = compare.deviations(submission, update, recipe)
    losses = erased(changes, update, recipe, request.sources) if deviations else []
    lost = {line for loss in losses for line in loss.lines}
    # A difference that only takes away an erased change's lines has been told as that change.
    told = [d for d in deviations if d.lost and {(d.point.path, n) for n in d.lost} <= lost]
    other = [d for d in deviations if d not in told]
    form = [*submission.faults, *compare.detours(submission, update)]
    words = regeneration.check_message(update, stat=not (deviations or form))
    doubts = accounts.disagreements(update)
    unaccounted = [Point(doubt.message, doubt.path, doubt.line, side="old") for doubt in doubts]
    sections = [
        Section("erased", "Kernel changes that the patch erases", [e.point for e in losses], True),
        Section("accounting", _UNACCOUNTED, unaccounted, True),
        Section("claims", "Claims that do not hold", regeneration.untrue, True),
        Section("form", "Faults in the patch's form", form, True),
        Section("unexplained", _UNEXPLAINED, [d.point for d in other if d.code], True),
        Section("erased-lines", _ERASED, [d.point for d in told], True, minor=True),
        Section("minor", _MINOR, [d.point for d in other if not d.code], True, minor=True),
        Section("results", "Failed tests", failures, True),
        *attention(update, changes, regeneration.chosen),
        Section("words", "Said by the sender, and not judged", words),
        Section("remarks", "Other text in the mail", submission.remarks),
    ]

    request.progress("tracing each line to its origin")
    history = History(request.source, update)
    files = label_import(changes, update, history)
    request.progress("listing the functions")
    functions = changed_functions(tree, changes, recipe)
    omitted = {path: tree.read(path) for path in _named(sections, functions) - changes.keys()}
    return Review(
        subject=regeneration.main.subject,
        kernel=tree.version,
        base=update.base.snapshot.name if update.base else "",
        release=update.release.name,
        commit=update.release.commit,
        signature=request.source.signature(update.release).description,
        caveats=regeneration.caveats,
        sections=[section for section in sections if section.points],
        unexplained=sum(deviation.size for deviation in deviations),
        files=files,
        functions=functions,
        log=history.log,
        tested=tested,
        untouched=label_import(omitted, update, history),
    )


def _judged(submission: Submission, request: Request, results: Sequence["Result"] = ()) -> Review:
    judge = _of_picks if holds_picks(submission) else _of_import
    return with_patches(judge(submission, request, results), submission.parts)


def _allowing_for_a_newer_tree(found: Review, submission: Submission, request: Request) -> Review:
    """Try a patch that is not explained on the tree that it was made on, and say what came of it.

    Only a message can be excused so. The files must be right for the tree as it is now.
    """
    tree, mails = submission.tree, submission.mails
    failing = [section for section in found.sections if section.fails and section.id != "results"]
    points = [point for section in failing for point in section.points]
    recipe = request.recipe
    paths = {recipe.lib.folder, *submission.changes}
    paths |= {rule.path for rule in recipe.owned} | {rule.to for rule in recipe.select}
    paths |= {point.path for point in points if limits.is_safe_path(point.path)}
    try:
        earlier = earlier_tree(tree, mails, paths)
        if earlier and not _judged(from_mails(earlier.tree, mails), request).explained:
            earlier = None
    except FreezeError:
        earlier = None  # The findings stand, whatever keeps the earlier tree from being tried.
    if earlier is None:
        if not (changed := changed_under(mails, tree)):
            return found
        caveat = (
            f"The tree has moved on, or is not the sender's: the diff was made from another "
            f"{changed[0]}. Differences below may come from that."
        )
        return replace(found, caveats=[*found.caveats, caveat])

    if earlier.since:
        gained = f"{count(len(earlier.since), 'commit')}, the latest being {earlier.since[0]}"
    else:
        gained = "changes that are not committed"
    caveat = f"The tree has moved on since the patch was made: it has gained {gained}. "
    if not all(isinstance(point, ChangedText) for point in points):
        caveat += "The patch is fully explained on the earlier tree. Make it again for this one."
        return replace(found, caveats=[*found.caveats, caveat])
    caveat += "The diff is still right, and the message was true of the earlier tree."
    outdated = Section("outdated", "Where the message is behind the tree", points)
    sections = [outdated if section in failing else section for section in found.sections]
    return replace(found, caveats=[*found.caveats, caveat], sections=sections)


def _of_other_versions(submission: Submission, *, explained: bool) -> list[str]:
    """Word what it means that another version of freeze made a patch. None is imitated."""
    said = "\n".join(part.message for part in submission.parts)
    caveats = []
    for version in dict.fromkeys(read_fields(said).get("Version", [])):
        if version == __version__:
            continue
        name = version if re.fullmatch(r"[\w.+-]{1,20}", version) else "of another version"
        caveat = f"This patch says that freeze {name} made it, and this is freeze {__version__}"
        if explained:
            caveats.append(f"{caveat}, which makes the same diff.")
        else:
            caveats.append(
                f"{caveat}, which would not make the same patch. To review it with the version "
                "that made it, check out that version of freeze, install it with "
                "`python3 -m venv old && old/bin/pip install .`, and run this command again with "
                "old/bin/freeze."
            )
    return caveats


def review(submission: Submission, request: Request, results: Sequence["Result"] = ()) -> Review:
    found = _judged(submission, request, results)
    if submission.mails and not found.explained:
        found = _allowing_for_a_newer_tree(found, submission, request)
    versions = _of_other_versions(submission, explained=found.explained)
    return replace(found, caveats=[*versions, *found.caveats])
