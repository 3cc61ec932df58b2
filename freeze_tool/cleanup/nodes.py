"""Define the nodes of the syntax tree. They compare by identity, so each can be a key."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from freeze_tool.csource.lexer import Token


class Unreadable(Exception):
    """Code whose meaning is not certain without a compiler."""


@dataclass(frozen=True)
class CType:
    kind: str
    """One of named, struct, union, pointer, array and unknown."""
    name: str = ""
    target: "CType | None" = None
    length: "Expr | None" = None
    body: tuple[Token, ...] | None = None
    qualifiers: frozenset[str] = frozenset()
    """Qualifiers and attributes."""


UNKNOWN = CType("unknown")


@dataclass(eq=False)
class Variable:
    name: str
    type: CType
    tokens: tuple[Token, ...] = ()
    """The declarator, without the initialiser."""
    value: "Expr | None" = None
    parameter: bool = False
    is_static: bool = False
    """Declared static or extern."""


Scope = Mapping[str, Variable]


@dataclass(frozen=True, eq=False)
class Expr:
    kind: str
    """One of name, number, literal, paren, unary, postfix, binary, assign, ternary, call, index,
    member, cast, sizeof, type and opaque. The parts of an opaque one are the names in it."""
    text: str
    tokens: tuple[Token, ...]
    parts: tuple["Expr", ...] = ()
    type: CType = UNKNOWN
    scope: Scope = field(default_factory=dict)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(token.text for token in self.tokens)

    @property
    def variable(self) -> Variable | None:
        return self.scope.get(self.text) if self.kind == "name" else None

    @property
    def bare(self) -> "Expr":
        """The expression without the parentheses around it."""
        return self.parts[0].bare if self.kind == "paren" else self

    @property
    def callee(self) -> str:
        """The name that is called, unless it is a local pointer to a function."""
        if self.kind != "call" or self.parts[0].kind != "name" or self.parts[0].variable:
            return ""
        return self.parts[0].text

    @property
    def arguments(self) -> tuple["Expr", ...]:
        return self.parts[1:]

    def walk(self) -> Iterator["Expr"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def variables(self) -> set[Variable]:
        return {node.variable for node in self.walk() if node.variable}


@dataclass(eq=False)
class Stmt:
    kind: str
    """One of block, expression, declaration, if, loop, do, switch, case, label, goto, jump,
    and ifdef, whose children are its arms. A label is a sibling of the statement that it marks."""
    tokens: tuple[Token, ...]
    text: str = ""
    expression: Expr | None = None
    step: Expr | None = None
    children: tuple["Stmt", ...] = ()
    declared: tuple[Variable, ...] = ()
    parent: "Stmt | None" = None

    def __post_init__(self) -> None:
        for child in self.children:
            child.parent = self

    @property
    def start(self) -> int:
        return self.tokens[0].start

    @property
    def end(self) -> int:
        return self.tokens[-1].end

    @property
    def call(self) -> Expr | None:
        """The call, if the statement is nothing else."""
        whole = self.expression if self.kind == "expression" else None
        return whole if whole and whole.callee else None

    def walk(self) -> Iterator["Stmt"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def ancestors(self) -> Iterator["Stmt"]:
        """This statement, and each that holds it."""
        yield self
        if self.parent:
            yield from self.parent.ancestors()

    def own_expressions(self) -> list[Expr]:
        found = [self.expression, self.step]
        for variable in self.declared:
            found += [variable.type.length, variable.value]
        return [expression for expression in found if expression]

    def own_nodes(self) -> Iterator[Expr]:
        """Give this statement's nodes, without those of the statements inside it."""
        for expression in self.own_expressions():
            yield from expression.walk()

    def expressions(self) -> list[Expr]:
        return [expression for inner in self.walk() for expression in inner.own_expressions()]

    def nodes(self) -> Iterator[Expr]:
        for expression in self.expressions():
            yield from expression.walk()
