"""Find a file's functions, with the parameters and the body that the parser needs."""

from dataclasses import dataclass

from freeze_tool.csource import items, lexer
from freeze_tool.csource.syntax.nodes import Stmt, Unreadable
from freeze_tool.csource.syntax.statements import parse_function
from freeze_tool.csource.tokens import closing, parser_tokens


@dataclass(frozen=True)
class Function:
    source: str
    """The whole file."""
    name: str
    parameters: tuple[int, int] | None
    """What lies between their brackets. None if an `#if` chooses among several heads."""
    start: int
    end: int
    """Of the body, braces included."""

    def parse(self) -> Stmt:
        if not self.parameters:
            raise Unreadable("its parameters are not plain")
        head = parser_tokens(self.source, *self.parameters)
        return parse_function(head, parser_tokens(self.source, self.start, self.end))


def _parameters(text: str, item: items.Item, body: int) -> tuple[int, int] | None:
    head = parser_tokens(text, item.code_start, body)
    words = [token.text for token in head]
    # From the end: a macro with no semicolon may stand above the function, in the same item.
    for at in reversed(range(len(head))):
        if head[at].kind == "directive" and words.count(item.name) > 1:
            break
        if words[at : at + 2] == [item.name, "("] and (length := closing(words[at + 1 :])):
            return head[at + 1].end, head[at + 1 + length].start
    return None


def _function(text: str, item: items.Item) -> Function:
    masked = lexer.mask(text)
    start = masked.index("{", item.code_start)
    end = masked.rindex("}", start, item.end) + 1
    return Function(text, item.name, _parameters(text, item, start), start, end)


def functions(text: str) -> list[Function]:
    return [_function(text, item) for item in items.items(text) if item.kind == "function"]


def function_names(text: str) -> set[str]:
    return {item.name for item in items.items(text) if item.kind == "function"}


def function_at(text: str, offset: int) -> Function | None:
    """Find the function whose body holds the character at an offset."""
    item = items.enclosing(text, offset)
    found = _function(text, item) if item and item.kind == "function" else None
    return found if found and found.start < offset < found.end else None


def conditions_at(text: str, offset: int) -> list[lexer.Directive]:
    """List the arm of each #if that a place lies in, apart from a header's include guard.

    Unlike `groups.parse`, it takes a file whose conditionals do not balance.
    """
    found: list[lexer.Directive] = []
    directives = lexer.directives(text)
    for directive in directives:
        if directive.start >= offset:
            break
        if directive.keyword.startswith(("el", "endif")):
            del found[-1:]
        if directive.keyword.startswith(("if", "el")):
            found.append(directive)
    if found and found[0] is directives[0] and directives[0].keyword == "ifndef":
        guard = [(d.keyword, d.argument) for d in directives[1:2]]
        if guard == [("define", directives[0].argument)]:
            return found[1:]
    return found
