"""Check that nothing else depends on a mapping, so that one call can take its place.

The helper maps, copies and unmaps at the place of the copy. So the page is evaluated later than
it was, and whatever else stood inside the mapping now runs outside it:

    p = kmap(pages[i]);
    i++;                    the helper would be given the next page
    memset(p, 0, 8);
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from freeze_tool.cleanup.context import JUMPS, Context
from freeze_tool.cleanup.headers import is_public
from freeze_tool.cleanup.nodes import Expr, Stmt, Variable
from freeze_tool.cleanup.outcome import Leave
from freeze_tool.cleanup.sites import SOURCE, Mapping, assignment

_PER_CPU = re.compile(r"(?i)(?:this|per|raw|get)_?cpu|smp_processor_id|numa_(?:node|mem)_id")


def is_flush(statement: Stmt, mapping: Mapping) -> bool:
    call = statement.call
    name = "flush_dcache_folio" if mapping.is_folio else "flush_dcache_page"
    given = [argument.words for argument in call.arguments] if call else []
    return bool(call and call.callee == name and given == [mapping.page.words])


def _evaluated(mapping: Mapping, site: Sequence[Mapping], until: Stmt) -> list[Expr]:
    """What runs after the mapping and before a statement, the operation's arguments included."""
    start = mapping.call.tokens[0].start
    later = [v.value for v in mapping.statement.declared if v.value]
    found = [value for value in later if value.tokens[0].start > start]
    for statement in mapping.siblings(mapping.statement, until):
        own = next(
            (other for other in site if statement is other.statement and other.pointer), None
        )
        if own and not statement.declared:
            found.append(own.address)
        elif statement is not mapping.operation:
            found += statement.expressions()
    return [*found, *mapping.arguments]


def reads_memory(expression: Expr, context: Context) -> bool:
    for node in expression.walk():
        if node.kind in ("member", "index", "call") or (node.kind, node.text) == ("unary", "*"):
            return True
        if node.variable and context.in_memory(node.variable):
            return True
        if node.kind == "name" and not (node.variable or context.is_harmless(node.text)):
            return True
    return False


def _may_overwrite(buffer: Expr, page: Expr, context: Context) -> bool:
    """Whether a copy into the buffer may land on what the page expression reads."""
    if page.variables() & context.address_taken:
        return True
    inside = {node.words for node in page.walk() if node.parts or node is not page}
    node = buffer.bare
    while node.kind in ("cast", "binary", "index") or (node.kind, node.text) == ("unary", "&"):
        node = node.parts[0].bare
    return node.words in inside or node.words == page.words


def _check_page(mapping: Mapping, context: Context) -> None:
    address = mapping.address
    types = [context.types.of(node) for node in address.walk()]
    if context.effects([address]) or any("volatile" in of.qualifiers for of in types):
        raise Leave("the page expression may have side effects")
    if "const" in context.types.pointee(context.types.of(mapping.page)).qualifiers:
        raise Leave("the page is const, which the helper may not accept")


def _check_unchanged(mapping: Mapping, site: Sequence[Mapping], context: Context) -> None:
    """Raise `Leave` if the address may have changed by the time of the operation.

    The address is now worked out at the operation, and only once.
    """
    address, by_page = mapping.address, mapping.call.callee == "kmap"
    last = mapping.unmap if by_page else mapping.operation
    effects = context.effects(_evaluated(mapping, site, last))
    scope = last.expression.scope if last.expression else {}
    names = [node for node in address.walk() if node.kind == "name"]
    parts = [*mapping.call.arguments, *(n.parts[1] for n in address.walk() if n.kind == "binary")]
    parts += [n for n in address.walk() if n.kind == "index"]
    in_memory = any(reads_memory(part, context) for part in parts)
    changed = effects.writes & address.variables() or (in_memory and effects.stores)
    shadowed = any(scope.get(name.text) is not name.variable for name in names) or any(
        context.may_redeclare(name.text) for name in names if name.variable
    )
    # kunmap() takes the page again, after a copy out of it has written to the buffer.
    copies_out = by_page and mapping.side == SOURCE
    overwritten = copies_out and _may_overwrite(mapping.arguments[0], mapping.page, context)
    if changed or shadowed or overwritten:
        raise Leave("the page expression may change between the mapping and its use or unmap")


def _touches_per_cpu(expressions: Sequence[Expr], context: Context) -> bool:
    """Whether the expressions touch per-CPU data, directly or through a variable that they use."""
    sources = [(v, v.value) for s in context.body.walk() for v in s.declared if v.value]
    for node in context.body.nodes():
        if node.kind == "assign":
            sources += [(variable, node.parts[1]) for variable in node.parts[0].variables()]
    seen, pending = set(expressions), list(expressions)
    while pending:
        expression = pending.pop()
        macros = [m for m in context.macros_in(expression.tokens) if not is_public(m.path)]
        variables = expression.variables()
        words = [*expression.words, *(word for macro in macros for word in macro.words)]
        words += [mark for v in variables if v.type.target for mark in v.type.target.qualifiers]
        if any(map(_PER_CPU.search, words)):
            return True
        more = [value for variable, value in sources if variable in variables and value not in seen]
        seen.update(more)
        pending += more
    return False


def _check_atomic(mapping: Mapping, site: Sequence[Mapping], context: Context) -> None:
    """Raise `Leave` if the code may rely on the mapping being atomic.

    kmap_atomic() also disables preemption and page faults, which the helper may not.
    """
    own = [s for one in site for s in (one.statement, one.operation, one.unmap)]
    addresses = [one.address for one in site]
    inside = [
        statement
        for statement in mapping.siblings(mapping.statement, mapping.unmap)
        if statement not in own and not any(is_flush(statement, one) for one in site)
        if statement.kind != "declaration"
    ]
    flushes = [s.expression for s in mapping.siblings(mapping.statement, mapping.unmap) if s.call]
    evaluated = _evaluated(mapping, site, mapping.unmap)
    if inside or any(e not in (*addresses, *flushes, *mapping.arguments) for e in evaluated):
        raise Leave("the atomic section holds more than the operation and its flush")
    if _touches_per_cpu([*addresses, *mapping.arguments], context):
        raise Leave("an argument in the atomic section touches per-CPU data")
    effects = context.effects(mapping.arguments)
    if effects.calls:
        raise Leave(f"an argument in the atomic section calls unknown code: {effects.calls[0]}")
    if effects.stores:
        raise Leave("an argument in the atomic section writes to memory")


def check_section(mapping: Mapping, site: Sequence[Mapping], context: Context) -> None:
    """Raise `Leave` unless one call can take the place of a mapping and its unmap.

    `site` is this mapping and, in a copy from page to page, the other one.
    """
    between = mapping.siblings(mapping.statement, mapping.unmap)
    if len({one.unmap for one in site}) < len(site):
        raise Leave("the same page is mapped twice")
    if context.has_hidden_structure:
        raise Leave("a macro in the function may hide a label or a block")
    whole = [mapping.statement, *between, mapping.unmap]
    labelled = any(inner.kind == "label" for statement in between for inner in statement.walk())
    if labelled or any(token.text in JUMPS for statement in whole for token in statement.tokens):
        raise Leave("paths may unmap differently: a jump or a label lies inside the mapping")
    if any(inner.kind == "ifdef" for statement in between for inner in statement.walk()):
        raise Leave("an #if lies inside the mapping")
    block = mapping.statement.parent.children if mapping.statement.parent else ()
    place = block.index(mapping.statement)
    # Before C23, a label must be followed by a statement.
    if place and block[place - 1].kind in ("label", "case") and block[place + 1].declared:
        raise Leave("a label would be left on a declaration")
    _check_page(mapping, context)
    if mapping.call.callee == "kmap_atomic":
        _check_atomic(mapping, site, context)
    _check_unchanged(mapping, site, context)
    evaluated = _evaluated(mapping, site, mapping.unmap)
    if mapping.call.callee == "kmap":
        # kmap() is global: until kunmap(), any code may use page_address().
        if calls := context.effects(evaluated).calls:
            raise Leave(f"{calls[0]} runs while the page is mapped, and may use page_address()")
        own = [one.unmap.expression for one in site]
        if any(n.callee == "kunmap" and n not in own for e in evaluated for n in e.walk()):
            raise Leave("paths may unmap differently: another kunmap() lies inside the mapping")
    elif _touches_per_cpu(evaluated, context):
        raise Leave("per-CPU data is used while the mapping holds off migration")
    if any(map(context.may_hide_jump, whole)):
        raise Leave("paths may unmap differently: a macro inside the mapping may jump")
    for argument in mapping.arguments:
        # The helper takes a plain pointer, and a cast would hide this from sparse.
        spaces = context.types.pointee(context.types.of(argument)).qualifiers & {
            "__user",
            "__iomem",
        }
        if spaces or {"__force", "__user", "__iomem"} & {*argument.words}:
            raise Leave("the buffer may be in another address space")


# The rewrite no longer sets the pointer, so nothing outside the site may read that value.
#
#     p = kmap(a); memset(p, 0, 8); kunmap(a);
#     p = kmap(b); parse(p);          fine: this use has an assignment of its own
#
#     p = kmap(a); memset(p, 0, 8); kunmap(a);
#     if (x) p = kmap(b);
#     trace(p);                       not fine: it may see the first mapping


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
