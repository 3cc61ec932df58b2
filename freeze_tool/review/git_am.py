"""git as a second reader of the mail. What counts is what `git am` would do with it."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch import unified
from freeze_tool.patch.reader import Patch
from freeze_tool.review.model import Point
from freeze_tool.support import files, gitenv, limits
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Changes, encode


def _hunks(patches: Iterable[unified.FilePatch]) -> Counter[tuple[str, ...]]:
    """Line ends aside: whether git keeps a CR is up to whoever runs it."""
    return Counter(
        (
            file.path,
            f"{file.old_path} {file.new_path} {file.new_mode}",
            *(f"{h.old_start} {''.join(h.lines)}".replace("\r", "") for h in file.hunks),
        )
        for file in patches
    )


def _as_git_decodes(name: Path) -> Iterator[unified.FilePatch]:
    text = files.read_text(name, limits.PATCH_BYTES).removeprefix("\ufeff")
    with files.scratch() as folder:
        (folder / "mails").mkdir()
        gitenv.pristine(folder, "mailsplit", "-b", "-omails", stdin=encode(text))
        for mail in sorted((folder / "mails").iterdir()):
            (folder / "diff").write_bytes(b"")
            decode = ("mailinfo", "-n", "--no-scissors", "message", "diff")
            done = gitenv.pristine(folder, *decode, stdin=mail.read_bytes(), check=False)
            if done.status:
                raise SourceError(f"it fails: {gitenv.reason(done.err)}", 0)
            diff = files.read_text(folder / "diff", limits.PATCH_BYTES)
            yield from unified.parse(diff.replace("\r\n", "\n").rstrip("\n") + "\n" * 4)


def decoded_differently(path: Path, patches: Sequence[Patch]) -> list[Point]:
    """The files whose diff git gets out of the mail differently."""
    names = sorted(path.glob("*.patch")) if path.is_dir() else [path]
    try:
        theirs = _hunks(file for name in names for file in _as_git_decodes(name))
    except SourceError as error:
        return [Point(f"as git decodes the mail, {error.problem}")]
    ours = _hunks(file for patch in patches for file in patch.files)
    paths = sorted({path for path, *_ in (ours - theirs) + (theirs - ours)})
    return [Point("git decodes another diff for this file from the mail", path) for path in paths]


def applied_differently(
    tree: KernelTree, patches: Sequence[Patch], changes: Changes
) -> list[Point]:
    """The files that `git apply` leaves other than as `changes` says."""
    named = {p for patch in patches for f in patch.files for p in (f.old_path, f.new_path) if p}
    with files.scratch() as folder:
        files.write_tree(folder, {p: text for p in named if (text := tree.read(p)) is not None})
        for patch in patches:
            body = encode(patch.body if patch.body.endswith("\n") else patch.body + "\n")
            done = gitenv.pristine(folder, "apply", "--whitespace=nowarn", stdin=body, check=False)
            if done.status:
                return [Point(f"git cannot apply the patch: {done.err.strip()[:300]}")]
        made = {str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir()}
        after = tree.overlaid(changes)
        return [
            Point("git makes something else of this file than its diff seems to say", path)
            for path in sorted(made | named)
            if (folder / path).is_symlink()
            or os.access(folder / path, os.X_OK)
            or (files.read_text(folder / path) if path in made else None) != after.read(path)
        ]
