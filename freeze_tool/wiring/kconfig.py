"""Give each module a Kconfig symbol, in a tree from before the library had a common module."""

import re
from collections.abc import Sequence

from freeze_tool.recipe.schema import Module
from freeze_tool.support.text import Tree, splice
from freeze_tool.wiring.note import Adaptation, Kind

PATH = "lib/Kconfig"


def _entry(text: str, symbol: str) -> re.Match[str] | None:
    return re.search(rf"(?m)^config {symbol}\n(?:[ \t].*\n)*", text)


def update_kconfig(text: str, modules: Sequence[Module]) -> str:
    """Add the missing symbols. A new one takes over the selects that all its users have."""
    for module in modules:
        users = [_entry(text, user.config) for user in modules if module.name in user.needs]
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


def add_symbols(text: str, modules: Sequence[Module]) -> tuple[Tree, list[Adaptation]]:
    """Give the new Kconfig by its path, or nothing if `text` has every symbol."""
    new = update_kconfig(text, modules)
    if new == text:
        return {}, []
    what = "gains a symbol for the common module"
    return {PATH: new}, [Adaptation(PATH, "kconfig", what, Kind.KCONFIG)]
