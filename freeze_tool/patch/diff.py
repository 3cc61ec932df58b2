"""Make diffs with real git, with every setting that could vary fixed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from freeze_tool.git import command
from freeze_tool.support import files, limits
from freeze_tool.support.errors import FreezeError, SourceError
from freeze_tool.support.text import Changes, decode, encode, is_script, split_lines

Reader = Callable[[str], str | None]


@dataclass(frozen=True)
class Diff:
    text: str
    stat: str

    @property
    def totals(self) -> str:
        """Give the diffstat's summary, such as "2 files changed, 1 insertion(+)"."""
        return "".join(re.findall(r"(?m)^ (\d+ files? changed.*)", self.stat)[-1:])


def effective(read: Reader, changes: Changes) -> dict[str, str | None]:
    """Leave out the changes that would change nothing."""
    return {path: changes[path] for path in sorted(changes) if changes[path] != read(path)}


def make_diff(read: Reader, changes: Changes) -> Diff:
    """Make the diff that applies `changes` to the files that `read` gives."""
    changes = effective(read, changes)
    if not changes:
        return Diff("", "")
    stream = []
    for name, content in (("old", read), ("new", changes.__getitem__)):
        stream.append(f"commit refs/heads/{name}\ncommitter - <-> 0 +0000\ndata 0\n".encode())
        for path in changes:
            if "\n" in path or path.startswith('"'):
                raise FreezeError(f"cannot put the file name {path!r} into a patch", "Rename it.")
            if (text := content(path)) is not None:
                data = encode(text)
                # Both sides have one mode, so the patch never changes that of a file in the tree.
                mode = b"100755" if is_script(read(path) or changes[path]) else b"100644"
                stream += [b"M %s inline %s\ndata %d\n" % (mode, encode(path), len(data)), data]
    with files.scratch() as folder:
        # Git 3 defaults to SHA-256, which would change the `index` lines, and it does not look
        # for a bare repository.
        command.pristine(folder, "init", "-q", "--template=", "--object-format=sha1")
        load = ("-c", "core.compression=0", "-c", "fastimport.unpackLimit=0", "fast-import")
        command.pristine(folder, *load, "--quiet", "--depth=0", stdin=b"".join(stream))
        output = command.pristine(
            folder,
            *("diff-tree", "-r", "-p", "--text", "--no-renames", "--abbrev=12", "--stat=72"),
            *("--summary", "--diff-algorithm=myers", "--indent-heuristic", "old", "new"),
        ).out
    stat, _, text = output.partition("\n\n")
    return Diff(text, stat + "\n")


# Parse a unified diff, and apply it in memory. The diff is untrusted.


_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@", re.ASCII)
_EXTENDED = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|rename from|rename to|rename old"
    r"|rename new|copy from|copy to|similarity index|dissimilarity index|index) (.*)"
)
_OLD_SPELLINGS = {"rename old": "rename from", "rename new": "rename to"}
_QUOTED = r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*"'
_DAMAGED = "The patch is damaged; get it again, without an editor or mailer in between."


class DoesNotApply(FreezeError):
    def __init__(self, path: str, line: int, reason: str) -> None:
        super().__init__(
            f"the patch does not apply to {path}{f':{line}' if line else ''}: {reason}",
            "Give the tree that the patch was made for, as it was before the patch.",
        )
        self.path = path
        self.line = line


@dataclass(frozen=True)
class PatchHunk:
    old_start: int
    new_start: int
    lines: tuple[str, ...]
    """Each with its leading space, minus or plus."""
    line: int
    """Where the `@@` stands in the text that was parsed."""

    def side(self, sign: str) -> list[str]:
        return [line[1:] for line in self.lines if line[0] in (" ", sign)]


@dataclass(frozen=True)
class FilePatch:
    old_path: str | None
    new_path: str | None
    hunks: tuple[PatchHunk, ...]
    line: int
    new_mode: str = ""
    """Set only if the patch gives the file a mode."""
    is_copy: bool = False
    old_blob: str = ""
    """The start of the hash of the file that the diff was made from, if it says."""

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""


def _path(word: str, line: int, *, prefixed: bool = True) -> str | None:
    if quoted := re.match(_QUOTED, word):
        # git quotes an unusual name as C does, with each byte in octal.
        word = decode(encode(quoted[0][1:-1]).decode("unicode_escape").encode("latin-1"))
    else:
        word = word.rstrip("\r\n").split("\t")[0]
    if word == "/dev/null":
        return None
    path = word.partition("/")[2] if prefixed else word
    if not limits.is_safe_path(path):
        raise SourceError(
            f"the patch names {word!r}, which is not a file inside the tree",
            line,
            hint="Paths must be relative, with one leading folder such as a/ or b/.",
        )
    return path


def _read_hunk(lines: Sequence[str], at: int) -> tuple[PatchHunk, int]:
    header = _HUNK.match(lines[at])
    if not header:
        raise SourceError("cannot read this hunk header", at + 1, hint=_DAMAGED)
    old, new = int(header[2] or 1), int(header[4] or 1)
    body: list[str] = []
    end = at + 1
    while old or new or (body and end < len(lines) and lines[end].startswith("\\ ")):
        line = lines[end] if end < len(lines) else ""
        # Mailers strip the space from a blank context line.
        if line == "\n":
            line = " \n"
        # "\ No newline at end of file" speaks of the line above it.
        if line.startswith("\\ ") and body:
            body[-1] = body[-1][0] + body[-1][1:].removesuffix("\n")
        else:
            sign = line[:1]
            if sign in (" ", "-"):
                old -= 1
            if sign in (" ", "+"):
                new -= 1
            if sign not in (" ", "-", "+") or old < 0 or new < 0:
                raise SourceError("the hunk does not match its header", end + 1, hint=_DAMAGED)
            body.append(line)
        end += 1
    return PatchHunk(int(header[1]), int(header[3]), tuple(body), at + 1), end


def _read_file(lines: Sequence[str], at: int) -> tuple[FilePatch, int]:
    first = at + 1
    old = new = None
    extended: dict[str, str] = {}
    if lines[at].startswith("diff --git "):
        names = lines[at][11:].rstrip("\r\n")
        at += 1
        while at < len(lines) and (match := _EXTENDED.match(lines[at])):
            extended[_OLD_SPELLINGS.get(match[1], match[1])] = match[2]
            at += 1
        if verb := next((v for v in ("rename", "copy") if f"{v} from" in extended), None):
            old = _path(extended[f"{verb} from"], first, prefixed=False)
            new = _path(extended.get(f"{verb} to", ""), first, prefixed=False)
        else:
            # `a/x y b/x y`: a name may hold spaces, but here both halves are the same.
            name = _path(names[len(names) // 2 + 1 :], first)
            old = None if "new file mode" in extended else name
            new = None if "deleted file mode" in extended else name
    if at < len(lines) and lines[at].startswith(("GIT binary patch", "Binary files ")):
        raise SourceError(f"the patch changes {new or old} as a binary file", at + 1)
    if _starts_plain(lines, at):
        old, new = _path(lines[at][4:], at + 1), _path(lines[at + 1][4:], at + 2)
        # With no git header, `--- a/x.orig` and `+++ b/x` change x. They rename nothing.
        if old and new and at + 1 == first:
            old = new
        at += 2
    if not (old or new):
        raise SourceError("the patch names no file here", first, hint=_DAMAGED)
    hunks = []
    while at < len(lines) and lines[at].startswith("@@ "):
        hunk, at = _read_hunk(lines, at)
        hunks.append(hunk)
    mode = extended.get("new mode") or extended.get("new file mode", "")
    is_copy, old_blob = "copy from" in extended, extended.get("index", "").partition("..")[0]
    return FilePatch(old, new, tuple(hunks), first, mode.strip(), is_copy, old_blob), at


def _starts_plain(lines: Sequence[str], at: int) -> bool:
    return [line[:4] for line in lines[at : at + 3]] == ["--- ", "+++ ", "@@ -"]


def parse(text: str) -> list[FilePatch]:
    """Read every file's changes. Like git, this reads on past text that is no part of a diff."""
    lines = split_lines(text)
    found = []
    at = 0
    while at < len(lines):
        if lines[at].startswith("diff --git ") or _starts_plain(lines, at):
            patch, at = _read_file(lines, at)
            found.append(patch)
        elif _HUNK.match(lines[at]):
            raise SourceError("this hunk belongs to no file", at + 1, hint=_DAMAGED)
        else:
            at += 1
    return found


def _patched(path: str, text: str, hunks: Sequence[PatchHunk]) -> str:
    lines = split_lines(text)
    result: list[str] = []
    done = 0
    for hunk in hunks:
        old = hunk.side("-")
        # A hunk with no old lines gives the line after which it inserts.
        expected = hunk.old_start - 1 if old else hunk.old_start
        places = range(done, len(lines) - len(old) + 1)
        if expected not in places or lines[expected : expected + len(old)] != old:
            moved = [at for at in places if old and lines[at : at + len(old)] == old]
            if not moved:
                raise DoesNotApply(path, hunk.old_start, "the lines there differ")
            # The nearest place where it fits.
            expected = min((abs(at - expected), at) for at in moved)[1]
        result += lines[done:expected] + hunk.side("+")
        done = expected + len(old)
    return "".join(result + lines[done:])


def apply(read: Reader, patches: Sequence[FilePatch]) -> dict[str, str | None]:
    """Give the changes that the patches make. A hunk may have moved, but must match exactly."""
    changes: dict[str, str | None] = {}

    def current(path: str) -> str | None:
        return changes[path] if path in changes else read(path)

    for patch in patches:
        if patch.new_mode not in ("", "100644", "100755"):
            raise FreezeError(f"the patch makes {patch.path} a link, which freeze does not follow")
        before = current(patch.old_path) if patch.old_path else ""
        if before is None:
            raise DoesNotApply(patch.old_path or "", 0, "there is no such file")
        if patch.new_path not in (None, patch.old_path) and current(patch.path) is not None:
            raise DoesNotApply(patch.path, 0, "the file exists already")
        after = _patched(patch.path, before, patch.hunks)
        if patch.new_path is None and after:
            raise DoesNotApply(patch.path, 0, "the file to delete has other content")
        if patch.old_path and not patch.is_copy:
            changes[patch.old_path] = None
        if patch.new_path:
            changes[patch.new_path] = after
    return changes
