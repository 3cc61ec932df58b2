"""Finish an import or a pick: fit, compile and check the merged library.

    read what needs no compiler -> let the tree judge, or else the stand-ins -> compare the ABI

The accounting is asked through accounts.py.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from posixpath import basename

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.glue import frozen, objects
from freeze_tool.glue.adapt import Existing, Wired, check
from freeze_tool.glue.symbols import libc_names, line_of_use
from freeze_tool.judge import includes as kernel_includes
from freeze_tool.judge import standins
from freeze_tool.judge.judge import Judgement, judge
from freeze_tool.judge.patched import Patched
from freeze_tool.judge.standins import own_names
from freeze_tool.kbuild.build import is_whole
from freeze_tool.kbuild.diagnostics import quoted_names
from freeze_tool.kernel.probe import has_header
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.verdicts import Change, Verdict
from freeze_tool.passes.leftovers import leftovers
from freeze_tool.passes.run import Transformed
from freeze_tool.patch.diff import effective
from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support.errors import Finding, SourceError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import Changes, Tree, only_c, tidy
from freeze_tool.update import abi
from freeze_tool.update.options import Options
from freeze_tool.vendored.library import Vendored


@dataclass(frozen=True)
class Draft:
    """A library that has been merged, and whose kernel-owned files have been fitted to it."""

    vendored: Vendored
    """The library before the patch."""
    after: KernelTree
    existing: Existing
    files: Tree
    """The whole library after the patch."""
    wired: Wired
    upstream: Transformed
    """The release or the commit that is taken."""
    generated: Tree
    """Upstream's files as the tree would have them with no changes of its own."""
    merges: Sequence[Change]
    parent: Transformed | None = None
    """For a pick, upstream before the commit. What was wrong there is not the pick's concern."""
    traced: Callable[[Finding], Finding] = lambda finding: finding
    """Moves a finding from a line of `files` to the place where it can be mended."""

    def trace(self, findings: Iterable[Finding]) -> list[Finding]:
        return list(map(self.traced, dict.fromkeys(findings)))


def _new_problems(found: Sequence[Finding], existing: Existing, recipe: Recipe) -> list[Finding]:
    """The tree's own code may use any of the kernel, which the stand-in headers cannot know."""
    if not found or not existing.files:
        return list(found)

    def identity(finding: Finding) -> tuple[str, str]:
        # A name that the tree uses exists there, whichever file its code has moved to.
        is_name = finding.kind in ("undefined-name", "unchecked-name")
        return ("", finding.message.split()[0]) if is_name else (finding.path, finding.message)

    own = {rule.path for rule in recipe.owned} | existing.extra.keys()
    modules = objects.module_sources(existing.files, existing.files.keys() - own, recipe)
    problems = check(existing.files, modules, recipe)[1]
    before = set(map(identity, (*problems.certain, *problems.by_standins)))
    return [finding for finding in found if identity(finding) not in before]


def _broken_includes(
    tree: KernelTree, existing: Existing, files: Tree, target: Tree, known: Collection[str]
) -> Iterator[Finding]:
    """Includes, outside upstream's own lines, of a header that is removed or never was there."""
    for path, text in only_c(files).items():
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


def _stranded_callers(draft: Draft) -> Iterator[Finding]:
    """Find, with no compiler, callers that name what the public headers no longer have."""
    recipe, old = draft.vendored.recipe, draft.existing.port or draft.existing.files
    before, after = (
        {n for path, text in side.items() if path.startswith("include/") for n in lexer.names(text)}
        for side in (old, draft.files)
    )
    gone = {name for name in before - after if matches(name.upper(), recipe.lib.own_macros)}
    for path in draft.vendored.callers if gone else ():
        text = draft.after.read(path) or ""
        for name in sorted(gone & lexer.names(text)):
            message = f"{name} is no longer in {recipe.name}'s headers"
            hint = f"If this is {recipe.name}'s, change the caller in a commit before the import."
            yield Finding("caller", message, path, line_of_use(text, name, 1), hint, "warning")


def _after_resolutions(findings: Sequence[Finding], draft: Draft) -> list[Finding]:
    """Taking one side of a conflict drops all of the other, which is the likelier cause."""
    settled = [change for change in draft.merges if change.verdict == Verdict.RESOLVED]

    def at_stake(change: Change) -> frozenset[str]:
        theirs, left = (
            lexer.names(side.get(change.path, "")) for side in (draft.upstream.files, draft.files)
        )
        return lexer.names(change.old + change.new) | (theirs - left)

    def hinted(finding: Finding) -> Finding:
        if finding.kind not in ("compile", "undefined-name"):
            return finding
        named = quoted_names(finding.message) | set(finding.message.split()[:1])
        places = [
            change.place
            for change in settled
            # A finding in a line of upstream's has been moved to upstream's path.
            if basename(change.path) == basename(finding.path) or named & at_stake(change)
        ]
        if not places:
            return finding
        cause = "A conflict's resolution may have removed or broken this."
        return replace(finding, hint=f"{cause} Check {', '.join(places[:5])}.")

    return list(map(hinted, findings))


def unbalanced(files: Tree) -> Iterator[Finding]:
    for path, text in only_c(files).items():
        try:
            groups.parse(text)
        except SourceError as error:
            hint = "Check the resolutions for this file, or do without --prefer."
            yield Finding("merge", f"after the merge, {error.problem}", path, error.line, hint)


def _upstreams_includes(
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


def _added(old: Iterable[Finding], new: Iterable[Finding]) -> list[Finding]:
    known = {(finding.path, finding.message) for finding in old}
    return [finding for finding in new if (finding.path, finding.message) not in known]


def _faults_of_upstream(
    draft: Draft, upstream: Transformed, tree: KernelTree, files: Tree
) -> list[Finding]:
    """Find what the passes left of libc, and includes that the tree does not have."""
    recipe = draft.vendored.recipe
    owned = {rule.path: draft.files[rule.path] for rule in recipe.owned if rule.path in draft.files}
    found = leftovers(upstream, owned, recipe)
    if is_whole(tree):
        return found + draft.trace(
            _upstreams_includes(tree, files, upstream, recipe.kernel_headers)
        )
    return [*found, *standins.unchecked_includes(upstream, files, recipe.kernel_headers)]


def _read(draft: Draft) -> list[Finding]:
    """Find what shows without running anything of the tree's."""
    before, existing, recipe = draft.vendored.tree, draft.existing, draft.vendored.recipe
    found = _faults_of_upstream(draft, draft.upstream, draft.after, draft.files)
    if draft.parent:
        found = _added(_faults_of_upstream(draft, draft.parent, before, existing.files), found)
    # A pick takes some of upstream's lines, so it may lack the file that one of them includes.
    whole_files = {} if draft.parent else draft.upstream.files
    found += _broken_includes(before, existing, draft.files, whole_files, recipe.kernel_headers)
    return found + draft.trace(_new_problems(draft.wired.problems.certain, existing, recipe))


def _compile(draft: Draft, progress: Progress) -> tuple[Judgement, list[Finding]]:
    """Let the tree judge if it can, and else the stand-ins."""
    vendored, wired, recipe = draft.vendored, draft.wired, draft.vendored.recipe
    originals = {path: document.original for path, document in draft.upstream.documents.items()}
    patched = Patched(
        before=vendored.tree,
        after=draft.after,
        recipe=recipe,
        files=draft.files,
        sources=[path for paths in wired.modules.values() for path in paths if path in draft.files],
        generated={**vendored.templates, **draft.generated},
        upstreams_names=partial(own_names, originals, libc_names()),
    )
    judgement, found = judge(patched, progress)
    if judgement.real_headers:
        in_upstream = [each for each in draft.trace(wired.findings) if each.path not in draft.files]
        return judgement, _with_hints(draft.trace(found), in_upstream)
    if not draft.parent:
        found += standins.clashes(draft.upstream, wired, recipe)
    doubts = _new_problems(wired.problems.by_standins, draft.existing, recipe)
    return judgement, found + draft.trace(doubts)


def examine(draft: Draft, options: Options, progress: Progress) -> tuple[Judgement, list[Finding]]:
    """Say how the draft was judged, and what is wrong with it."""
    vendored = draft.vendored
    judgement, found = Judgement(False, reason="nothing was compiled"), _read(draft)
    # A foreign include could name any file of this machine, so no compiler may follow it.
    if options.compiles and not any(finding.kind == "foreign-include" for finding in found):
        judgement, more = _compile(draft, progress)
        # Where both miss a name on one line, the compiler's finding says enough.
        told = {finding.place for finding in more}
        found = [f for f in found if f.kind != "undefined-name" or f.place not in told]
        found = list(dict.fromkeys([*found, *more]))
    found = _after_resolutions(found, draft)
    if not judgement.real_headers:
        found += _stranded_callers(draft)
    if options.keep_exports:
        found += frozen.lost(vendored.copy, draft.files, draft.wired.symbols)
    return judgement, found


def keep_line_endings(tree: KernelTree, files: Changes) -> Changes:
    """Leave alone a file that differs only in line ends, and keep a file's CRLF."""
    result = {}
    for path, text in files.items():
        old = tree.read(path)
        if old is None or text is None:
            result[path] = text
        elif tidy(old) != text:
            has_crlf = old.count("\r\n") * 2 > old.count("\n")
            result[path] = text.replace("\n", "\r\n") if has_crlf else text
    return effective(tree.read, result)


def compare_abi(
    vendored: Vendored, after: KernelTree, options: Options, progress: Progress
) -> abi.Abi | None:
    """With --keep-exports, say what changes for old modules. Raises if one could misbehave."""
    if not options.keep_exports:
        return None
    return abi.confirm(vendored.tree, after, vendored.recipe, options.compiles, progress)
