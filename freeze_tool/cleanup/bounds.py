"""Prove that a range fits its page, for every page size and word size that Linux has.

The helpers hit a BUG_ON() if the range leaves the page, where the open-coded copy ran on. That
can be correct code, as on a compound page without highmem, so the fit has to be shown.

    if (off > PAGE_SIZE || len > PAGE_SIZE - off)       if (off + len > PAGE_SIZE)
            return;                                             return;
    memset(p + off, 0, len);    /* fits */              memset(p + off, 0, len);    /* may wrap */

`Flow` follows the function from its entry to the copy, to learn what holds there.

    if (len > 64)           two paths leave this statement:
            len = 64;           len is 64
    memset(p, 0, len);          len is some x, and x <= 64

A path gives variables symbolic values, and keeps the facts that its branches imply. A loop is not
unrolled: all that it may write is forgotten at its head. To forget is always sound.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from freeze_tool.cleanup.arithmetic import Machine, Path, Results, Sum, TooInvolved, Value
from freeze_tool.cleanup.context import Context, Effects
from freeze_tool.cleanup.nodes import Expr, Stmt, Variable
from freeze_tool.cleanup.outcome import Leave
from freeze_tool.cleanup.parser import parse_expression
from freeze_tool.cleanup.sites import Mapping, Term, offset_tokens
from freeze_tool.cleanup.typeinfo import INT, integer
from freeze_tool.cleanup.values import Evaluator, Place

_MOST_PATHS = 32
_ROUNDS_OF_RELEVANCE = 3


def relevant(context: Context, target: Stmt, wanted: Iterable[Expr]) -> list[set[Variable]]:
    """Ever larger sets of variables to follow. Leaving one out loses proofs, never soundness."""
    found = {variable for expression in wanted for variable in expression.variables()}
    # A variable on the left makes those on the right worth following.
    links: list[tuple[set[Variable], set[Variable]]] = []
    for statement in context.body.walk():
        if statement.start > target.start:
            break
        links += [({v}, v.value.variables()) for v in statement.declared if v.value]
        for node in statement.own_nodes():
            if node.kind == "assign" and (assigned := node.parts[0].bare.variable):
                links.append(({assigned}, node.variables()))
            elif node.text in ("<", ">", "<=", ">=", "=="):
                links.append((node.variables(), node.variables()))
    numbers = {v for keys, _ in links for v in keys if integer(context.types.resolve(v.type), 64)}
    sets = [found]
    for _ in range(_ROUNDS_OF_RELEVANCE):
        found = found.union(*(more for keys, more in links if keys & found & numbers))
        if found != sets[-1]:
            sets.append(found)
    return sets


def _joined(paths: Iterable[Path]) -> list[Path]:
    """Merge paths if there are too many, keeping only the facts that each group shares."""
    unique = list({(frozenset(p.values.items()), frozenset(p.facts)): p for p in paths}.values())
    if len(unique) <= _MOST_PATHS:
        return unique
    groups: dict[Hashable, list[Path]] = {}
    for path in unique:
        groups.setdefault(frozenset(path.values.items()), []).append(path)
    found = []
    # Group by equal values; if even those groups are too many, make one of all.
    for first, *rest in groups.values() if len(groups) <= _MOST_PATHS else [unique]:
        values = {k: v for k, v in first.values.items() if all(p.values.get(k) == v for p in rest)}
        found.append(Path(values, tuple(f for f in first.facts if all(f in p.facts for p in rest))))
    return found


class Flow:
    def __init__(self, evaluator: Evaluator, target: Stmt) -> None:
        self.evaluator = evaluator
        self.context = evaluator.context
        self.target = target
        self.arrived: list[Path] | None = None
        self._gotos: dict[str, list[Path]] = {}
        self._switches: list[list[Path]] = []

    def paths(self) -> list[Path]:
        self._run(self.context.body, [Path()])
        return [Path()] if self.arrived is None else self.arrived

    def _forget(self, paths: Sequence[Path], effects: Effects) -> list[Path]:
        def survives(key: Hashable) -> bool:
            if isinstance(key, Place):
                return not (effects.stores or key.variables & effects.writes)
            return key not in effects.writes

        return _joined(
            replace(path, values={k: v for k, v in path.values.items() if survives(k)})
            for path in paths
        )

    def _with_unknowns(self, paths: Sequence[Path], variables: Iterable[Variable]) -> list[Path]:
        """Give each variable one unknown on all paths, so that they still agree when joined."""
        for variable in sorted(variables, key=lambda v: v.tokens[0].start):
            if not self.context.in_memory(variable):
                value = self.evaluator.anything(self.evaluator.integer(variable.type))
                paths = [
                    p if variable in p.values else p.with_value(variable, value) for p in paths
                ]
        return list(paths)

    def _after(self, paths: Sequence[Path], expressions: Iterable[Expr]) -> list[Path]:
        effects = self.context.effects(expressions)
        return self._with_unknowns(
            self._forget(paths, effects), effects.writes & self.evaluator.tracked
        )

    def _assume(self, paths: list[Path], test: Expr | None, truth: bool) -> list[Path]:
        if test is None:
            return paths if truth else []
        node = test.bare
        if self.context.may_regroup(test):
            return self._after(paths, [test])
        effects = self.context.effects([test])
        follow = test.variables() & self.evaluator.tracked
        if follow and node.kind == "binary" and node.text in ("&&", "||"):
            # `a || b` is true if `a` is, or else as `b` is. `&&` is the mirror image.
            decides = node.text == "||"
            early = self._assume(paths, node.parts[0], decides) if truth == decides else []
            rest = self._assume(paths, node.parts[0], not decides)
            return _joined([*early, *self._assume(rest, node.parts[1], truth)])
        if follow and not effects.writes & self.evaluator.tracked:
            self.evaluator.memory_steady = not effects.stores
            paths = [p for path in paths for p in self.evaluator.assume(path, test, truth)]
        return self._after(paths, [test])

    def _assign(
        self, paths: list[Path], variable: Variable, whole: Expr, value: Expr | None
    ) -> list[Path]:
        """The paths after a variable is assigned.

        `whole` is the initialiser, or an assignment or increment whose right side is `value`.
        """
        evaluator, own = self.evaluator, [value] if value else []
        effects = self.context.effects(own)
        if whole is value:
            sign = ""
        elif value is None:
            sign = whole.text[0]  # `++` is `+ 1`
        else:
            sign = whole.text.removesuffix("=")
        untrusted = self.context.may_regroup(whole) or effects.writes & evaluator.tracked
        written = Effects({variable}, self.context.in_memory(variable))
        if untrusted or "volatile" in self.context.types.resolve(variable.type).qualifiers:
            return self._with_unknowns(self._forget(self._after(paths, own), written), [variable])

        def results(path: Path) -> Results:
            operands = [whole.parts[0], *own] if sign else own
            for after, found in evaluator.values(path, operands):
                if sign:
                    left, right = [*found, Value(Sum(1), INT)][:2]
                    yield from evaluator.binary(after, sign, left, right)
                else:
                    yield after, found[0]

        evaluator.memory_steady = not effects.stores
        of, found = evaluator.integer(variable.type), []
        for after, result in (pair for path in paths for pair in results(path)):
            for done, converted in evaluator.convert(after, result, of):
                (done,) = self._forget(self._forget([done], effects), written)
                found.append(done.with_value(evaluator.key(variable), converted))
        return _joined(found)

    def _expression(self, whole: Expr, paths: list[Path]) -> list[Path]:
        node = whole.bare
        name = self.context.standard_name(node.callee)
        if name == "BUG":
            return []
        if name == "BUG_ON" and node.arguments:
            return self._assume(paths, node.arguments[0], truth=False)
        if node.kind == "assign" or node.text in ("++", "--"):
            variable = node.parts[0].bare.variable
            macros = self.context.visible.macros
            if variable in self.evaluator.tracked and not macros(variable.name):
                value = node.parts[1] if node.kind == "assign" else None
                return self._assign(paths, variable, node, value)
        return self._after(paths, [node])

    def _label(self, label: Stmt, paths: list[Path]) -> list[Path]:
        """The paths that reach a label.

        Nothing is known at a label unless every jump to it is a plain goto from above.
        """
        body = self.context.body
        seen = sum(
            s.kind == "goto" and s.text == label.text and s.start < label.start for s in body.walk()
        )
        named = Counter(token.text for token in body.tokens)[label.text]
        pasted = any({"goto", "##"} <= {*macro.words} for macro in self.context.macros)
        # Any other mention, such as `&&label` or a goto from below, is a way in.
        if named != seen + 1 or pasted or self.context.named_by_macro(label.text):
            return [Path()]
        return _joined([*paths, *self._gotos.get(label.text, [])])

    def _invariant(self, statement: Stmt, paths: list[Path]) -> list[Path]:
        """What holds at any point between the parts of a loop or a switch."""
        for inner in statement.walk():
            owner = next((s for s in inner.ancestors() if s.kind == "switch"), statement)
            # Control can enter here from outside, with any values.
            if inner.kind == "label" or (inner.kind == "case" and owner.start < statement.start):
                return [Path()]
        effects = self.context.effects(statement.expressions())
        effects.writes |= {variable for inner in statement.walk() for variable in inner.declared}
        return self._with_unknowns(
            self._forget(paths, effects), effects.writes & self.evaluator.tracked
        )

    def _into_loop(self, loop: Stmt, before: list[Path], head: list[Path]) -> list[Path]:
        """The paths into a loop's body, where a counter that cannot wrap is not negative."""
        inside = self._assume(head, loop.expression, truth=True)
        step = loop.step.bare if loop.step else None
        counter = step.parts[0].bare.variable if step and step.text == "++" else None
        if not counter or any(s.kind in ("label", "case") for s in loop.walk()):
            return inside
        others = self.context.effects(e for e in loop.expressions() if e is not loop.step)
        first, now = ([p.values.get(counter) for p in paths] for paths in (before, inside))
        if counter in others.writes or not all(value and value.type for value in (*first, *now)):
            return inside
        # By induction: it starts at 0 or more, and the test keeps `++` from wrapping.
        if not all(v and path.proves(v.sum) for path, v in zip(before, first, strict=True)):
            return inside
        found = []
        for path, value in zip(inside, now, strict=True):
            assert value and value.type
            for non_negative in self.evaluator.given(path, value.sum):
                if not non_negative.proves(Sum(value.type.high - 1) - value.sum):
                    return inside
                found.append(non_negative)
        return found

    def _run(self, statement: Stmt, paths: list[Path]) -> list[Path]:
        """The paths that come out of a statement, given those that go in."""
        kind, test, children = statement.kind, statement.expression, statement.children
        if statement is self.target:
            self.arrived = paths
        if self.arrived is not None:
            return []
        if kind in ("block", "declaration"):
            for variable in statement.declared:
                paths = self._declare(variable, paths)
            for child in children:
                paths = self._run(child, paths)
        elif kind == "expression" and test:
            paths = self._expression(test, paths)
        elif kind == "if":
            then = self._run(children[0], self._assume(paths, test, truth=True))
            paths = self._assume(paths, test, truth=False) if self.arrived is None else []
            if len(children) > 1:
                paths = self._run(children[1], paths)
            paths = _joined([*then, *paths])
        elif kind == "ifdef":
            # Without an #else, some configuration runs no arm at all.
            skipped = [] if children[-1].tokens[0].text == "#else" else paths
            paths = _joined([*skipped, *(p for arm in children for p in self._run(arm, paths))])
        elif kind in ("loop", "do", "switch"):
            before, paths = paths, self._invariant(statement, paths)
            inside = self._into_loop(statement, before, paths) if kind == "loop" else paths
            if kind == "switch":
                self._switches.append(paths)
            # Only to look for the target: `paths` already holds at every way out.
            self._run(children[0], inside)
            if kind == "switch":
                self._switches.pop()
        elif kind == "case":
            paths = self._switches[-1] if self._switches else [Path()]
        elif kind == "label":
            paths = self._label(statement, paths)
        elif kind in ("goto", "jump"):
            self._gotos.setdefault(statement.text, []).extend(paths)
            paths = []
        return paths

    def _declare(self, variable: Variable, paths: list[Path]) -> list[Path]:
        paths = self._forget(paths, Effects({variable}))
        value = None if variable.is_static else variable.value
        if variable.type.length:
            paths = self._after(paths, [variable.type.length])
        if variable not in self.evaluator.tracked:
            return self._after(paths, [value] if value else [])
        if value:
            return self._assign(paths, variable, value, value)
        return self._with_unknowns(paths, [variable])


# The proof, on each path that reaches the copy.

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
    """Say for each path whether the range "fits", "reaches the end" of the page or is "unknown"."""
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
    """Raise `Leave` unless the range is proved to fit.

    A length of `PAGE_SIZE - offset` needs no bound on the offset: the assertion cannot fire,
    and the helper does the same arithmetic as the code that it replaces.
    """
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
        """Try the cheapest proof first: the call alone, then the function with more variables."""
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
