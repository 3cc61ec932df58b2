"""Making functions static, so that several modules can each include the same source.

    int pack(void);        static __maybe_unused int pack(void);

The compiler then drops what a module does not reach, and no symbol is linked twice.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from freeze_tool.csource.items import items
from freeze_tool.passes.document import Change
from freeze_tool.recipe.schema import Internal, matches


def make_static(path: str, text: str, rules: Sequence[Internal]) -> Iterator[Change]:
    rule = next((rule for rule in rules if matches(path, rule.paths)), None)
    if rule is None:
        return
    settled = {"static", "extern", "typedef", *rule.static_macros}
    for item in items(text):
        head = takewhile(lambda token: token != "{", item.tokens)
        if item.kind in ("function", "prototype") and settled.isdisjoint(head):
            yield Change(item.code_start, item.code_start, "static __maybe_unused ", (rule.id,))
