"""Resolving conditionals across the library."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from freeze_tool.csource import groups, strip
from freeze_tool.csource.condition import UNDEFINED, Macros
from freeze_tool.errors import Finding, SourceError
from freeze_tool.passes.document import Change, Document
from freeze_tool.ruleset.schema import Ruleset, matches


@dataclass(frozen=True)
class Resolved:
    documents: dict[str, Document]
    inferred: frozenset[str]
    findings: tuple[Finding, ...]


def _defined(documents: Mapping[str, Document]) -> set[str]:
    return {macro.name for doc in documents.values() for macro in groups.definitions(doc.text)}


def _plan(document: Document, macros: Macros) -> strip.Stripped:
    try:
        return strip.plan(document.text, macros)
    except SourceError as error:
        line = document.source_line(error.line)
        raise SourceError(error.problem, line, document.source, error.hint) from error


def _overrides(
    before: Mapping[str, Document], plans: Mapping[str, strip.Stripped], rules: Ruleset
) -> Iterator[Finding]:
    """A rule's value holds in one file only if no header gives the macro another."""
    for path, plan in plans.items():
        for name, line in plan.overridden.items() if path.endswith(".h") else ():
            others = (p for p in plans if p != path for cut in plans[p].cuts if name in cut.because)
            if other := next(others, None):
                yield Finding(
                    "overridden-macro",
                    f"this header changes {name}, which {before[other].source} tests",
                    before[path].source,
                    before[path].source_line(line),
                    f"Take {name} out of the rule {rules.rule_of_macro.get(name, rules.lib.id)}, "
                    "or resolve the condition around this line.",
                )


def resolve(
    documents: Mapping[str, Document], rules: Ruleset, undefined: Collection[str], *, infer: bool
) -> Resolved:
    """With `infer`, a macro of upstream's own counts as undefined once no definition is left."""
    own = {name for name in _defined(documents) if matches(name, rules.lib.own_macros)}
    own -= {name for name in own for rule in rules.varying if matches(name, rule.names)}
    own -= rules.macros.keys()
    inferred = set(undefined)
    plans: dict[str, strip.Stripped] = {}
    result: dict[str, Document] = {}
    pending = list(documents)
    while pending:
        macros = {**dict.fromkeys(inferred, UNDEFINED), **rules.macros}
        for path in pending:
            plans[path] = _plan(documents[path], macros)
            result[path] = documents[path].changed(
                Change(
                    cut.start,
                    cut.end,
                    cut.text,
                    tuple(sorted({rules.rule_of_macro.get(n, rules.lib.id) for n in cut.because})),
                )
                for cut in plans[path].cuts
            )
        gone = own - _defined(result) - inferred if infer else set()
        inferred |= gone
        pending = [path for path, doc in result.items() if any(name in doc.text for name in gone)]
    return Resolved(result, frozenset(inferred), tuple(_overrides(documents, plans, rules)))
