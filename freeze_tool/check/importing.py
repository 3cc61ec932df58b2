"""The import stage: generation leaves nothing over, and is finished after one run."""

from collections.abc import Iterator
from dataclasses import replace

from freeze_tool.check.result import Outcome, merged
from freeze_tool.check.subject import Subject
from freeze_tool.passes.document import Document
from freeze_tool.passes.run import run_passes
from freeze_tool.support import cache
from freeze_tool.support.errors import Finding, SourceError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import count, split_lines

_HINT = "A later import would take this for a kernel change. Make the rule's output final."
# Files that a second run is known to leave alone. Along a range, that is nearly all of them.
_settled: set[str] = set()


def _excerpt(text: str) -> str:
    return (split_lines(text) or [""])[0].strip()[:60]


def _second_run(subject: Subject) -> Iterator[Finding]:
    first = subject.generated.transformed
    keys = {
        path: cache.digest(subject.rules.digest, *sorted(first.inferred), path, text)
        for path, text in first.files.items()
    }
    documents = {p: Document.of(p, first.files[p]) for p in keys if keys[p] not in _settled}
    try:
        second = run_passes(documents, subject.rules, first.inferred, infer=False)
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


def run(subject: Subject, _progress: Progress, _jobs: int) -> Outcome:
    generated = subject.generated
    outcome = Outcome(count(len(generated.files), "file"), generated.findings)
    again = merged(("", subject.placed(finding)) for finding in _second_run(subject))
    return replace(outcome, findings=outcome.findings + again)
