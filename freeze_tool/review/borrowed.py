"""Show the changes that a patch takes from another kernel.

Its trailers carry them, so regeneration agrees with whatever they say. They are therefore quoted
for a person to read, and checked against that kernel if the reviewer has it.
"""

from collections.abc import Iterator

from freeze_tool.audit.excerpt import excerpt
from freeze_tool.from_kernel.read import read_other
from freeze_tool.from_kernel.report import Borrowed, BorrowedAs
from freeze_tool.glue.editing import Adaptation
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.origins import Origin
from freeze_tool.review.model import Point
from freeze_tool.update.result import Update


def behind(origin: Origin, update: Update) -> Borrowed | None:
    """The other kernel's change that wrote a line of this origin."""
    rules = [origin.cause.rule] if isinstance(origin.cause, Adaptation) else origin.rules
    found = map(update.borrowing.tagged, rules) if update.borrowing else ()
    return next(filter(None, found), None)


def _place(change: Borrowed, update: Update) -> tuple[str, int]:
    """In the result. It may have followed its code to another file."""
    documents = update.transformed.documents
    edited = (path for path in documents if documents[path].text != update.tree.read(path))
    for path in (change.path, *edited):
        for line, origin in enumerate(update.origins.after(path), 1):
            if behind(origin, update) is change:
                return path, line
        if not change.new:
            break
    return change.path if change.path in update.formatted else "", 0


def quoted(update: Update) -> Iterator[Point]:
    """Each that could have put code into the patch. One in both is the tree's own code already."""
    if update.borrowing is None:
        return
    for change in update.borrowing.having(BorrowedAs.TAKEN, BorrowedAs.RESOLVED, BorrowedAs.LEFT):
        text = f"{change.status} from {update.borrowing.record.name}, {change.place}"
        text += f": {change.note}" if change.note else ""
        yield Point(text, *_place(change, update), excerpt(change.old, change.new))


def confirmed(update: Update, other: KernelTree | None) -> tuple[list[Point], list[Point]]:
    """What is untrue, and what is only to be shown."""
    if update.borrowing is None:
        text = "It takes nothing from another kernel, so --from-kernel confirms nothing."
        return [], [Point(text)] if other else []
    record = update.borrowing.record
    if other is None:
        text = (
            f"Only the patch says that {record.name} has the changes quoted below. Read them as "
            "the author's own code, or give --from-kernel that tree."
        )
        return [], [Point(text)]
    here, _ = read_other(other, update.vendored, update.release)
    if here.code == record.code:
        return [], [Point(f"The changes that it records are just those of {other.root}.")]
    return [
        Point(f"The changes that it records of {record.name} are not those of {other.root}.")
    ], []
