"""The last look at a merged library, before it may become a patch."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.judge import includes as kernel_includes
from freeze_tool.judge.judge import Judgement, judge
from freeze_tool.judge.macros import own_names
from freeze_tool.judge.patched import Patched
from freeze_tool.kbuild.build import is_whole
from freeze_tool.kernel.probe import has_header
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.library import Merged
from freeze_tool.merge.verdicts import Change, Verdict
from freeze_tool.origins import to_upstream
from freeze_tool.passes.leftovers import leftovers, stale_rules
from freeze_tool.passes.run import Transformed
from freeze_tool.pipeline import standins
from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support.errors import Finding, SourceError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Tree
from freeze_tool.wiring import objects
from freeze_tool.wiring.adapt import Existing, Wired, check, templates
from freeze_tool.wiring.symbols import libc_names, line_of_use


def _traced(finding: Finding, merged: Merged) -> Finding:
    """Name upstream's line where the line is upstream's, and else say whose it is."""
    if finding.kind in ("not-compiled", "caller", "make"):
        return finding
    if traced := to_upstream(finding, merged.origins(finding.path)):
        return traced
    hint = "This line is the kernel's own and does not fit the new sources. Change it in the tree."
    return finding if finding.kind in ("division", "link") else replace(finding, hint=hint)


def new_problems(found: Sequence[Finding], existing: Existing, rules: Recipe) -> list[Finding]:
    """The tree's own code may use any of the kernel, which the stand-in headers cannot know."""
    if not found or not existing.files:
        return list(found)

    def identity(finding: Finding) -> tuple[str, str]:
        # A name that the tree uses exists there, whichever file its code has moved to.
        is_name = finding.kind in ("undefined-name", "unchecked-name")
        return ("", finding.message.split()[0]) if is_name else (finding.path, finding.message)

    own = {rule.path for rule in rules.owned} | existing.extra.keys()
    modules = objects.module_sources(existing.files, existing.files.keys() - own, rules)
    problems = check(existing.files, modules, rules)[1]
    before = set(map(identity, (*problems.certain, *problems.by_standins)))
    return [finding for finding in found if identity(finding) not in before]


def broken_includes(
    tree: KernelTree, existing: Existing, files: Tree, target: Tree, known: Collection[str]
) -> Iterator[Finding]:
    """Includes, outside upstream's own lines, of a header that is removed or never was there."""
    for path, text in files.items():
        theirs = {directive.argument for directive in includes.directives(target.get(path, ""))}
        ours = {
            directive.argument for directive in includes.directives(existing.files.get(path, ""))
        }
        for directive in includes.directives(text):
            header, name = directive.argument, includes.target(path, directive.argument)
            if name in files or header in theirs:
                continue
            offered = header[1:-1] in known or (header[0] == "<" and has_header(tree, header[1:-1]))
            if name in existing.files or not (offered or header in ours):
                message = f"#include {header} names a file that the tree will not have"
                yield Finding(
                    "foreign-include", message, path, directive.line, "Change it in the tree."
                )


def stranded_callers(
    tree: KernelTree, callers: Sequence[str], old: Tree, new: Tree, rules: Recipe
) -> Iterator[Finding]:
    """Callers that name something which the public headers no longer have."""
    before, after = (
        {n for path, text in side.items() if path.startswith("include/") for n in lexer.names(text)}
        for side in (old, new)
    )
    gone = {name for name in before - after if matches(name.upper(), rules.lib.own_macros)}
    for path in callers if gone else ():
        text = tree.read(path) or ""
        for name in sorted(gone & lexer.names(text)):
            message = f"{name} is no longer in {rules.name}'s headers"
            hint = f"If this is {rules.name}'s, change the caller in a commit before the import."
            yield Finding("caller", message, path, line_of_use(text, name, 1), hint, "warning")


def after_resolutions(findings: Sequence[Finding], changes: Sequence[Change]) -> list[Finding]:
    """Taking one side of a conflict drops all of the other, which is the likelier cause."""
    settled = [change.place for change in changes if change.verdict == Verdict.RESOLVED]
    if not settled:
        return list(findings)
    hint = (
        f"A conflict's resolution may have removed or broken this. Check {', '.join(settled[:5])}."
    )
    broken = ("compile", "undefined-name")
    return [replace(f, hint=hint) if f.kind in broken else f for f in findings]


def unbalanced(files: Tree) -> Iterator[Finding]:
    for path, text in files.items():
        try:
            groups.parse(text)
        except SourceError as error:
            hint = "Check the resolutions for this file, or do without --prefer."
            yield Finding("merge", f"after the merge, {error.problem}", path, error.line, hint)


def upstreams_includes(
    after: KernelTree, files: Tree, target: Transformed, kernel_headers: Collection[str]
) -> Iterator[Finding]:
    """Kernel headers that upstream includes and the tree, or some architecture of it, lacks."""
    wanted = [
        (path, directive)
        for path, directive in kernel_includes.unvouched(files, kernel_headers)
        if directive.argument in target.files.get(path, "")
    ]
    return kernel_includes.against_tree(after, files, wanted)


def _with_hints(real: Sequence[Finding], by_standins: Sequence[Finding]) -> list[Finding]:
    """Where both object to one name on a line, take the stand-ins' finding, which names a rule."""
    hinted = {(f.path, f.line): f for f in by_standins if f.hint and f.severity == "error"}
    found = []
    for finding in real:
        other = hinted.get((finding.path, finding.line), finding)
        is_same_name = other.message.split()[0] in finding.message
        found.append(other if is_same_name and finding.kind != "clash" else finding)
    return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Result:
    """A merged library, not yet formatted, so that its lines can be traced."""

    before: KernelTree
    after: KernelTree
    existing: Existing
    target: Transformed
    merged: Merged
    wired: Wired
    rules: Recipe

    @cached_property
    def files(self) -> Tree:
        return {**self.merged.extra, **self.merged.files, **self.wired.files}

    def _traced(self, findings: Iterable[Finding]) -> list[Finding]:
        return [_traced(finding, self.merged) for finding in dict.fromkeys(findings)]

    def read(self) -> list[Finding]:
        """What shows without running anything of the tree's."""
        target, files, rules = self.target, self.files, self.rules
        findings = leftovers(target, self.wired.files, rules)
        findings += broken_includes(
            self.before, self.existing, files, target.files, rules.kernel_headers
        )
        if is_whole(self.after):
            findings += self._traced(
                upstreams_includes(self.after, files, target, rules.kernel_headers)
            )
        else:
            findings += standins.unchecked_includes(target, files, rules.kernel_headers)
        findings += self._traced(new_problems(self.wired.problems.certain, self.existing, rules))
        return [*findings, *stale_rules(target, rules)]

    def compile(self, progress: Progress) -> tuple[Judgement, list[Finding]]:
        """By the tree's own headers if it can be done, and else by the stand-ins."""
        target, wired, rules = self.target, self.wired, self.rules
        sources = [path for paths in wired.modules.values() for path in paths]
        originals = {path: document.original for path, document in target.documents.items()}
        upstreams = partial(own_names, originals, libc_names())
        generated = {**templates(rules, self.existing.facts), **target.files}
        patched = Patched(self.before, self.after, rules, self.files, sources, generated, upstreams)
        judgement, real = judge(patched, progress)
        if judgement.real_headers:
            upstreams_own = [f for f in self._traced(wired.findings) if f.path not in self.files]
            return judgement, _with_hints(self._traced(real), upstreams_own)
        doubts = new_problems(wired.problems.by_standins, self.existing, rules)
        return judgement, [*real, *standins.clashes(target, wired, rules), *self._traced(doubts)]


class Inspected(Protocol):
    """An import's `Result`, or a pick's."""

    def read(self) -> list[Finding]: ...

    def compile(self, progress: Progress) -> tuple[Judgement, list[Finding]]: ...


def inspect(
    result: Inspected, compiles: bool, progress: Progress
) -> tuple[Judgement, list[Finding]]:
    findings = result.read()
    # A foreign include could name any file of this machine, so no compiler may follow it.
    if not compiles or any(finding.kind == "foreign-include" for finding in findings):
        return Judgement(False, reason="nothing was compiled"), findings
    judgement, more = result.compile(progress)
    return judgement, list(dict.fromkeys([*findings, *more]))
