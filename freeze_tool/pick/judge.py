"""The checks that a pick shares with an import: the accounting, and the tree's own headers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from freeze_tool.accounting.claims import Claim, Fate, Inputs, Names
from freeze_tool.accounting.run import account, of_the_merge
from freeze_tool.judge.judge import Judgement, judge
from freeze_tool.judge.macros import own_names
from freeze_tool.judge.patched import Patched
from freeze_tool.kbuild.build import is_whole
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.verdicts import Took, Verdict, Why
from freeze_tool.passes.leftovers import leftovers
from freeze_tool.pick.commit import Change
from freeze_tool.pick.place import Part, Placed, applied
from freeze_tool.pipeline import accounts, inspection
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree, count
from freeze_tool.wiring.adapt import Existing, Wired
from freeze_tool.wiring.symbols import libc_names

_FATES = {
    Verdict.MERGES: Fate.KEPT,
    Verdict.SAME: Fate.UPSTREAM,
    Verdict.NO_PLACE: Fate.CHOSE_UPSTREAM,  # only a comment, and the patch says that it is left out
    Took.RIGHT: Fate.CHOSE_UPSTREAM,
    Took.LEFT: Fate.CHOSE_KERNEL,
    Took.OTHER: Fate.REWRITTEN,
}


def _claim(part: Part) -> Claim:
    fate = _FATES[part.took if part.took and part.verdict == Verdict.RESOLVED else part.verdict]
    if part.why == Why.SAME_TEST:
        fate = Fate.REWORDED
    went_to = tuple((to.path, to.name) for to in part.went_to)
    place = part.path, part.line, part.where
    return Claim(*place, part.old, part.new, fate, went_to, base_line=part.base_line)


def confirm(change: Change, placed: Placed, copy: Tree, wired: Wired | None, result: Tree) -> None:
    """Stop unless the files bear out each verdict."""
    merged = applied(copy, placed.files)
    whole = {part.path for part in placed.parts if not part.line}

    def edited(files: Tree) -> Tree:
        return {path: text for path, text in change.counterpart(files).items() if path not in whole}

    claims = [_claim(part) for part in placed.parts if part.line]
    old, new = edited(change.old), edited(change.new)
    names = Names(author="the commit", target="the tree")
    findings = of_the_merge(
        Inputs(old, new, edited(copy), new, edited(merged), claims, names=names)
    )
    if wired:
        allowed = accounts.allowed_by_path(wired.adaptations)
        findings += account(Inputs({}, {}, {}, merged, result, (), allowed))
    if findings:
        raise Refusal(
            f"the pick of {change.commit} does not match its report, in "
            f"{count(len(findings), 'place')}",
            findings,
            "Nothing was written. This is a bug in freeze: please report it, and backport this "
            "commit by hand.",
        )


def _added(old: Iterable[Finding], new: Iterable[Finding]) -> list[Finding]:
    """What was wrong before the commit is no concern of a pick's."""
    known = {(finding.path, finding.message) for finding in old}
    return [finding for finding in new if (finding.path, finding.message) not in known]


@dataclass(frozen=True)
class Result:
    """A tree with a pick, for `inspection.inspect`. Lines count as the patch leaves them."""

    change: Change
    before: KernelTree
    after: KernelTree
    copy: Tree
    files: Tree
    """The library before the pick, and after it."""
    wired: Wired
    rules: Recipe
    generated: Tree

    def read(self) -> list[Finding]:
        change, files, rules = self.change, self.files, self.rules
        existing = Existing(self.copy)
        owned = {rule.path: files[rule.path] for rule in rules.owned if rule.path in files}
        findings = _added(
            *(leftovers(each, owned, rules) for each in (change.before, change.after))
        )
        findings += inspection.broken_includes(
            self.before, existing, files, {}, rules.kernel_headers
        )
        if is_whole(self.after):
            # Another architecture may lack a header that the compile finds.
            against = partial(
                inspection.upstreams_includes,
                target=change.after,
                kernel_headers=rules.kernel_headers,
            )
            findings += _added(against(self.before, self.copy), against(self.after, files))
        return findings + inspection.new_problems(self.wired.problems.certain, existing, rules)

    def compile(self, progress: Progress) -> tuple[Judgement, list[Finding]]:
        sources = [path for paths in self.wired.modules.values() for path in paths]
        sources = [path for path in sources if path in self.files]
        originals = {path: each.original for path, each in self.change.after.documents.items()}
        upstreams = partial(own_names, originals, libc_names())
        patched = Patched(
            self.before, self.after, self.rules, self.files, sources, self.generated, upstreams
        )
        judgement, real = judge(patched, progress)
        doubts = [] if judgement.real_headers else self.wired.problems.by_standins
        return judgement, real + inspection.new_problems(doubts, Existing(self.copy), self.rules)
