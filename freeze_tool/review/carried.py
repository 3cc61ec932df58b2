"""Load the rules that a patch carries. They come from a stranger, so they are data and no more.

    What a rule could do            Why it cannot
    name a repository to clone      `url` is never opened: upstream is the reviewer's choice
    read or write outside           paths are checked as in any recipe, and edits stay in memory
    #include a private file         libclang sees only its scratch folder
    bring code to compile and run   only the kernel's own files' templates travel, as text

They can put any line into the patch and have it count as generated. So the review quotes the
whole difference, worked out afresh from the rules that it used.
"""

from pathlib import Path

from freeze_tool.patch.diff import apply, parse
from freeze_tool.patch.provenance import MARK, Provenance, read_provenance
from freeze_tool.recipe import difference
from freeze_tool.recipe.schema import Recipe
from freeze_tool.review.model import Point
from freeze_tool.review.submission import Submission
from freeze_tool.support.errors import FreezeError


def _load(diff: str, scratch: Path) -> Recipe:
    changed = parse(diff)
    library = changed[0].path.partition("/")[0] if changed else ""
    if not (library.isidentifier() and library.isascii()):
        raise FreezeError("they name no library")
    form = difference.shipped_form(library)
    changes = apply(form.get, changed)
    form |= {path: text or "" for path, text in changes.items()}
    recipe = difference.load_written_out(form, library, scratch)
    if extra := changes.keys() - difference.written_out(recipe).keys():
        raise FreezeError(f"{min(extra)} is no template of a file that an import writes")
    return recipe


def carried_recipe(submission: Submission, scratch: Path) -> Recipe | None:
    """Load the recipe that the patch was made with, if that is not a shipped one."""
    text = next((part.message for part in submission.parts if MARK in part.message), "")
    try:
        record = read_provenance(text)
    except FreezeError:
        return None  # Regeneration says what is wrong with it.
    if record is None or not record.rules_diff:
        return None
    try:
        return _load(record.rules_diff, scratch)
    except (FreezeError, OSError) as error:
        cause = error.message if isinstance(error, FreezeError) else error.strerror or ""
        raise FreezeError(
            f"cannot use the rules that the patch carries: {cause.replace(f'{scratch}/', '')}",
            f"They build on those of freeze {record.tool[:20]}. Use that version, or review with "
            "rules of your own choice by giving --rules.",
        ) from error


def changed_rules(record: Provenance, used: Recipe) -> tuple[list[Point], bool]:
    """Quote the rules that a patch carries, and tell whether the review used those."""
    if not record.rules_diff:
        return [], False
    own = difference.difference(used)
    points = []
    if own:
        text = (
            "Made with rules that are not the shipped ones. Whatever they write counts as "
            "generated, so read them as you would code (- shipped, + used here):"
        )
        points.append(Point(text, lines=_shown(own)))
    if own != record.rules_diff:
        text = "The patch carries this change to the rules, which is not what was used here:"
        points.append(Point(text, lines=_shown(record.rules_diff)))
    return points, own == record.rules_diff


def _shown(diff: str) -> list[str]:
    lines = diff.rstrip("\n").split("\n")
    return [line if line[:1] in ("+", "-", " ") else f" {line}" for line in lines]
