"""Move the wrappers off calls that the new sources deprecate or no longer have.

rule      reset(stream)  ->  reset_part(stream, SESSION)
before    return reset(s);
after     return reset_part(s, SESSION);
"""

import re
from collections.abc import Sequence

from freeze_tool.csource import lexer
from freeze_tool.csource.items import items
from freeze_tool.recipe.schema import Deprecated
from freeze_tool.support.text import Tree, splice
from freeze_tool.wiring.note import Adaptation, Kind


def _is_deprecated(function: str, sources: Tree) -> bool:
    for path, text in sources.items():
        masked = lexer.mask(text) if path.startswith("include/") else ""
        if match := re.search(rf"\b{function}\s*\(", masked):
            return "deprecated" in masked[: match.start()].rpartition(";")[2].lower()
    return True


def _migrate(text: str, rule: Deprecated) -> str:
    """Rewrite the calls whose arguments are plain variables, as one may now be used twice."""
    arguments = r"\s*,\s*".join([r"(\w+)"] * len(rule.parameters))
    masked = lexer.mask(text)
    edits = []
    for call in re.finditer(rf"\b{rule.function}\s*\(\s*{arguments}\s*\)", masked):
        given = dict(zip(rule.parameters, call.groups(), strict=True))
        new = "".join(given.get(token.text, token.text) for token in lexer.lex(rule.replacement))
        # A replacement with `?:` needs brackets, unless it is all of a return or an assignment.
        alone = re.search(r"(?:\breturn|[^=!<>]=)\s*\Z", masked[: call.start()][-40:])
        bare = "?" not in new or (alone and masked[call.end() :].lstrip().startswith(";"))
        # The arguments may move or repeat, so comments among them go in front of the call.
        said = [comment.text for comment in lexer.comments(text[call.start() : call.end()])]
        kept = "".join(each + ("\n" if each.startswith("//") else " ") for each in said)
        edits.append((*call.span(), kept + (new if bare else f"({new})")))
    return splice(text, edits)


def migrate_calls(
    path: str, text: str, sources: Tree, rules: Sequence[Deprecated]
) -> tuple[str, list[Adaptation]]:
    notes = []
    for rule in rules:
        if rule.function in text and _is_deprecated(rule.function, sources):
            users = [item.name for item in items(text) if rule.function in item.tokens]
            if (new := _migrate(text, rule)) != text:
                what = f"moves {', '.join(users)} off the deprecated {rule.function}"
                notes.append(Adaptation(path, rule.id, what, Kind.CALL_MIGRATED, tuple(users)))
                text = new
    return text, notes
