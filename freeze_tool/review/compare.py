"""Find where the patch's result differs from the regenerated one, even by a single byte.

Every difference is a finding. They are only sorted, so that one wrong constant is not lost among
another tool's hundreds of harmless differences:

    regenerated    #define RATE 16        n = 1;
    the patch      #define RATE 17        n = 1; /* one */
                   code: shown first      the compiler sees no difference: listed after
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from freeze_tool.csource.align import align
from freeze_tool.csource.items import items
from freeze_tool.csource.statements import code_of, statements
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import run_passes
from freeze_tool.recipe.schema import Recipe
from freeze_tool.review.model import Point
from freeze_tool.review.submission import Submission
from freeze_tool.support import linediff
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import Changes, count, line_at, split_lines, tidy
from freeze_tool.update.result import Update

DifferingCode = Callable[[str, str, str], tuple[set[int], set[int]] | None]


@dataclass(frozen=True)
class Deviation:
    point: Point
    size: int
    code: bool
    """False if it is only in layout, comments, order or code that the rules strip."""
    lost: frozenset[int] = frozenset()
    """If it adds no code, the regenerated file's lines of code that it takes away."""


def normalised(path: str, text: str, update: Update, recipe: Recipe) -> Document:
    """One of the patch's files after the rules, which strip what another tool may have left in."""
    document = Document.of(path, text)
    try:
        done = run_passes({path: document}, recipe, update.transformed.inferred, infer=False)
    except SourceError:
        return document
    return done.documents[path]


def _code_lines(text: str) -> set[int]:
    found: set[int] = set()
    line = 1
    for statement in statements(text):
        if statement.kind != "comment":
            found.update(range(line, line + statement.text.rstrip().count("\n") + 1))
        line += statement.text.count("\n")
    return found


def _own_items(text: str, other: str) -> set[int]:
    """The lines of the items of `text` that `other` has nowhere."""
    spare = Counter(item.code for item in items(other))
    lines: set[int] = set()
    for item in items(text):
        spare[item.code] -= 1
        if spare[item.code] < 0:
            last = len(text[: item.end].rstrip())
            lines.update(range(line_at(text, item.code_start), line_at(text, last) + 1))
    return lines


def _code(text: str) -> list[str]:
    return [code_of(statement) for statement in statements(text) if statement.kind != "comment"]


def _make_words(text: str) -> list[list[str]]:
    """The words on each line of a Makefile, without comments and blank lines."""
    lines = (line.partition("#")[0].split() for line in text.split("\n"))
    return [words for words in lines if words]


def _differing_code(
    path: str, wanted: str, got: str, update: Update, recipe: Recipe
) -> tuple[set[int], set[int]] | None:
    """The lines of each side that the compiler would see differently. None if not known."""
    if not path.endswith((".c", ".h")):
        same = path.endswith("/Makefile") and _make_words(wanted) == _make_words(got)
        return (set(), set()) if same else None
    if any(rule.path == path for rule in recipe.owned):
        # Each tool orders the wrappers in its own way.
        same = Counter(_code(wanted)) == Counter(_code(got))
        lost, gained = _own_items(wanted, got), _own_items(got, wanted)
        return (lost, gained) if lost or gained or same else None
    if path not in update.transformed.documents:
        return None
    document = normalised(path, got, update, recipe)
    lost = set(align(document.text, wanted).changed) & _code_lines(wanted)
    gained = set(align(wanted, document.text).changed) & _code_lines(document.text)
    known = lost or gained or _code(wanted) == _code(document.text)
    return (lost, {document.source_line(line) for line in gained}) if known else None


def _whole_file(path: str, before: str | None, wanted: str | None, got: str | None) -> Deviation:
    if got is None:
        text = "the file is missing" if before is None else "the patch removes this file"
    else:
        text = "the patch adds this file" if before is None else "the file should be removed"
    lines = [
        ("-" if got is None else "+") + line.removesuffix("\n")
        for line in split_lines(got or wanted or "")
    ]
    point = Point(f"{text} ({count(len(lines), 'line')})", path, int(got is not None), lines)
    return Deviation(point, max(1, len(lines)), code=True)


def _signed(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield " [no newline at the end]"


def _file(
    path: str, wanted: str, got: str, submission: Submission, differing_code: DifferingCode | None
) -> Iterator[Deviation]:
    old, new = split_lines(wanted), split_lines(got)
    code = differing_code(path, tidy(wanted), tidy(got)) if differing_code else None
    untouched = linediff.matches(split_lines(submission.tree.read(path) or ""), new)
    for hunk in linediff.hunks(old, new):
        minus = list(_signed("-", old[hunk.start : hunk.end]))
        plus = list(_signed("+", new[hunk.new_start : hunk.new_end]))
        line = min(hunk.new_start + 1, len(new))
        written = [at for at in range(hunk.new_start, hunk.new_end) if at not in untouched]
        sought = f"+{new[written[0]]}".removesuffix("\n") if written else "".join(minus[:1])
        if place := submission.locate(path, line, sought):
            text = f"at {place}"
        else:
            text = "" if written else "the patch leaves out a change"
        lost = frozenset(range(hunk.start + 1, hunk.end + 1))
        gained = frozenset(range(hunk.new_start + 1, hunk.new_end + 1))
        size = len(lost) + len(gained)
        if code:
            lost, gained = lost & code[0], gained & code[1]
        point = Point(text, path, line, [*minus, *plus])
        yield Deviation(point, size, bool(lost or gained), frozenset() if gained else lost)


def against(
    submission: Submission, regenerated: Changes, differing_code: DifferingCode | None = None
) -> list[Deviation]:
    """Without `differing_code`, each difference counts as one in code."""
    tree, changes = submission.tree, submission.changes
    expected, actual = tree.overlaid(regenerated), tree.overlaid(changes)
    found: list[Deviation] = []
    for path in sorted(changes.keys() | regenerated.keys()):
        wanted, got = expected.read(path), actual.read(path)
        if wanted == got:
            continue
        if wanted is None or got is None:
            found.append(_whole_file(path, tree.read(path), wanted, got))
        else:
            found += _file(path, wanted, got, submission, differing_code)
    return found


def deviations(submission: Submission, update: Update, recipe: Recipe) -> list[Deviation]:
    return against(
        submission, update.changes, partial(_differing_code, update=update, recipe=recipe)
    )


def detours(submission: Submission, update: Update) -> Iterator[Point]:
    """What one patch of a series does and a later one undoes. It would still be in the history."""
    stages = [
        *(step.changes for step in update.preparation),
        update.library,
        update.cleanup.changes,
    ]
    tree = submission.tree
    final = tree.overlaid(submission.changes)
    for number, part in enumerate(submission.parts[:-1], 1):
        for path, text in sorted(part.changes.items()):
            known = [tree.read(path), final.read(path), *(s[path] for s in stages if path in s)]
            if text not in known:
                seen = {line for each in known for line in split_lines(each or "")}
                lines = [line for line in split_lines(text or "") if line not in seen]
                problem = (
                    f'patch {number}, "{part.subject}", leaves this file as no step of the '
                    "import does, and a later patch changes it again"
                )
                yield Point(problem, path, 0, list(_signed("+", lines)))
