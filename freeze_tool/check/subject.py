"""Hold a release in the kernel's form, as every stage sees it, and run the import stage on it."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from freeze_tool.check.harness import Harness
from freeze_tool.check.result import StageOutput, merged
from freeze_tool.csource import includes
from freeze_tool.glue.symbols import standins
from freeze_tool.judge.includes import unvouched
from freeze_tool.libraries.program import Program, program_of
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import run_passes
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import cache
from freeze_tool.support.errors import Finding, SourceError
from freeze_tool.support.text import Tree, count, split_lines
from freeze_tool.update.generate import Generated
from freeze_tool.upstream.snapshot import Snapshot


@dataclass(frozen=True)
class Subject:
    release: Snapshot
    recipe: Recipe
    generated: Generated

    @cached_property
    def harness(self) -> Harness:
        return Harness.of(self.recipe.places)

    @cached_property
    def harness_files(self) -> Tree:
        return self.recipe.places.templates_in("check")

    @property
    def program(self) -> Program | None:
        return program_of(self.recipe.name)

    @cached_property
    def tree(self) -> Tree:
        """Everything that a compiler is shown."""
        files = self.generated.files
        # The import stage has warned of these. Empty, they let the rest be checked.
        unknown = {f"standin/{found.argument[1:-1]}": "" for _, found in unvouched(files, ())}
        return {**unknown, **standins(), **self.harness_files, **files}

    @property
    def modules(self) -> Mapping[str, list[str]]:
        return self.generated.wired.modules

    @property
    def sources(self) -> list[str]:
        return [path for paths in self.modules.values() for path in paths]

    def sources_read(self, module: str) -> list[str]:
        """A module's sources, each after the C files that it includes if it is the kernel's."""
        found = []
        for path in self.modules[module]:
            directives = () if self.origin(path) else includes.directives(self.tree[path])
            targets = (includes.target(path, directive.argument) for directive in directives)
            found += [*(each for each in targets if each.endswith(".c")), path]
        return found

    def origin(self, path: str) -> str:
        """Upstream's path for a generated file, or nothing if the kernel owns it."""
        document = self.generated.transformed.documents.get(path)
        return document.source if document else ""

    def known(self, spelt: str) -> str:
        """The file of `tree` that a tool means, whatever folder it was compiled in."""
        parts = posixpath.normpath(spelt).split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((tail for tail in tails if tail in self.tree), "")

    def placed(self, finding: Finding) -> Finding:
        """A finding at a place that a tool named, moved to upstream's file and line."""
        path = self.known(finding.path) or finding.path
        return self.generated.transformed.in_upstream(replace(finding, path=path))


# The import stage: generation leaves nothing over, and a second run changes nothing.

_HINT = "A later import would take this for a kernel change. Make the rule's output final."
# Files that a second run is known to leave alone. Along a range, that is nearly all of them.
_settled: set[str] = set()


def _excerpt(text: str) -> str:
    return (split_lines(text) or [""])[0].strip()[:60]


def _second_run(subject: Subject) -> Iterator[Finding]:
    first = subject.generated.transformed
    keys = {
        path: cache.digest(subject.recipe.digest, *sorted(first.inferred), path, text)
        for path, text in first.files.items()
    }
    documents = {p: Document.of(p, first.files[p]) for p in keys if keys[p] not in _settled}
    try:
        second = run_passes(documents, subject.recipe, first.inferred, infer=False)
    except SourceError as error:
        message = f"the generated file cannot be read again: {error.problem}"
        yield Finding("not-idempotent", message, error.path, error.line, _HINT)
        return
    for path, document in second.documents.items():
        if document.text == document.original:
            _settled.add(keys[path])
            continue
        edit = next(edit for edit in document.edits if edit.old != edit.new)
        message = (
            f"a second run of {', '.join(edit.rules) or 'the passes'} changes "
            f"`{_excerpt(edit.old)}` to `{_excerpt(edit.new)}`"
        )
        yield Finding("not-idempotent", message, path, edit.line, _HINT)


def run_import(subject: Subject) -> StageOutput:
    generated = subject.generated
    outcome = StageOutput(count(len(generated.files), "file"), generated.findings)
    again = merged(("", subject.placed(finding)) for finding in _second_run(subject))
    return replace(outcome, findings=outcome.findings + again)
