"""Find the Linux commit that brought the change which a pick makes."""

from freeze_tool.patch.mail import InMainline
from freeze_tool.pick.place import place
from freeze_tool.pick.plan import Pick, Picker
from freeze_tool.support.text import Tree
from freeze_tool.update.mainline import Mainline, places_of, version_of
from freeze_tool.update.options import Options


def in_mainline(pick: Pick, picker: Picker, mainline: Mainline) -> InMainline | None:
    """Try the commit on mainline's copy, as it was at each point of its history."""
    recipe, source, commit = picker.recipe, picker.source, pick.commit
    picker.progress(f"looking for {commit} in mainline")

    def has(copy: Tree) -> bool:
        version = version_of(copy, recipe)
        if version is None:
            return False
        placed = place(pick.change, copy, Options())
        if placed.tree_has_it or not placed.conflicts:
            return placed.tree_has_it
        # Upstream may have reworked the lines since. A release that follows the commit has it.
        release = source.resolve(str(version))
        return release is not None and commit.hash in source.merge_bases(commit.hash, release[0])

    # Mainline may have had the code in other files than the commit and the tree have it.
    return mainline.find(str(commit), recipe, has, places_of(recipe))
