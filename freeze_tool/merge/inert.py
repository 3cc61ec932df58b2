"""Statements that cannot matter to where a change goes.

    base     n = read(p);  use(p, n);
    left     n = read(p);  if (!n) return;  use(p, n);
    right    n = read(p);  TRACE("%d", n);  use(p, n);

Two additions at one place are a conflict, since their order is anyone's guess. But if a build can
define `TRACE` as nothing, either order is right. The same goes for an `assert`, and for a local
variable that the left side's lines have nothing to do with.
"""

import re
from collections.abc import Set

from freeze_tool.csource.items import tokens_of
from freeze_tool.csource.statements import Statement, code_of
from freeze_tool.merge.guards import closer, is_pure
from freeze_tool.merge.successors import Lineage

# These match tokens with a space between each two.
_NOTHING = r"(?:\{ \} |do \{ \} while \( 0 \) |(?:\( )?\( void \) 0 (?:\) )?)?"
_EMPTY_MACRO = re.compile(rf"# define \w+ \( [^()]*\) {_NOTHING}\(\)\s*")
_UNUSED = re.compile(r"\( void \) \w+ ;")
_DECLARATION = re.compile(r"(?!(?:return|goto|else|do|case)\b)\w+ (?:[\w*]+ )+(?:= (.*) )?;")
_READS_MEMORY = re.compile(r"->|\[|(?:^|[^\w)] )\* [\w(]|\) \* \w|[/%]")
_TYPE_WORDS = {"const", "void", "char", "short", "int", "long", "unsigned", "signed", "size_t"}


def is_declaration(statement: Statement) -> bool:
    return bool(_DECLARATION.fullmatch(code_of(statement)))


def is_inert(statement: Statement, names: Set[str], lineage: Lineage) -> bool:
    """For a statement of a function, beside lines that use `names`."""
    code = code_of(statement)
    if statement.kind != "code":
        return statement.kind == "comment"
    tokens = tuple(tokens_of([statement]))
    if declaration := _DECLARATION.fullmatch(code):
        # A read through a pointer, or a division, may be just what the left side's test protects.
        value = tokens[tokens.index("=") + 1 : -1] if declaration[1] else ()
        is_plain = is_pure(value) and not _READS_MEMORY.search(declaration[1] or "")
        return is_plain and names.isdisjoint(set(filter(str.isidentifier, tokens)) - _TYPE_WORDS)
    if tokens[1:2] == ("(",) and tokens[closer(tokens, 1) + 1 :] == (";",):
        macros = lineage.macros(tokens[0])
        is_assertion = tokens[0] == "assert" or tokens[0].lower().endswith("static_assert")
        return is_assertion or any(_EMPTY_MACRO.fullmatch(macro.code) for macro in macros)
    return bool(_UNUSED.fullmatch(code))
