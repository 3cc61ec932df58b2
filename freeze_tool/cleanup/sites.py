"""Find each call that maps a page, with the one operation that uses it and its unmap.

A site has these three parts:

    p = kmap(page) + 8;         statement; the call is kmap(page), the address kmap(page) + 8
    memcpy(buf, p + n, len);    operation; the side is SOURCE, and the offset terms are 8 and n
    kunmap(page);               unmap
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from freeze_tool.cleanup.context import Context
from freeze_tool.cleanup.nodes import UNKNOWN, CType, Expr, Stmt, Variable
from freeze_tool.cleanup.outcome import Leave
from freeze_tool.cleanup.parser import Function, function_at
from freeze_tool.cleanup.typeinfo import is_byte
from freeze_tool.csource import lexer
from freeze_tool.csource.lexer import Token
from freeze_tool.csource.tokens import directive_at

MAPPING = re.compile(
    r"(?<![\w$.>])kmap(?:_atomic(?:_prot|_pfn)?|_local_(?:page(?:_\w+)?|folio|pfn(?:_prot)?))?"
    r"(?=\s*\()"
)
_RETURN_TYPE = re.compile(r"void\s*(?:\w+\s*)?\*\s*$")


def find_mappings(text: str) -> Iterator[tuple[int, Function | None]]:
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


UNMAPS = {
    "kmap": "kunmap",
    "kmap_atomic": "kunmap_atomic",
    "kmap_local_page": "kunmap_local",
    "kmap_local_folio": "kunmap_local",
}
# The positions of memcpy()'s arguments.
DESTINATION, SOURCE = 0, 1
_VOID = CType("named", "void")
Term = tuple[str, Expr]
"""A sign, and what is added to an address or taken from it."""


@dataclass(frozen=True)
class Mapping:
    call: Expr
    statement: Stmt
    pointer: Variable | None
    address: Expr
    """What the pointer is given; without a pointer, the call itself."""
    operation: Stmt
    side: int
    """Which argument of the operation is in the mapping: DESTINATION or SOURCE."""
    unmap: Stmt

    @property
    def page(self) -> Expr:
        return self.call.arguments[0]

    @property
    def is_folio(self) -> bool:
        return self.call.callee == "kmap_local_folio"

    @property
    def arguments(self) -> tuple[Expr, ...]:
        assert self.operation.call
        return self.operation.call.arguments

    @property
    def buffer(self) -> Expr:
        """The other side of a copy."""
        return self.arguments[SOURCE if self.side == DESTINATION else DESTINATION]

    def siblings(self, first: Stmt, last: Stmt) -> Sequence[Stmt]:
        """The statements strictly between two of this block."""
        assert self.statement.parent
        return [s for s in self.statement.parent.children if first.start < s.start < last.start]


def _is_operation(statement: Stmt) -> bool:
    call = statement.call
    return bool(call and call.callee in ("memcpy", "memset") and len(call.arguments) == 3)


def _base(address: Expr) -> Expr:
    """What an address is an offset from."""
    node = address.bare
    if node.kind == "cast" or (node.kind == "binary" and node.text in ("+", "-")):
        return _base(node.parts[0])
    if (node.kind, node.text) == ("unary", "&") and node.parts[0].kind == "index":
        return _base(node.parts[0].parts[0])
    return node


def assignment(statement: Stmt) -> tuple[Variable, Expr] | None:
    """The two sides of a statement that only assigns to a local variable."""
    whole = statement.expression if statement.kind == "expression" else None
    if whole and whole.text == "=" and whole.parts[0].variable:
        return whole.parts[0].variable, whole.parts[1]
    return None


def _pointer_and_address(statement: Stmt, call: Expr) -> tuple[Variable | None, Expr]:
    candidates = [assignment(statement), *((v, v.value) for v in statement.declared if v.value)]
    for candidate in filter(None, candidates):
        if _base(candidate[1]) is call:
            return candidate
    if _is_operation(statement):
        return None, call
    if statement.text == "return":
        raise Leave("the mapping is used in a return value")
    raise Leave("the address goes elsewhere than to a local pointer, memcpy() or memset()")


def _unmaps(statement: Stmt, call: Expr, pointer: Variable | None) -> bool:
    unmap = statement.call
    if not unmap or unmap.callee != UNMAPS[call.callee] or len(unmap.arguments) != 1:
        return False
    # kunmap() takes the page, and the others take the address.
    if call.callee == "kmap":
        return unmap.arguments[0].words == call.arguments[0].words
    return pointer is not None and unmap.arguments[0].variable is pointer


def _describe_use(statement: Stmt, use: Expr) -> str:
    """What is done with the pointer, for a reason."""
    for node in reversed(list(statement.nodes())):
        if node.kind == "call" and any(_base(argument) is use for argument in node.arguments):
            if node.callee not in ("memcpy", "memset"):
                return f"the pointer is passed to {''.join(node.parts[0].words)}()"
            if not _is_operation(statement):
                return f"{node.callee}() is not a plain statement in the mapping's block"
    return "the pointer is used for something other than one copy or fill"


def _call_at(body: Stmt, offset: int) -> tuple[Stmt, Expr]:
    for statement in body.walk():
        for node in statement.own_nodes():
            if node.callee and node.tokens[0].start == offset:
                return statement, node
    raise Leave("the mapping is inside an expression that is not plain C")


def _side(statement: Stmt, use: Expr) -> int:
    """Which argument of a copy or fill this use of the pointer is the base of."""
    if _is_operation(statement) and statement.call:
        sides = (DESTINATION, SOURCE) if statement.call.callee == "memcpy" else (DESTINATION,)
        for side in sides:
            if _base(statement.call.arguments[side]) is use:
                return side
    raise Leave(_describe_use(statement, use))


def read_mapping(body: Stmt, offset: int) -> Mapping:
    """The mapping at a place in the file, if it has the shape of a site."""
    statement, call = _call_at(body, offset)
    arity = 2 if call.callee == "kmap_local_folio" else 1
    if call.callee not in UNMAPS or len(call.arguments) != arity:
        raise Leave(f"no helper stands for this {call.callee}()")
    pointer, address = _pointer_and_address(statement, call)
    block = statement.parent
    # The parser wraps a `for` and its first clause in a block that is not in the source.
    plain = block and block.kind == "block" and block.text != "for"
    following = [s for s in block.children if s.start > statement.start] if block and plain else []
    unmap = next((s for s in following if _unmaps(s, call, pointer)), None)
    if not unmap:
        later = [s for s in body.walk() if s.start > statement.start]
        if any(_unmaps(s, call, pointer) for s in later):
            raise Leave("paths may unmap differently: the unmap is in another block")
        raise Leave(f"no matching {UNMAPS[call.callee]}() follows the mapping")
    uses = [
        (inner, node)
        for inner in (statement, *following[: following.index(unmap)])
        for node in inner.nodes()
        if (node.variable is pointer and node.tokens[0].start > offset if pointer else node is call)
    ]
    sides = [_side(inner, use) for inner, use in uses]
    if len(uses) != 1:
        many = "the pointer is used by more than one copy or fill, or for both sides of one"
        raise Leave(many if uses else "nothing is copied or filled through the pointer")
    return Mapping(call, statement, pointer, address, uses[0][0], sides[0], unmap)


def offset_terms(mapping: Mapping, context: Context) -> list[Term]:
    """What is added to the start of the page or folio, in bytes."""
    terms: list[Term] = []

    def follow(address: Expr) -> CType:
        """Collects the terms, and gives the type that the address points to."""
        node = address.bare
        if node is mapping.call:
            terms.extend(("+", start) for start in node.arguments[1:] if start.words != ("0",))
            return _VOID
        if node.kind == "name":
            follow(mapping.address)
            return pointee(mapping.pointer.type if mapping.pointer else UNKNOWN)
        if node.kind == "cast":
            follow(node.parts[0])
            return pointee(node.type)
        base, term = node.parts if node.kind == "binary" else node.parts[0].parts
        if not is_byte(element := follow(base)):
            raise Leave("the offset is scaled by a type that is not known to be a byte")
        terms.append(("-" if node.text == "-" else "+", term))
        return element

    def pointee(of: CType) -> CType:
        if context.types.resolve(of).kind != "pointer":
            raise Leave("the address is held in a type that is not known to be a pointer")
        return context.types.pointee(of)

    follow(mapping.arguments[mapping.side])
    if terms and terms[0][0] == "-":
        raise Leave("bound not shown: the offset is taken from the start of the page")
    return terms


def offset_tokens(terms: Sequence[Term]) -> list[Token]:
    joined = [token for sign, term in terms for token in (Token("punct", sign, -1), *term.tokens)]
    return joined[1:] or [Token("number", "0", -1)]
