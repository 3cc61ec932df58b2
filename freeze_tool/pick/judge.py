"""The checks that a pick shares with an import: the accounting, and the tree's own headers."""

from collections.abc import Iterable, Sequence

from freeze_tool.accounting.books import Books, Claim, Fate
from freeze_tool.accounting.run import account, of_the_merge
from freeze_tool.csource import lexer
from freeze_tool.headers.judge import Judgement, Library, judge
from freeze_tool.kbuild.build import is_whole
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.changes import Status, Why
from freeze_tool.passes.leftovers import leftovers
from freeze_tool.pick.commit import Change
from freeze_tool.pick.place import Part, Placed, applied
from freeze_tool.pipeline import accounts, inspection
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree, count
from freeze_tool.wiring.adapt import Existing, Wired
from freeze_tool.wiring.symbols import offered_names

_FATES = {
    Status.KEPT: Fate.KEPT,
    Status.ALREADY_UPSTREAM: Fate.UPSTREAM,
    Status.SUPERSEDED: Fate.GIVEN_UP,  # only a comment, and the patch says that it is left out
    "tree": Fate.GIVEN_UP,
    "commit": Fate.INSISTED,
    "other": Fate.REWRITTEN,
}


def _claim(part: Part, placed: Placed) -> Claim:
    fate = _FATES[placed.taken[part.conflict] if part.status == Status.RESOLVED else part.status]
    if part.why == Why.SAME_TEST:
        fate = Fate.REWORDED
    went_to = tuple((to.path, to.name) for to in part.went_to)
    place = part.path, part.line, part.where
    return Claim(*place, part.old, part.new, fate, went_to, base_line=part.base_line)


def confirm(change: Change, placed: Placed, copy: Tree, wired: Wired | None, result: Tree) -> None:
    """Stop unless the files bear out each verdict. The accounts are turned as the merge was."""
    merged = applied(copy, placed.files)
    whole = {part.path for part in placed.parts if not part.line}

    def edited(files: Tree) -> Tree:
        return {path: text for path, text in files.items() if path not in whole}

    claims = [_claim(part, placed) for part in placed.parts if part.line]
    old, new = edited(change.old), edited(change.new)
    findings = of_the_merge(Books(old, new, edited(copy), new, edited(merged), claims))
    if wired:
        allowed = accounts.allowed_by_path(wired.adaptations)
        findings += account(Books({}, {}, {}, merged, result, (), allowed))
    if findings:
        raise Refusal(
            f"the pick of {change.commit} does not match its report, in "
            f"{count(len(findings), 'place')}",
            findings,
            "Nothing was written. This is a bug in freeze: please report it, and backport this "
            'commit by hand. In these lines, "the kernel" is the commit and "upstream" the tree.',
        )


def _added(old: Iterable[Finding], new: Iterable[Finding]) -> list[Finding]:
    """What was wrong before the commit is no concern of a pick's."""
    known = {(finding.path, finding.message) for finding in old}
    return [finding for finding in new if (finding.path, finding.message) not in known]


def inspect(
    change: Change,
    trees: tuple[KernelTree, KernelTree],
    copies: tuple[Tree, Tree],
    wired: Wired,
    rules: Recipe,
    progress: Progress,
) -> tuple[Judgement, Sequence[Finding]]:
    """Each pair is before and after. Lines count in the files as the patch leaves them."""
    copy, result = copies
    existing = Existing(copy)
    owned = {rule.path: result[rule.path] for rule in rules.owned if rule.path in result}
    findings = _added(*(leftovers(side, owned, rules) for side in (change.before, change.after)))
    if is_whole(trees[1]):
        # Another architecture may lack a header that this compile finds.
        old, new = (inspection.upstreams_includes(trees[1], c, change.after, rules) for c in copies)
        findings += _added(old, new)
    findings += inspection.new_problems(wired.problems.certain, existing, rules)

    sources = [path for paths in wired.modules.values() for path in paths if path in result]
    library = Library(rules.lib.folder, rules.module, sources, result.keys())
    own_names = frozenset[str]().union(*map(lexer.names, change.new.values())) - offered_names()
    judgement, real = judge(*trees, library, own_names, progress)
    findings += real
    if not judgement.real_headers:
        findings += inspection.new_problems(wired.problems.by_standins, existing, rules)
    return judgement, list(dict.fromkeys(findings))
