"""Work out what the code of one function can change, macros included.

    n++;                writes n
    *p = 0;             stores to memory
    wake(q);            unknown code: stores to memory
    do_div(n, 8);       may be a macro: stores to memory, and writes n too
    min(n, 8)           nothing, unless the driver has a min() of its own

Whatever is not understood is taken to do the worst that it could.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from freeze_tool.cleanup.headers import Visible, VisibleMacro, is_public
from freeze_tool.cleanup.nodes import Expr, Stmt, Variable
from freeze_tool.cleanup.parser import parse_expression
from freeze_tool.cleanup.typeinfo import Types
from freeze_tool.csource.lexer import Token

# The kernel's own, which only compute a value from their arguments.
_PURE = re.compile(
    r"(?:min|max|clamp)(?:_t|3)?|u(?:min|max)|(?:un)?likely|offsetof|ARRAY_SIZE|sizeof_field"
    r"|offset_in_(?:page|folio)|folio_(?:size|page)|page_folio|nth_page|(?:virt|pfn)_to_page"
    r"|sg_page|bh_offset|round_(?:up|down)|ALIGN(?:_DOWN)?|DIV_ROUND_UP"
    r"|[lb]e(?:16|32|64)_to_cpu|PAGE_(?:SIZE|SHIFT|MASK)|NULL"
)
# These change nothing that a page, an offset or a length can depend on, and read no mapping.
_HARMLESS = re.compile(
    r"k(?:un)?map(?:_atomic|_local(?:_page|_folio)?)?|flush_dcache_(?:page|folio)|printk"
    r"|(?:pr|dev)_(?:debug|dbg|info|notice|warn|err)(?:_once|_ratelimited)?|(?:VM_)?BUG(?:_ON)?"
    r"|WARN(?:_ON)?(?:_ONCE)?|(?:Set|Clear)?Page(?:Uptodate|Error|Dirty)|folio_mark_uptodate"
)
JUMPS = frozenset({"return", "goto", "break", "continue", "case", "default"})
_DEEPEST_MACRO = 12
_LONGEST_EXPANSION = 400


@dataclass
class Effects:
    writes: set[Variable] = field(default_factory=set)
    stores: bool = False
    """Whether memory may change."""
    calls: list[str] = field(default_factory=list)
    """Code that is not understood."""

    def __bool__(self) -> bool:
        return bool(self.writes or self.stores)


class Context:
    """A function, with what its file can see."""

    def __init__(self, body: Stmt, visible: Visible, types: Types) -> None:
        self.body = body
        self.visible = visible
        self.types = types
        self._expanded: dict[Expr, Expr | None] = {}

    def standard_name(self, name: str) -> str:
        """The name if it means what it does in the rest of the kernel, else ""."""
        own = self.visible.is_private_macro(name) or name in self.visible.own_functions
        return "" if own else name

    def is_harmless(self, name: str) -> bool:
        """Whether it is one of the kernel's names whose effects need no thought."""
        return bool(
            (_PURE.fullmatch(name) or _HARMLESS.fullmatch(name)) and self.standard_name(name)
        )

    def expansion(self, node: Expr) -> Expr | None:
        """What a name or a call stands for, if it is a macro with one form that is one operand."""
        if node not in self._expanded:
            self._expanded[node] = self._expand(node, 0)
        return self._expanded[node]

    def _expand(self, node: Expr, depth: int) -> Expr | None:
        macro = self.visible.sole_definition(node.callee or node.text, self.body.start)
        if not macro or depth > _DEEPEST_MACRO or {"#", "##"} & {*macro.words}:
            return None
        names = macro.parameters or ()
        if (macro.parameters is None) != (node.kind == "name") or len(names) != len(node.arguments):
            return None
        if any(name.endswith("...") for name in names):
            return None
        given = {name: value.tokens for name, value in zip(names, node.arguments, strict=True)}
        tokens: list[Token] = [t for token in macro.body for t in given.get(token.text, [token])]
        found = parse_expression(tokens, node.scope) if len(tokens) < _LONGEST_EXPANSION else None
        # `a + b` without brackets would take its neighbours as operands.
        if not found or found.kind in ("binary", "ternary", "assign"):
            return None
        for inner in self._macro_uses(found):
            self._expanded[inner] = self._expand(inner, depth + 1)
            if not self._expanded[inner]:
                return None
        return found

    def _macro_uses(self, node: Expr) -> Iterator[Expr]:
        """The places where a macro is expanded.

        A macro with parameters is expanded only where it is called.
        """
        name = node.callee or (node.text if node.kind == "name" else "")
        macros = [] if self.is_harmless(name) else self.visible.macros(name)
        if any(node.callee or macro.parameters is None for macro in macros):
            yield node
        for part in node.arguments if node.callee else node.parts:
            yield from self._macro_uses(part)

    def may_regroup(self, expression: Expr) -> bool:
        """Whether a macro in it may group with its neighbours, as `#define N 1 | 2` does."""
        return any(
            not self.expansion(use) and not self._is_one_operand(use.callee or use.text, 0)
            for use in self._macro_uses(expression)
        )

    def _is_one_operand(self, name: str, depth: int) -> bool:
        for macro in self.visible.macros(name):
            found = parse_expression(macro.body)
            if macro.undefines or (found and found.kind in ("paren", "number", "opaque")):
                continue
            inner = found and (found.callee or (found.kind == "name" and found.text))
            if not inner or inner not in macro.free_names or depth > _DEEPEST_MACRO:
                return False
            if inner != name and not self._is_one_operand(inner, depth + 1):
                return False
        return True

    def macros_in(self, tokens: Iterable[Token]) -> list[VisibleMacro]:
        names = {token.text for token in tokens if token.kind == "name"}
        return self.visible.expanded_from({name for name in names if not self.is_harmless(name)})

    @cached_property
    def macros(self) -> list[VisibleMacro]:
        return self.macros_in(self.body.tokens)

    def named_by_macro(self, name: str) -> bool:
        """Whether a macro that the function uses can name this without being given it."""
        private = [macro for macro in self.macros if not is_public(macro.path)]
        # `to##_addr` names `to_addr`: try each way to paste it from two words.
        if any("##" in macro.words for macro in private):
            pool = {t.text for t in self.body.tokens}.union(*(macro.words for macro in private))
            if any(name[:i] in pool and name[i:] in pool for i in range(1, len(name))):
                return True
        return any(name in macro.free_names for macro in self.macros)

    def may_redeclare(self, name: str) -> bool:
        """Whether a macro that is no expression names this, and so may shadow it."""
        return any(
            name in macro.free_names
            and not is_public(macro.path)
            and not parse_expression(macro.body)
            for macro in self.macros
        )

    def may_hide_jump(self, statement: Stmt) -> bool:
        """Whether a macro may hide a jump.

        The kernel's own macros break only out of their own loops; a private one may not.
        """
        return any(
            ({"return", "goto"} if is_public(macro.path) else JUMPS) & {*macro.words}
            for macro in self.macros_in(statement.tokens)
        )

    @cached_property
    def has_hidden_structure(self) -> bool:
        """Whether control may reach a statement in a way that the syntax tree does not show."""
        statements = list(self.body.walk())
        labels = {statement.text for statement in statements if statement.kind == "label"}
        return any(s.kind == "goto" and s.text not in labels for s in statements) or any(
            macro.words.count("{") != macro.words.count("}")
            or (macro.words[:1] in (("case",), ("default",)) and not is_public(macro.path))
            for macro in self.macros
        )

    def _expanded_nodes(self, expression: Expr) -> Iterator[Expr]:
        """The nodes of the code, and those of the macros in it that are given a variable."""
        yield from expression.walk()
        for use in self._macro_uses(expression):
            if use.variables() and (expanded := self.expansion(use)):
                yield from self._expanded_nodes(expanded)

    @cached_property
    def address_taken(self) -> set[Variable]:
        """The variables whose address may be taken."""
        found: set[Variable] = set()
        for node in (n for whole in self.body.expressions() for n in self._expanded_nodes(whole)):
            if (node.kind, node.text) == ("unary", "&"):
                target = node.parts[0].bare
                # `&p->x` and `&p[i]` are not the address of `p`.
                if target.kind not in ("index", "member", "unary"):
                    found |= target.variables()
            elif node.kind == "opaque" or self.visible.is_private_macro(node.callee):
                hidden = (w for macro in self.macros_in(node.tokens) for w in macro.words)
                if "&" in node.words or (node.text != "iterator" and "&" in hidden):
                    found |= node.variables()
        return found

    def in_memory(self, variable: Variable) -> bool:
        """Whether it can change without being named."""
        return (
            variable.is_static
            or variable in self.address_taken
            or variable.type.kind in ("array", "struct", "union")
            or "volatile" in self.types.resolve(variable.type).qualifiers
            or self.named_by_macro(variable.name)
            or any(macro.parameters is None for macro in self.visible.macros(variable.name))
        )

    def effects(self, expressions: Iterable[Expr]) -> Effects:
        found = Effects()
        for expression in expressions:
            self._add(expression, found)
        found.stores |= any(map(self.in_memory, found.writes))
        return found

    def _add(self, node: Expr, found: Effects) -> None:
        if node.kind == "assign" or node.text in ("++", "--"):
            target = node.parts[0].bare
            found.stores |= not target.variable
            if target.kind not in ("index", "member", "unary"):
                found.writes |= target.variables()
        elif node.kind == "opaque":
            found.writes |= node.variables()
            found.stores = True
            found.calls.append(node.words[0] if node.words else "")
        elif node.callee in ("memcpy", "memset", "memmove") and self.standard_name(node.callee):
            found.stores = True
            found.calls.append(node.callee)
        elif next(self._macro_uses(node), None) is node:
            if expanded := self.expansion(node):
                self._add(expanded, found)
                return
            name = node.callee or node.text
            # A macro with several definitions is harmless if each is a number.
            values = (parse_expression(macro.body) for macro in self.visible.macros(name))
            if node.callee or not all(value and value.kind == "number" for value in values):
                self._unknown(node, name, found)
        elif node.kind == "call" and not self.is_harmless(node.callee):
            self._unknown(node, node.callee or "".join(node.parts[0].words), found)
        for part in node.arguments if node.callee else node.parts:
            self._add(part, found)

    def _unknown(self, node: Expr, name: str, found: Effects) -> None:
        found.stores = True
        found.calls.append(name)
        if self.visible.is_private_macro(name):
            found.writes |= node.variables()
        elif node.callee:
            # Architectures define macros, such as do_div(), that assign to an argument.
            given = {a.bare.variable for a in node.arguments if a.bare.variable}
            if given and not self.visible.is_function(name):
                found.writes |= given
