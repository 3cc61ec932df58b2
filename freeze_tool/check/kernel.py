"""Run the kernel stage: merge with a tree's own changes, and build the result with kbuild."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from freeze_tool.check.behaviour import assert_shim
from freeze_tool.check.compiler import Job, freestanding, workshop
from freeze_tool.check.result import StageOutput, merged
from freeze_tool.check.subject import Subject
from freeze_tool.csource import lexer
from freeze_tool.glue.symbols import standins
from freeze_tool.kbuild.objects import compile_files
from freeze_tool.kbuild.toolchain import Toolchain, find_arch
from freeze_tool.kbuild.view import TreeSnapshot
from freeze_tool.kernel.callers import find_callers
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.origins import to_upstream
from freeze_tool.support import cache, tools
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.progress import Progress, silent
from freeze_tool.support.text import Tree, count
from freeze_tool.update.options import Options
from freeze_tool.update.plan import plan_update
from freeze_tool.update.result import Update
from freeze_tool.upstream.snapshot import Source
from freeze_tool.vendored.changes import Status
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.resolutions import Conflict, Conflicts

# A tree's own assert() may have the wrong sense, which nothing notices while assertions are off.


def _asked_for(shim: str) -> list[str]:
    """The macros that the conditionals around the definition of assert() want defined."""
    around: list[list[str]] = []
    for directive in lexer.directives(shim):
        if directive.keyword == "ifdef":
            around.append(directive.argument.split()[:1])
        elif directive.keyword in ("if", "ifndef"):
            around.append(re.findall(r"(?<!!)defined\W+(\w+)", directive.argument))
        elif directive.keyword == "endif":
            around = around[:-1]
        elif directive.keyword == "define" and re.match(r"assert\b", directive.argument):
            break
    return [macro for macros in around for macro in macros]


def inverted_assert(library: Tree, owned: Tree) -> Iterator[Finding]:
    """A shim that needs more of the kernel than the stand-in headers have is not judged."""
    path, line = assert_shim(owned)
    if not path:
        return
    probe = "".join(f"#define {macro}\n" for macro in _asked_for(owned[path]))
    probe += f'#include "{path}"\nvoid probe(void) {{ assert(1); }}\n'
    job = Job(freestanding("gcc", 64), "probe.c")
    with workshop({**standins(), **library, "probe.c": probe}, silent, 1) as shop:
        made = shop.build([job])[job]
        if made.path and "standin_warn" in tools.run(["nm", "-u", made.path], cwd=shop.root).out:
            message = "the tree's assert() fires when its condition holds"
            hint = "Negate the condition that it gives WARN_ON(). The import keeps this line."
            yield Finding("assertion", message, path, line, hint, "warning")


# The merge and the build.

DEFAULT_ARCH = "x86_64"


def _conflict(conflict: Conflict, subject: Subject) -> Finding:
    """At upstream's side of the conflict."""
    hint = (
        f"The kernel's change is at {conflict.path}:{conflict.line}. Take it upstream, or settle "
        "the conflict with `freeze import --resolutions FILE` and pass that file here."
    )
    finding = replace(conflict.finding(), hint=hint)
    path, line = conflict.in_target if conflict.in_target[0] else (conflict.path, 0)
    if not subject.origin(path):
        return finding
    return subject.placed(replace(finding, path=path, line=line))


def _traced(finding: Finding, update: Update) -> Finding:
    """Upstream's line, if the line that kbuild names is upstream's."""
    if not finding.line:
        return finding
    is_imported = finding.path in update.formatted
    if is_imported and (traced := to_upstream(finding, update.origins.after(finding.path))):
        return traced
    return replace(finding, message=f"in the kernel's own code: {finding.message}")


@dataclass(frozen=True)
class KernelCheck:
    tree: KernelTree
    source: Source
    base_source: Source | None
    options: Options
    arch: str
    key: str
    """Of all that the outcome depends on, the release aside."""

    @classmethod
    def open(
        cls,
        tree: KernelTree,
        source: Source,
        base_source: Source | None,
        options: Options,
        arch: str | None,
        progress: Progress,
    ) -> "KernelCheck":
        arch = arch or DEFAULT_ARCH
        toolchain = Toolchain.find(find_arch(arch))
        sources = [(each.label, each.tags()) for each in (source, base_source) if each]
        key = cache.digest(
            TreeSnapshot.of(tree, progress).digest,
            repr((toolchain, options, sources)),
        )
        return cls(tree, source, base_source, options, arch, key)

    def _compile(self, update: Update, subject: Subject, progress: Progress) -> StageOutput:
        after = self.tree.overlaid(update.changes)
        library = [path for paths in update.wired.modules.values() for path in paths]
        callers = [path for path in find_callers(after, subject.recipe) if path.endswith(".c")]
        compiled = compile_files(
            after,
            library + callers,
            self.arch,
            optional=callers,
            library=subject.recipe.name,
            progress=progress,
        )
        # W=1 has much to say about the callers, and none of that is upstream's doing.
        warnings = [finding for finding in compiled.warnings if finding.path in update.formatted]
        found = [("", _traced(f, update)) for f in (*compiled.errors, *warnings)]
        found += [("", f) for f in inverted_assert(update.formatted, update.wired.files)]
        kept = sum(change.status == Status.KEPT for change in update.local)
        summary = (
            f"{count(kept, 'kernel change')} kept; "
            f"kbuild compiled {count(len(compiled.built), 'file')} for {self.arch}"
        )
        if compiled.ok and (left := sorted({*callers} - {*compiled.built})):
            summary += f", which cannot build {', '.join(left)}"
        built = tuple(subject.origin(path) or path for path in compiled.built)
        return StageOutput(summary, merged(found), built, repeatable=compiled.ok)

    def run(self, subject: Subject, progress: Progress) -> StageOutput:
        sources = [*filter(None, [self.base_source]), self.source]
        vendored = Vendored(self.tree, subject.recipe, sources)
        try:
            update = plan_update(vendored, subject.release, self.options, progress)
        except Conflicts as stop:
            return StageOutput(stop.message, tuple(_conflict(c, subject) for c in stop.conflicts))
        except Refusal as stop:
            return StageOutput(stop.message, stop.findings)
        return self._compile(update, subject, progress)
