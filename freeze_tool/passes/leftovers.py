"""Find what the passes have missed, by the text alone and in every branch, active or not."""

import re
from collections.abc import Collection, Iterator

from freeze_tool.csource import groups, includes, lexer
from freeze_tool.passes.document import Document
from freeze_tool.passes.rewrites import check_licence
from freeze_tool.passes.run import Transformed
from freeze_tool.recipe.schema import Recipe, matches
from freeze_tool.support.errors import Finding
from freeze_tool.support.text import Tree, is_c

# kbuild defines these itself, for every file or for the pre-boot stub.
FROM_KBUILD = ("__KERNEL__", "CONFIG_*", "IS_ENABLED", "MODULE", "__DISABLE_EXPORTS")


def _foreign_includes(
    path: str, document: Document, paths: Collection[str], provided: Collection[str]
) -> Iterator[Finding]:
    offered = {f"<{name}>" for name in provided}
    for directive in includes.directives(document.text):
        header = directive.argument
        ours = header[:1] in '<"' and includes.target(path, header) in paths
        # Whether the kernel has it is for the tree to say: see judge/includes.py.
        is_kernels = header in offered or includes.is_kernel_header(header)
        if directive.keyword == "include" and (ours or is_kernels):
            continue
        what = "is not imported" if header.startswith('"') else "is not a kernel header"
        yield document.finding(
            "foreign-include",
            directive.start,
            f"#include {header} {what}",
            f"Add an [[include]] rule with headers = ['{header}'] and the kernel's header as "
            "`to`, or a [[resolve]] rule for the macro that guards it.",
        )


def _includes_from_outside(path: str, document: Document) -> Iterator[Finding]:
    """A plain copy may include what it likes, but no file that lies outside the tree."""
    for directive in includes.directives(document.text):
        header = directive.argument
        if header[:1] in '<"' and re.match(r"/|\.\./", includes.target(path, header)):
            message = f"#include {header} names a file outside the tree"
            hint = f"Add an [[include]] rule with headers = ['{header}']."
            yield document.finding("foreign-include", directive.start, message, hint)


def _unsettled_macros(
    document: Document, defined: Collection[str], recipe: Recipe, seen: set[str]
) -> Iterator[Finding]:
    for directive in lexer.directives(document.text):
        if directive.keyword not in groups.TESTS:
            continue
        for name in lexer.IDENTIFIER.findall(directive.argument):
            if name in recipe.macros and recipe.macros[name].body is not None:
                yield document.finding(
                    "unresolved-macro",
                    directive.start,
                    f"this condition still needs {name}, which kbuild does not define",
                    f"Resolve what surrounds it, or change the rule {recipe.rule_of_macro[name]}.",
                )
        for name in groups.tested(directive):
            known = name in defined or name in recipe.macros or name in seen
            known = known or matches(name, FROM_KBUILD)
            if not known and not any(matches(name, rule.names) for rule in recipe.varying):
                seen.add(name)
                yield document.finding(
                    "unknown-macro",
                    directive.start,
                    f"nothing says what {name} is in the kernel",
                    "Add it to a [[resolve]] rule, or to a [[varying]] rule if it differs "
                    "between kernel builds.",
                    "warning",
                )


def leftovers(transformed: Transformed, owned: Tree, recipe: Recipe) -> list[Finding]:
    """Check licences, includes and the macros that conditionals test.

    `owned` are the kernel's own files, which the sources may include and take macros from.
    """
    texts = {**owned, **transformed.files}
    code = [text for path, text in texts.items() if is_c(path)]
    defined = {macro.name for text in code for macro in groups.definitions(text)}
    found = list(transformed.findings)
    seen: set[str] = set()
    for path, document in transformed.documents.items():
        if not is_c(path):
            continue
        found += check_licence(path, document, recipe.licence)
        if recipe.lib.linux_rules:
            found += _foreign_includes(path, document, texts, recipe.kernel_headers)
            found += _unsettled_macros(document, defined, recipe, seen)
        else:
            found += _includes_from_outside(path, document)
    return found


def stale_rules(transformed: Transformed, recipe: Recipe) -> list[Finding]:
    editing = (recipe.select, recipe.drop, recipe.resolve, recipe.redefine, recipe.include)
    editing_too = (recipe.rename, recipe.internal, recipe.comment, recipe.fallthrough)
    return [
        Finding(
            "stale-rule",
            f"the rule {rule.id} matches nothing",
            *rule.place,
            "Remove it, or set optional = true if other releases need it.",
            "warning",
        )
        for table in (*editing, *editing_too)
        for rule in table
        if not rule.optional and rule.id not in transformed.fired
    ]
