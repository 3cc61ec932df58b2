"""An upper bound on `sizeof`, which holds for every architecture of one word size.

struct { u8 a; u64 b; }     at most 16: each member is given its strictest alignment
"""

from collections.abc import Callable
from typing import NamedTuple

from freeze_tool.cleanup.typeinfo import Types, integer, members
from freeze_tool.csource.syntax.nodes import CType, Expr

_NO_EFFECT_ON_SIZE = frozenset(
    {"const", "volatile", "static", "extern", "typedef", "__packed", "__user", "__rcu", "__bitwise"}
)
# Some ABIs round every struct up to a word.
_STRUCT_ALIGNMENT = 4
_DEEPEST = 16


class Size(NamedTuple):
    most: int
    alignment: int
    exact: bool


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def size_of(
    of: CType, types: Types, word_bits: int, constant: Callable[[Expr], int | None], depth: int = 0
) -> Size | None:
    def inner(part: CType) -> Size | None:
        return size_of(part, types, word_bits, constant, depth + 1)

    of = types.resolve(of)
    if depth > _DEEPEST or not of.qualifiers <= _NO_EFFECT_ON_SIZE:
        return None
    number = integer(of, word_bits)
    if number or of.kind == "pointer":
        size = (number.bits if number else word_bits) // 8
        return Size(size, size, exact=True)
    if of.kind == "array" and of.target and of.length:
        length, element = constant(of.length), inner(of.target)
        return element._replace(most=element.most * length) if element and length else None
    declared, complete = members(of.body or ())
    if of.kind not in ("struct", "union") or not (declared and complete):
        return None
    end, alignment = 0, _STRUCT_ALIGNMENT
    for member in declared:
        # A flexible array, `u64 data[]`, takes no room but is still aligned.
        flexible = member.type.kind == "array" and not member.type.length
        part = inner(member.type.target if flexible and member.type.target else member.type)
        if not part or member.type.qualifiers - _NO_EFFECT_ON_SIZE:
            return None
        start = _round_up(end, part.alignment) if of.kind == "struct" else 0
        end = max(end, start if flexible else start + part.most)
        alignment = max(alignment, part.alignment)
    return Size(_round_up(end, alignment), alignment, exact=False)
