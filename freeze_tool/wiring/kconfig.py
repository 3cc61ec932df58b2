"""A Kconfig symbol for each module, in trees from before the common module."""

import re

from freeze_tool.recipe.schema import Ruleset
from freeze_tool.support.text import splice

PATH = "lib/Kconfig"


def _entry(text: str, symbol: str) -> re.Match[str] | None:
    return re.search(rf"(?m)^config {symbol}\n(?:[ \t].*\n)*", text)


def update_kconfig(text: str, rules: Ruleset) -> str:
    """A new symbol takes over the selects that all of its users have."""
    for module in rules.module:
        users = [_entry(text, user.config) for user in rules.module if module.name in user.needs]
        entries = sorted(filter(None, users), key=lambda match: match.start())
        if _entry(text, module.config) or not entries:
            continue
        selects = [re.findall(r"(?m)^\s+select .*\n", entry[0]) for entry in entries]
        shared = [line for line in selects[0] if all(line in other for other in selects)]
        first = entries[0].start()
        edits = [(first, first, f"config {module.config}\n{''.join(shared)}\ttristate\n\n")]
        for entry in entries:
            head, *rest = [
                line for line in entry[0].splitlines(keepends=True) if line not in shared
            ]
            edits.append((*entry.span(), f"{head}\tselect {module.config}\n{''.join(rest)}"))
        text = splice(text, edits)
    return text
