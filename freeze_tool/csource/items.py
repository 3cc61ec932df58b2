"""Split a C file into its top-level declarations, definitions and directives.

Nothing is preprocessed, so a function's name must be told from the macros around it:

    static __printf(2, 3) void say(struct log *log, const char *format, ...) __releases(log->lock)

The name is the word before the brackets that read as a list of parameters.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.statements import Statement, code_of, statements

_ANNOTATION = re.compile(
    r"__attribute(?:__)?|__declspec|sizeof|typeof|__typeof(?:__)?|_Alignas|asm|__asm(?:__)?"
    r"|__(?:cond_)?(?:acquires|releases)(?:_shared)?|__must_(?:not_)?hold(?:_shared)?"
    r"|__(?:printf|scanf|aligned|section|alloc_size|realloc_size)"
)
# `void`, or a type and then a name, a star or `(*`. An annotation's arguments are expressions.
_PARAMETERS = re.compile(r"void$|(?:.* , )?(?!sizeof )[A-Za-z_]\w* (?:[A-Za-z_*]|\( \*)")


class Item(NamedTuple):
    kind: str
    """One of function, prototype, declaration, invocation, macro and directive."""
    name: str
    """For an invocation such as `EXPORT_SYMBOL(f);`, the macro's name."""
    start: int
    """Where the comment directly above it starts, if it has one."""
    code_start: int
    end: int
    code: str
    """Equal for two items that differ only in comments and layout."""
    parts: tuple[Statement, ...] = ()
    """Its statements. The comments and directives inside a definition are left out."""

    @property
    def tokens(self) -> list[str]:
        return tokens_of(self.parts)


@lru_cache(maxsize=1 << 14)
def _statement_tokens(kind: str, text: str) -> list[str]:
    # The last word of a directive's program only marks the end of its line.
    return lexer.program(text)[:-1] if kind == "directive" else lexer.words(text)


def tokens_of(parts: Sequence[Statement]) -> list[str]:
    """List the tokens that the compiler sees in these statements."""
    return [token for part in parts for token in _statement_tokens(part.kind, part.text)]


def _outer(tokens: Sequence[str]) -> list[int]:
    """Find the indexes of the tokens outside all brackets, and of the outermost brackets."""
    result, depth = [], 0
    for at, token in enumerate(tokens):
        depth -= token in (")", "]", "}")
        if depth <= 0:
            if token == "=":
                break
            result.append(at)
        depth += token in ("(", "[", "{")
    return result


def _is_name(word: str) -> bool:
    return word.isidentifier() and not _ANNOTATION.fullmatch(word)


def _declarator(tokens: Sequence[str]) -> tuple[int, int] | None:
    """Find the indexes of the function's name and of the bracket that closes its parameters."""
    outer = _outer(tokens)
    calls = [
        (name, close)
        for name, opening, close in zip(outer, outer[1:], outer[2:], strict=False)
        if tokens[opening] == "(" and _is_name(tokens[name])
    ]
    typed = [call for call in calls if _PARAMETERS.match(" ".join(tokens[call[0] + 2 : call[1]]))]
    return (typed or calls)[-1] if calls else None


def _describe(parts: Sequence[Statement]) -> tuple[str, str]:
    """Give the kind and name of what ends with a semicolon, or of a function up to its brace."""
    return _describe_tokens(tuple(tokens_of(parts)), " ".join(map(code_of, parts)))


@lru_cache(maxsize=1 << 13)
def _describe_tokens(tokens: tuple[str, ...], code: str) -> tuple[str, str]:
    outer = [tokens[at] for at in _outer(tokens)]
    has_body = outer[-1:] == ["{"]
    pointer = re.match(r"[^(){}=]*?(\w*) ?\( \* (?:const )?(\w+)( \()?", code)
    if pointer and not _ANNOTATION.fullmatch(pointer[1]):
        return "function" if has_body and pointer[3] else "declaration", pointer[2]
    declarator = _declarator(tokens)
    if declarator is None or "typedef" in outer:
        return "declaration", next(filter(_is_name, reversed(outer)), "")
    at = declarator[0]
    if has_body:
        is_type = outer[-2] != ")" and not {"struct", "union", "enum"}.isdisjoint(outer[-4:])
        return "declaration" if is_type else "function", tokens[at]
    return "prototype" if at else "invocation", tokens[at]


def _directive(statement: Statement) -> tuple[str, str]:
    found = lexer.directives(statement.text)
    macro = groups.definition(found[0]) if found else None
    return ("macro", macro.name) if macro else ("directive", found[0].keyword if found else "")


@lru_cache(maxsize=256)
def items(text: str) -> tuple[Item, ...]:
    found: list[Item] = []
    parts: list[Statement] = []
    comment: int | None = None
    function: str | None = None
    depth = 0
    depths: list[int] = []
    for statement in statements(text):
        end = statement.start + len(statement.text)
        code = code_of(statement)
        if statement.kind == "comment" and not parts:
            if found and found[-1].end == statement.start and text[statement.start - 1] != "\n":
                found[-1] = found[-1]._replace(end=end)
            elif statement.text.endswith("\n\n"):
                comment = None
            elif comment is None:
                comment = statement.start
        elif statement.kind == "directive":
            kind, name = _directive(statement)
            # Each branch may open the same brace, which is still one brace.
            if kind == "directive" and name in groups.OPENERS:
                depths.append(depth)
            elif kind == "directive" and depths and name.startswith("el"):
                depth = depths[-1]
            elif kind == "directive" and depths and name == "endif":
                depths.pop()
            if not parts:
                start = statement.start if comment is None else comment
                found.append(Item(kind, name, start, statement.start, end, code, (statement,)))
                comment = None
        elif statement.kind == "code":
            # The braces of a C++ linkage block hold no definition of their own.
            if not parts and code in ('extern "C" {', "}"):
                comment = None
                continue
            parts.append(statement)
            if not depth and code.endswith("{"):
                kind, name = _describe(parts)
                function = name if kind == "function" else None
            depth = max(0, depth + code.endswith("{") - code.endswith("}"))
            if not depth and code.endswith(";" if function is None else "}"):
                whole = " ".join(map(code_of, parts))
                kind, name = _describe(parts) if function is None else ("function", function)
                start = parts[0].start if comment is None else comment
                found.append(Item(kind, name, start, parts[0].start, end, whole, tuple(parts)))
                parts, comment, function = [], None, None
    return tuple(found)


def enclosing(text: str, offset: int) -> Item | None:
    """Find the item that holds the character at an offset."""
    every = items(text)
    at = bisect_right(every, offset, key=lambda item: item.start) - 1
    return every[at] if at >= 0 and offset < every[at].end else None


def name_at(text: str, offset: int) -> str:
    """Name a place as a person would: by its function, type or macro."""
    item = enclosing(text, offset)
    if item and item.kind == "directive" and item.name in groups.TESTS:
        guarded = next((i for i in items(text) if i.start > offset and i.kind != "directive"), None)
        return guarded.name if guarded else ""
    return item.name if item and item.kind != "directive" else ""
