"""The proof that a range fits, for every page size and word size that Linux has.

The helpers hit a BUG_ON() if the range leaves the page, where the open-coded copy ran on. That
can be correct code, as on a compound page without highmem, so the fit has to be shown.

    if (off > PAGE_SIZE || len > PAGE_SIZE - off)       if (off + len > PAGE_SIZE)
            return;                                             return;
    memset(p + off, 0, len);    /* fits */              memset(p + off, 0, len);    /* may wrap */
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from freeze_tool.cleanup.arithmetic import Machine, Path, TooInvolved, Value
from freeze_tool.cleanup.context import Context
from freeze_tool.cleanup.flow import Flow, relevant
from freeze_tool.cleanup.linear import Sum
from freeze_tool.cleanup.outcome import Leave
from freeze_tool.cleanup.sites import Mapping, Term, offset_tokens
from freeze_tool.cleanup.values import Evaluator
from freeze_tool.csource.syntax.expressions import parse_expression
from freeze_tool.csource.syntax.nodes import Expr

# The smallest and largest pages first: a proof that fails mostly fails there.
MACHINES = tuple(Machine(shift, bits) for shift in (12, 18, 13, 14, 15, 16) for bits in (64, 32))


def _same_address(path: Path, difference: Sum, machine: Machine) -> bool:
    if not difference.terms:
        return difference.constant % (1 << machine.word_bits) == 0
    return path.proves(difference, -difference)


def _verdicts(
    evaluator: Evaluator,
    paths: Sequence[Path],
    mapping: Mapping,
    terms: Sequence[Term],
    whole: Expr,
) -> set[str]:
    """For each path: "fits", "reaches the end" (of the page, wherever it starts) or "unknown"."""
    machine, found = evaluator.machine, set()
    separate = terms if len(terms) > 1 else ()
    wanted = [whole, mapping.arguments[2], *(term for _, term in separate)]
    evaluator.memory_steady = not evaluator.context.effects(mapping.arguments).stores
    for start in paths:
        size = Value(Sum(machine.page_size), machine.word)
        if mapping.is_folio:
            start, size = evaluator.folio_size(start, mapping.page)
        for path, (offset, length, *parts) in evaluator.values(start, wanted):
            # `p + a + b` adds to a pointer twice; `a + b` alone may wrap in a narrower type.
            total = Sum() if separate else offset.sum
            for (sign, _), part in zip(separate, parts, strict=True):
                total += part.sum if sign == "+" else -part.sum
            typed = all(value.type for value in (offset, length, *parts))
            end = offset.sum + length.sum
            # A folio helper maps the offset itself, so it must not be one past the end.
            moved = mapping.is_folio and [t for _, t in terms] not in ([], [mapping.call.parts[2]])
            spare = 1 if moved else 0
            if not typed or not _same_address(path, total - offset.sum, machine):
                return {"unknown"}
            if path.proves(offset.sum, length.sum, size.sum - end, size.sum - offset.sum - spare):
                found.add("fits")
            elif not mapping.is_folio and _same_address(path, size.sum - end, machine):
                found.add("reaches the end")
            else:
                return {"unknown"}
    return found


def check_bound(mapping: Mapping, terms: Sequence[Term], context: Context) -> None:
    """A length of `PAGE_SIZE - offset` needs no bound on the offset: the assertion cannot fire,
    and the helper does the same arithmetic as the code that it replaces."""
    length = mapping.arguments[2]
    offset = parse_expression(offset_tokens(terms), length.scope)
    if offset is None or any(map(context.may_regroup, (offset, length))):
        raise Leave("bound not shown: a macro in the offset or the length is not one operand")
    used = offset.variables() | length.variables()
    if context.effects(mapping.arguments).writes & used:
        raise Leave("bound not shown: an argument changes what the offset or the length is made of")
    wanted = [offset, length, *([mapping.page] if mapping.is_folio else [])]
    choices = relevant(context, mapping.operation, wanted)

    def attempts(machine: Machine) -> Iterator[set[str]]:
        """The cheapest first: the call alone, then the function with ever more variables."""
        for tracked in (None, *choices):
            evaluator = Evaluator(machine, context, choices[0] if tracked is None else tracked)
            with suppress(TooInvolved):
                paths = [Path()] if tracked is None else Flow(evaluator, mapping.operation).paths()
                verdicts = _verdicts(evaluator, paths, mapping, terms, offset)
                # Only the function can show that an offset is never inside the page.
                if tracked is not None or verdicts == {"fits"}:
                    yield verdicts

    reached = False
    for machine in MACHINES:
        verdicts = next((found for found in attempts(machine) if "unknown" not in found), None)
        if verdicts is None or verdicts == {"reaches the end"}:
            where = f" with {machine.word_bits}-bit words and {machine.page_size >> 10} KiB pages"
            raise Leave("bound not shown" + ("" if machine == MACHINES[0] else where))
        reached |= bool(verdicts)
    if not reached:
        raise Leave("bound not shown: no path leads to the operation")
