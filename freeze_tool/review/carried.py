"""Load the recipe that a patch cites in the tree, or carries with it.

Carried rules come from a stranger, so they are data and no more.

    What a rule could do            Why it cannot
    name a repository to clone      `url` is never opened: upstream is the reviewer's choice
    read or write outside           paths are checked as in any recipe, and edits stay in memory
    #include a private file         libclang sees only its scratch folder
    bring code to compile and run   only the kernel's own files' templates travel, as text

They can put any line into the patch and have it count as generated. So the review quotes the
whole difference, worked out afresh from the rules that it used.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.citation import Citation, enclosed
from freeze_tool.patch.diff import apply, parse
from freeze_tool.patch.provenance import read_provenance
from freeze_tool.pick.report import PickRecord
from freeze_tool.recipe import difference
from freeze_tool.recipe.load import load_recipe
from freeze_tool.recipe.schema import Recipe
from freeze_tool.review.model import Point
from freeze_tool.review.submission import Part, Submission
from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.update.citing import recipe_files


@dataclass(frozen=True)
class SaidOfRules:
    """What one patch says of a recipe that is not a shipped one."""

    digest: str
    tool: str
    cited: Citation | None
    diff: str
    """From the shipped rules to its own. It is empty if the patch does not carry them."""


def said_of_rules(submission: Submission, part: Part) -> SaidOfRules | None:
    try:
        imported = read_provenance(part.message)
        record = imported or PickRecord.read(part.message)
    except FreezeError:
        return None  # Making the patch again says what is wrong with it.
    diff = imported.rules_diff if imported else ""
    if record is None or not (diff or record.recipe):
        return None
    if record.recipe and submission.mails:
        diff += enclosed(submission.mails[submission.parts.index(part)].above_the_diff)
    return SaidOfRules(record.rules, record.tool, record.recipe, diff)


def _load(diff: str, scratch: Path) -> Recipe:
    changed = parse(diff)
    library = changed[0].path.partition("/")[0] if changed else ""
    if not re.fullmatch(r"\w[\w+-]*", library, re.ASCII):
        raise FreezeError("they name no library")
    form = difference.shipped_form(library)
    changes = apply(form.get, changed)
    form |= {path: text or "" for path, text in changes.items()}
    recipe = difference.load_written_out(form, library, scratch)
    if extra := changes.keys() - difference.written_out(recipe).keys():
        raise FreezeError(f"{min(extra)} is no template of a file that an import writes")
    return recipe


def _from_tree(tree: KernelTree, cited: Citation | None, scratch: Path) -> Recipe | None:
    """The tree may be a commit that is not checked out, so the files are copied first."""
    if not (cited and cited.path and (texts := recipe_files(tree, cited.path))):
        return None
    files.write_tree(scratch, texts)
    try:
        return load_recipe(scratch / cited.path, cited.library)
    except FreezeError as error:
        cause = error.message.replace(f"{scratch}/", "")
        problem = f"cannot use the tree's recipe, which the patch cites: {cause}"
        raise FreezeError(problem, "Correct it, or give --rules.") from error


def _from_patch(said: SaidOfRules, scratch: Path) -> Recipe:
    try:
        return _load(said.diff, scratch)
    except (FreezeError, OSError) as error:
        cause = error.message if isinstance(error, FreezeError) else error.strerror or ""
        raise FreezeError(
            f"cannot use the rules that the patch carries: {cause.replace(f'{scratch}/', '')}",
            f"They build on those of freeze {said.tool[:20]}. Use that version, or review with "
            "rules of your own choice by giving --rules.",
        ) from error


def carried_recipe(submission: Submission, scratch: Path) -> Recipe | None:
    """Load the recipe that the patch was made with, if that is not a shipped one."""
    said = next(filter(None, (said_of_rules(submission, part) for part in submission.parts)), None)
    if said is None:
        return None
    in_tree = _from_tree(submission.tree, said.cited, scratch / "tree.d")
    if in_tree and (in_tree.digest == said.digest or not said.diff):
        return in_tree
    if said.diff:
        return _from_patch(said, scratch)
    if said.cited and said.cited.path:
        problem = f"the patch was made with the recipe in {said.cited.path}, which the tree lacks"
        raise FreezeError(problem, "Give a tree that has it, or name a copy with --rules.")
    raise FreezeError(
        "the patch was made with a recipe that came below the --- of its mail, and is not here",
        "Review the mail itself with --patch, or name the recipe with --rules.",
    )


def changed_rules(said: SaidOfRules | None, used: Recipe) -> tuple[list[Point], bool]:
    """Name or quote the rules of a patch, and tell whether the review used those it carries."""
    if said is None:
        return [], False
    own = difference.difference(used)
    points = []
    if said.cited and not said.cited.in_mail and said.digest == used.digest:
        points.append(Point(f"Made with the tree's recipe in {said.cited.path}."))
    elif own:
        text = (
            "Made with rules that are not the shipped ones. Whatever they write counts as "
            "generated, so read them as you would code (- shipped, + used here):"
        )
        points.append(Point(text, lines=_shown(own)))
    if said.diff not in ("", own):
        text = "The patch carries this change to the rules, which is not what was used here:"
        points.append(Point(text, lines=_shown(said.diff)))
    return points, said.diff == own != ""


def _shown(diff: str) -> list[str]:
    lines = diff.rstrip("\n").split("\n")
    return [line if line[:1] in ("+", "-", " ") else f" {line}" for line in lines]
