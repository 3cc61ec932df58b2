"""Finding every call that maps a page, so that each is either rewritten or listed."""

import re
from collections.abc import Iterator

from freeze_tool.csource import lexer
from freeze_tool.csource.functions import Function, function_at
from freeze_tool.csource.tokens import directive_at

MAPPING = re.compile(
    r"(?<![\w$.>])kmap(?:_atomic(?:_prot|_pfn)?|_local_(?:page(?:_\w+)?|folio|pfn(?:_prot)?))?"
    r"(?=\s*\()"
)
_RETURN_TYPE = re.compile(r"void\s*(?:\w+\s*)?\*\s*$")


def mappings(text: str) -> Iterator[tuple[int, Function | None]]:
    """Where each mapping is, and its function; None for one in a macro or in no function."""
    code = lexer.mask(text)
    for match in MAPPING.finditer(code):
        at = match.start()
        if directive := directive_at(text, at):
            # `#define kmap(page)` itself maps nothing.
            if directive.keyword == "define" and not directive.argument.startswith(match[0]):
                yield at, None
        elif function := function_at(text, at):
            yield at, function
        # Nor does a declaration, `void *kmap(struct page *page)`.
        elif not _RETURN_TYPE.search(code[max(0, at - 60) : at]):
            yield at, None
