"""Another kernel's code, in the names that this tree has."""

from collections.abc import Sequence

from freeze_tool.csource import includes, lexer
from freeze_tool.kernel.probe import Facts
from freeze_tool.recipe.schema import Probe
from freeze_tool.support.text import splice


def fitted(code: str, facts: Facts, probes: Sequence[Probe]) -> str:
    """Moved headers and the probes' replacements. All else is for the tree's headers to judge."""
    lacking = (probe for probe in probes if probe.macro in facts.lacking)
    names = {name: other for probe in lacking for name, other in probe.otherwise.items()}
    words = lexer.IDENTIFIER.finditer(lexer.mask(code))
    code = splice(code, [(*word.span(), names[word[0]]) for word in words if word[0] in names])
    moved = [
        includes.respelt(code, directive, f"<{facts.headers[directive.argument[1:-1]]}>")
        for directive in includes.directives(code)
        if directive.argument[1:-1] in facts.headers
    ]
    return splice(code, moved)
