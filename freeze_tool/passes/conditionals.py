"""Resolve the conditionals of the whole library, by the macros that the rules set."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from freeze_tool.csource import groups, strip
from freeze_tool.csource.condition import UNDEFINED
from freeze_tool.passes.document import Document, TextChange
from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support.errors import Finding, SourceError


@dataclass(frozen=True)
class Resolved:
    documents: dict[str, Document]
    inferred: frozenset[str]
    findings: tuple[Finding, ...]


def _defined(documents: Mapping[str, Document]) -> set[str]:
    return {macro.name for doc in documents.values() for macro in groups.definitions(doc.text)}


@lru_cache(maxsize=1024)
def _strip(
    document: Document, recipe: Recipe, undefined: frozenset[str], unknown: frozenset[str]
) -> tuple[strip.Stripped, Document]:
    assumed = {**dict.fromkeys(undefined, UNDEFINED), **recipe.macros}
    known = {name: macro for name, macro in assumed.items() if name not in unknown}
    try:
        plan = strip.plan(document.text, known)
    except SourceError as error:
        line = document.source_line(error.line)
        raise SourceError(error.problem, line, document.source, error.hint) from error

    def ids(names: frozenset[str]) -> tuple[str, ...]:
        return tuple(sorted({recipe.rule_of_macro.get(name, recipe.lib.id) for name in names}))

    changes = (TextChange(cut.start, cut.end, cut.text, ids(cut.because)) for cut in plan.cuts)
    return plan, document.changed(changes)


def _overrides(
    before: Mapping[str, Document], plans: Mapping[str, strip.Stripped], recipe: Recipe
) -> Iterator[Finding]:
    """Find headers that change a rule's macro, which another file was stripped by."""
    for path, plan in plans.items():
        for name, line in plan.overridden.items() if path.endswith(".h") else ():
            others = (p for p in plans if p != path for cut in plans[p].cuts if name in cut.because)
            if other := next(others, None):
                yield Finding(
                    "overridden-macro",
                    f"this header changes {name}, which {before[other].source} tests",
                    before[path].source,
                    before[path].source_line(line),
                    f"Take {name} out of the rule {recipe.rule_of_macro.get(name, recipe.lib.id)}, "
                    "or resolve the condition around this line.",
                )


def named_in(document: Document, names: Collection[str]) -> frozenset[str]:
    """Keep the names that may matter to a file, so that a pass can reuse its result for others."""
    return frozenset(name for name in names if name in document.text)


def resolve(
    documents: Mapping[str, Document],
    recipe: Recipe,
    undefined: Collection[str],
    unknown: Collection[str] = (),
    *,
    infer: bool,
) -> Resolved:
    """Strip each file. With `infer`, an upstream macro with no definition left is undefined.

    Nothing is assumed of the `unknown` macros, whatever the rules say.
    """
    varying = tuple(name for rule in recipe.varying for name in rule.names)
    own = {
        name
        for name in _defined(documents) - recipe.macros.keys() - set(unknown)
        if matches(name, recipe.lib.own_macros)
    }
    inferred = set(undefined)
    plans: dict[str, strip.Stripped] = {}
    result: dict[str, Document] = {}
    pending = list(documents)
    while pending:
        for path in pending:
            document = documents[path]
            plans[path], result[path] = _strip(
                document, recipe, named_in(document, inferred), named_in(document, unknown)
            )
        gone = own - _defined(result) - inferred if infer else set()
        gone = {name for name in gone if not matches(name, varying)}
        inferred |= gone
        pending = [path for path, doc in result.items() if any(name in doc.text for name in gone)]
    return Resolved(result, frozenset(inferred), tuple(_overrides(documents, plans, recipe)))
