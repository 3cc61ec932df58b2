"""Whether anything outside a site depends on its pointer, which the rewrite no longer sets.

p = kmap(a); memset(p, 0, 8); kunmap(a);
p = kmap(b); parse(p);          fine: this use has an assignment of its own

p = kmap(a); memset(p, 0, 8); kunmap(a);
if (x) p = kmap(b);
trace(p);                       not fine: it may see the first mapping
"""

from collections.abc import Iterator
from itertools import pairwise

from freeze_tool.cleanup.context import Context
from freeze_tool.cleanup.outcome import Leave
from freeze_tool.cleanup.sites import Mapping, assignment
from freeze_tool.csource.syntax.nodes import Expr, Stmt, Variable


def mentions(body: Stmt, variable: Variable) -> Iterator[tuple[Stmt, Expr]]:
    for statement in body.walk():
        yield from (
            (statement, node) for node in statement.own_nodes() if node.variable is variable
        )


def _sets(statement: Stmt, pointer: Variable) -> bool:
    if pointer in statement.declared:
        return pointer.value is not None
    sides = assignment(statement)
    return sides is not None and sides[0] is pointer


def _feeding_assignment(use: Stmt, pointer: Variable, mapping: Stmt) -> Stmt | None:
    """The assignment that every path to a use passes, with no way from the mapping in between."""

    def risky(statement: Stmt) -> bool:
        return any(s is mapping or s.kind in ("label", "case") for s in statement.walk())

    for holder in use.ancestors():
        if holder.kind in ("loop", "do") and risky(holder):
            return None
        block = holder.parent.children if holder.parent and holder.parent.kind == "block" else ()
        for earlier in reversed(block[: block.index(holder)] if block else ()):
            if risky(earlier):
                return None
            if _sets(earlier, pointer):
                return earlier
    return None


def _ifdef_arms(statement: Stmt) -> list[Stmt]:
    return [s for s in statement.ancestors() if s.parent and s.parent.kind == "ifdef"]


def _unexplained_name(context: Context) -> str:
    """A name that could be a macro of a header that was not found."""
    visible = context.visible
    for node in context.body.nodes() if visible.missing_headers() else ():
        name = node.text
        if node.kind != "name" or node.variable or name in ("memcpy", "memset"):
            continue
        known = context.is_harmless(name) or visible.macros(name) or visible.is_function(name)
        if not known and context.types.of(node).kind == "unknown":
            return name
    return ""


def _hidden_use(body: Stmt, name: str) -> bool:
    """Whether the name occurs where the parser keeps no expression."""
    seen = {node.tokens[0] for node in body.nodes() if node.kind == "name"}
    seen |= {t for s in body.walk() for v in s.declared if v.name == name for t in v.tokens}
    return any(
        token.text == name and token not in seen and before.text not in (".", "->", "struct")
        for before, token in pairwise(body.tokens)
    )


def check_pointer(mapping: Mapping, context: Context) -> None:
    if name := _unexplained_name(context):
        header = context.visible.missing_headers()[0]
        raise Leave(f"`{name}` may be a macro of {header}, which was not found")
    if not (pointer := mapping.pointer):
        return
    in_loop = any(
        s.text == "for" and pointer in s.children[0].declared for s in context.body.walk()
    )
    if (
        in_loop
        or pointer.parameter
        or pointer.is_static
        or pointer.type.qualifiers - {"const", "__maybe_unused"}
    ):
        raise Leave("the pointer is not a plain local variable")
    if context.named_by_macro(pointer.name) or context.visible.macros(pointer.name):
        raise Leave("the pointer may be used through a macro")
    if _hidden_use(context.body, pointer.name):
        raise Leave("the pointer may be named in a type, such as typeof()")
    site = (mapping.statement, mapping.operation, mapping.unmap)
    if pointer in mapping.address.variables():
        raise Leave("the pointer is used in its own mapping")
    others = [pair for pair in mentions(context.body, pointer) if pair[0] not in site]
    if any(_ifdef_arms(statement) != _ifdef_arms(mapping.statement) for statement, _ in others):
        raise Leave("the pointer is also used under another #if condition")
    if pointer in context.address_taken and others:
        raise Leave("the pointer's address may be taken")
    # The variable may serve again, if each other use is fed by another assignment.
    feeding = set()
    for statement, node in others:
        if not (_sets(statement, pointer) and node.tokens[0] is statement.tokens[0]):
            source = _feeding_assignment(statement, pointer, mapping.statement)
            if source is None:
                raise Leave("the pointer is also used outside the mapping")
            feeding.add(source)
    # An assignment that feeds no use would leave the variable set but unused.
    trivial = pointer.value is not None and pointer.value.words in (("NULL",), ("0",))
    for statement in context.body.walk():
        idle = _sets(statement, pointer) and statement not in (*feeding, mapping.statement)
        if idle and not (trivial and pointer in statement.declared):
            raise Leave("the pointer is also assigned outside the mapping")
