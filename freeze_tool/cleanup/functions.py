"""Cutting a file into its functions, and finding every mapping in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from freeze_tool.csource import lexer
from freeze_tool.csource.syntax.declarations import tokens_of
from freeze_tool.csource.syntax.nodes import Stmt, Unreadable
from freeze_tool.csource.syntax.statements import parse_function

MAPPING = re.compile(
    r"(?<![\w$.>])kmap(?:_atomic(?:_prot|_pfn)?|_local_(?:page(?:_\w+)?|folio|pfn(?:_prot)?))?"
    r"(?=\s*\()"
)
_ANNOTATION = re.compile(r"__(?:acquires|releases|must_hold|attribute__|cond_acquires)\w*")
_MARKS = re.compile(r"[{};]|^[ \t\f\v\ufeff]*#[ \t]*(\w*).*", re.MULTILINE)


@dataclass(frozen=True)
class Function:
    source: str
    """The whole file."""
    name: str
    parameters: tuple[int, int] | None
    start: int
    end: int
    """Of the body, braces included."""

    def parse(self) -> Stmt:
        if not self.parameters:
            raise Unreadable("its parameters are not plain")
        head = tokens_of(self.source, *self.parameters)
        return parse_function(head, tokens_of(self.source, self.start, self.end))

    def alone(self, first_statement: str) -> str:
        """The function as a file of its own, with one more statement at its start."""
        head = self.source[slice(*self.parameters)] if self.parameters else "void"
        body = self.source[self.start + 1 : self.end]
        return lexer.logical(f"void f({head})\n{{ {first_statement}{body}\n").replace("\r", "")


def _function(text: str, head: int, start: int, end: int) -> Function:
    code = lexer.mask(text)
    name, parameters = "", None
    depth = opened = 0
    for match in re.compile(r"[()]").finditer(code, head, start):
        depth += 1 if match[0] == "(" else -1
        if depth < 0:
            return Function(text, "", None, start, end)
        if match[0] == "(" and depth == 1:
            opened = match.start()
        elif not depth:
            word = re.search(r"(\w*)\s*$", code[max(head, opened - 200) : opened])
            if not (word and _ANNOTATION.fullmatch(word[1])):
                name = word[1] if word else ""
                parameters = (opened + 1, match.start()) if name else None
    return Function(text, name, parameters, start, end)


@lru_cache(maxsize=64)
def top_level(text: str) -> tuple[list[Function], list[tuple[int, int]]]:
    """The functions of a file, and the extent of each declaration outside them."""
    code = lexer.mask(text)
    functions, declarations = [], []
    depth = head = start = 0
    in_function = False
    saved: list[int] = []
    for match in _MARKS.finditer(code):
        mark, keyword = match[0], match[1]
        if keyword is not None:
            # Each arm of an #if starts at the same depth.
            if keyword.startswith("if"):
                saved.append(depth)
            elif keyword.startswith("el") and saved:
                depth = saved[-1]
            elif keyword == "endif" and saved:
                saved.pop()
            head = head if depth else match.end()
        elif mark == "{":
            if not depth:
                start = match.start()
                before = code[head:start].strip()
                in_function = not before or (before.endswith(")") and "=" not in before)
            depth += 1
        elif mark == "}" and depth:
            depth -= 1
            if not depth and in_function:
                functions.append(_function(text, head, start, match.end()))
                head = match.end()
        elif not depth:
            declarations.append((head, match.end()))
            head = match.end()
    return functions, declarations


def conditions_at(text: str, offset: int) -> list[lexer.Directive]:
    """The arm of each #if that a place lies in, apart from a header's include guard."""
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


def mappings(text: str) -> Iterator[tuple[int, Function | None]]:
    """Where each mapping is, and its function; None for one in a macro or unplaced."""
    code = lexer.mask(text)
    functions = top_level(text)[0]
    directives = lexer.directives(text)
    for match in MAPPING.finditer(code):
        at = match.start()
        holder = next((f for f in functions if f.start < at < f.end), None)
        if directive := next((d for d in directives if d.start <= at < d.end), None):
            if directive.keyword == "define" and not directive.argument.startswith(match[0]):
                yield at, None
        elif holder:
            yield at, holder
        elif not re.search(r"void\s*(?:\w+\s*)?\*\s*$", code[max(0, at - 60) : at]):
            yield at, None
