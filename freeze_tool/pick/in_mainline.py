"""Find the Linux commit that brought the change which a pick makes."""

from freeze_tool.merge.verdicts import Verdict
from freeze_tool.patch.mail import InMainline
from freeze_tool.pick.place import place
from freeze_tool.pick.plan import Pick, Picker
from freeze_tool.support.text import Tree
from freeze_tool.update.mainline import Mainline, is_from_after
from freeze_tool.update.options import Options


def in_mainline(pick: Pick, picker: Picker, mainline: Mainline) -> InMainline | None:
    """Try the commit on mainline's copy, as it was at each point of its history."""
    recipe, source, commit = picker.recipe, picker.source, pick.commit
    picker.progress(f"looking for {commit} in mainline")

    def has(copy: Tree) -> bool:
        placed = place(pick.change, copy, Options())
        if placed.tree_has_it:
            return True
        has_some = any(p.verdict == Verdict.SAME and not p.comment_only for p in placed.parts)
        # Upstream may have reworked the lines since. A state that follows the commit has it.
        is_reworked = has_some or bool(placed.conflicts)
        return is_reworked and is_from_after(copy, commit.hash, source, recipe)

    return mainline.find(str(commit), recipe, has)
