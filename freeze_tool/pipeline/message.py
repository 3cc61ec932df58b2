"""The commit messages of an update."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from freeze_tool import __version__
from freeze_tool.merge.changes import LocalChange, Status
from freeze_tool.patch.mail import WIDTH, one_line, wrap
from freeze_tool.patch.provenance import Provenance, Ref
from freeze_tool.pipeline.update import Update
from freeze_tool.upstream.snapshot import Signature, Snapshot

CLEANUP_SUBJECT = "zstd: Use the highmem helpers in callers"
NO_BASE = (
    "The old copy was edited by hand and has no base to merge against. It is replaced whole, "
    "so no change that was made to it is carried over."
)
_HEADINGS = {
    Status.KEPT: "Kernel changes kept:",
    Status.RESOLVED: "Conflicts with kernel changes, and how they were resolved:",
    Status.SUPERSEDED: "Kernel changes dropped as superseded:",
    Status.DISCARDED: "Kernel changes discarded, and so lost:",
    Status.ALREADY_UPSTREAM: "Kernel changes dropped as they are already upstream:",
}


def subject(update: Update) -> str:
    if update.is_reimport:
        return f"zstd: Reimport upstream {update.release.name}"
    return f"zstd: Import upstream {update.release.name}"


def provenance(update: Update) -> Provenance:
    def ref(snapshot: Snapshot) -> Ref:
        return Ref(snapshot.name, snapshot.commit, snapshot.digest(update.rules))

    return Provenance(
        ref(update.release),
        ref(update.base.snapshot) if update.base else None,
        __version__,
        update.rules.digest,
        tuple(update.options.flags()),
        tuple((r.key, r.take, r.text if r.take == "text" else "") for r in update.resolutions),
    )


def _command(update: Update, extra: Sequence[str]) -> str:
    """With no path of the sender's machine in it."""
    words = [f"--tag {update.release.tag or update.release.commit or update.release.name}"]
    if base := update.base.snapshot if update.base else None:
        words.append(f"--base {base.tag or base.commit or base.name}")
    words += [*update.options.flags(), *["--resolutions FILE"] * bool(update.resolutions), *extra]
    lines = ["  freeze import"]
    for word in map(one_line, (*words, "--kernel .", "-o zstd.patch")):
        if len(lines[-1]) + len(word) + 3 > WIDTH:
            lines[-1:] = [f"{lines[-1]} \\", "     "]
        lines[-1] += f" {word}"
    return "\n".join(lines)


def _listed(changes: Sequence[LocalChange]) -> Iterator[str]:
    """One item for each file and reason. Upstream's own changes need no reason."""

    def why(change: LocalChange) -> str:
        return "" if change.status == Status.ALREADY_UPSTREAM else change.reason

    ordered = sorted(changes, key=lambda change: (change.path, why(change)))
    for (path, reason), group in groupby(ordered, lambda change: (change.path, why(change))):
        places = dict.fromkeys(
            "a comment" if change.comment_only else change.where or f"line {change.line}"
            for change in group
            if change.line
        )
        text = f"{path}: {', '.join(places)}" if places else path
        yield wrap(f"{text} ({reason})" if reason else text, "- ")


def _section(heading: str, items: Sequence[str]) -> list[str]:
    return ["\n".join([wrap(heading), *items])] if items else []


def import_body(update: Update, signature: Signature, extra_flags: Sequence[str] = ()) -> str:
    release, base = update.release, update.base
    origin = f"commit {release.commit}" if release.commit else "from a tarball or folder"
    was = f"from {base.snapshot.name} " if base else ""
    opening = f"Update zstd {was}to upstream {release.name}, {origin}."
    if update.is_reimport:
        opening = (
            f"The tree already has upstream {release.name}, {origin}. "
            "Bring its copy into the form that the import rules give."
        )
    paragraphs = [
        wrap(f"{opening} Tag signature: {signature.description}."),
        f"This patch is generated. To make it again:\n\n{_command(update, extra_flags)}",
    ]
    if base is None:
        commits = [wrap(line, "- ") for line in update.history]
        paragraphs += [wrap(NO_BASE), *_section("The tree's own commits to it:", commits)]
    elif base.doubtful:
        paragraphs.append(
            wrap(
                f"The tree's header says {base.tree_version}, not {base.snapshot.name}, so what "
                "looks like a kernel change below is possibly upstream's."
            )
        )
    for status, heading in _HEADINGS.items():
        items = list(_listed([change for change in update.local if change.status == status]))
        if status == Status.KEPT and update.wired.own_wrappers:
            names = ", ".join(update.wired.own_wrappers)
            items.append(wrap(f"the wrappers that upstream does not ship: {names}", "- "))
        paragraphs += _section(heading, items)
    by_path = groupby(
        sorted(update.adaptations, key=lambda note: note.path), lambda note: note.path
    )
    fitted = [wrap(f"{path}: {'; '.join(n.what for n in notes)}", "- ") for path, notes in by_path]
    return "\n\n".join([*paragraphs, *_section("Changes to the kernel's own files:", fitted)])
