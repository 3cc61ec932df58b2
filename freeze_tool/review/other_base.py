"""What rests on a base that the author chose, where the tree points to another.

The base decides which lines are the kernel's own, so a chosen one can lose a fix:

    the release that the tree came from    #if __GNUC__ >= 5
    the tree, and the chosen base          #if __GNUC__ >= 11
    the target                             #if __GNUC__ >= 5

On the chosen base the kernel changed nothing, and upstream undid the line. Regeneration would
agree with that patch, so the import is made on both bases, and each difference is quoted.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from freeze_tool.audit.excerpt import excerpts
from freeze_tool.kernel.probe import probe
from freeze_tool.merge.base import find_base
from freeze_tool.merge.normalise import read_copy
from freeze_tool.pipeline.options import Options
from freeze_tool.pipeline.update import Update
from freeze_tool.review.model import Point
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.snapshot import Source


def resting_on_the_base(
    update: Update, sources: Sequence[Source], plan: Callable[[Options], Update]
) -> list[Point]:
    """`plan` makes the same import with other options."""
    assert update.base
    tree, rules, chosen = update.tree, update.rules, update.base.snapshot
    try:
        tailored = probe(tree, rules).tailor(rules)
        detected = find_base(tree, read_copy(tree, rules), sources, tailored).snapshot
        if detected.digest(rules) == chosen.digest(rules):
            return []
        prefer = update.options.prefer or "kernel"
        other = plan(replace(update.options, base=None, prefer=prefer, cleanups=False))
    except FreezeError as error:
        return [Point(f"The base, {chosen.name}, cannot be confirmed: {error.message}.")]
    legend = f"- is on the base {detected.name}, + on {chosen.name}"
    points = []
    for path in sorted(other.library.keys() | update.library.keys()):
        old, new = (tree.overlaid(each.library).read(path) or "" for each in (other, update))
        points += [Point(legend, path, line, lines) for line, lines in excerpts(old, new)]
    effect = "These lines rest on that:" if points else "Both give the same code."
    heading = f"The base is {chosen.name}, but the tree points to {detected.name}. {effect}"
    return [Point(heading), *points]
