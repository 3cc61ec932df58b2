"""Decide, for each mapping of a function, between spatch's rewrite and a reason to leave it.

The guards reason about the arguments that they expect the helper to get:

    memcpy(p + a + b, src, n)       page, `a + b`, src, n

spatch's call is taken only if it has exactly those, so no unchecked rewrite gets through.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from freeze_tool.cleanup import spatch
from freeze_tool.cleanup.bounds import check_bound
from freeze_tool.cleanup.context import Context
from freeze_tool.cleanup.guards import check_pointer, check_section, is_flush
from freeze_tool.cleanup.headers import Visible, is_public
from freeze_tool.cleanup.nodes import Expr, Stmt, Unreadable
from freeze_tool.cleanup.outcome import Leave
from freeze_tool.cleanup.parser import Function, conditions_at, function_names, parse_expression
from freeze_tool.cleanup.sites import (
    DESTINATION,
    SOURCE,
    Mapping,
    offset_terms,
    offset_tokens,
    read_mapping,
)
from freeze_tool.cleanup.spatch import SIGNATURES, Helper
from freeze_tool.cleanup.typeinfo import Types, is_byte
from freeze_tool.csource import lexer
from freeze_tool.csource.tokens import code_tokens

_ZEROS = (("0",), ("0x0",), ("0x00",), ("'\\0'",))
Words = tuple[str, ...]
Ask = Callable[[str, Function], spatch.SpatchOutput]


@dataclass(frozen=True)
class CertainRewrite:
    """A rewrite that is certain."""

    function: Function
    body: Stmt
    mappings: Sequence[Mapping]
    helper: Helper
    call: str
    flush: Stmt | None
    """One that the helper makes redundant."""


@dataclass
class Candidates:
    """The mappings of one function, by their operation, and why the others cannot qualify."""

    function: Function
    body: Stmt | None = None
    operations: dict[Stmt, list[Mapping]] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)
    """By the offset of the mapping."""

    @classmethod
    def read(cls, function: Function, offsets: Sequence[int]) -> "Candidates":
        try:
            body = function.parse()
        except Unreadable as error:
            reason = f"could not parse this function: {error}"
            return cls(function, reasons=dict.fromkeys(offsets, reason))
        candidates = cls(function, body)
        for offset in offsets:
            try:
                mapping = read_mapping(body, offset)
                candidates.operations.setdefault(mapping.operation, []).append(mapping)
            except Leave as reason_to_leave:
                candidates.reasons[offset] = str(reason_to_leave)
        return candidates

    @property
    def scripts(self) -> set[str]:
        return {_script(found[0]) for found in self.operations.values()}


def _script(mapping: Mapping) -> str:
    return spatch.FOLIO_SCRIPT if mapping.is_folio else spatch.PAGE_SCRIPT


class Planner:
    """Collects the rewrites of one file."""

    def __init__(self, visible: Visible, helpers: dict[str, Helper], ask: Ask) -> None:
        self.visible = visible
        self.helpers = helpers
        self.ask = ask
        self.sites: list[CertainRewrite] = []
        self._types = Types(visible)

    def add(self, candidates: Candidates) -> dict[int, str]:
        """Adds the function's sites, and gives the reasons for the mappings that stay."""
        reasons = dict(candidates.reasons)
        if not candidates.body:
            return reasons
        context = Context(candidates.body, self.visible, self._types)
        for found in candidates.operations.values():
            try:
                self.sites.append(self._site(candidates.function, context, found))
            except (Leave, Unreadable, RecursionError) as error:
                text = str(error) if isinstance(error, Leave) else "could not parse what it uses"
                prefix = "in a copy between mappings: " if len(found) > 1 else ""
                reasons |= {m.call.tokens[0].start: prefix + text for m in found}
        return reasons

    def _site(self, function: Function, context: Context, found: list[Mapping]) -> CertainRewrite:
        site = sorted(found, key=lambda mapping: mapping.side)
        helper = self._helper(site)
        if any(arm.argument == "0" for arm in conditions_at(function.source, site[0].unmap.start)):
            raise Leave("the code is under #if 0")
        self._check_names(site, helper, context)
        for mapping in site:
            check_section(mapping, site, context)
            check_pointer(mapping, context)
        # The helper takes the operation's arguments, with a page and an offset for each address.
        expected = [[argument.words] for argument in site[0].arguments]
        offsets = []
        for mapping in site:
            check_bound(mapping, terms := offset_terms(mapping, context), context)
            offsets.append(tuple(token.text for token in offset_tokens(terms)))
            expected[mapping.side] = [mapping.page.words, offsets[-1]]
        if helper.name == "memzero_page":
            del expected[1]
        given = self._rewritten(function, site[0], helper, [a for some in expected for a in some])
        arguments = [_unwrapped(words) if words in offsets else words for words in given]
        if "buffer" in (roles := SIGNATURES[helper.name]):
            place = roles.index("buffer")
            arguments[place] = self._cast(arguments[place], site[0], helper)
        call = f"{helper.name}({', '.join(map(' '.join, arguments))})"
        return CertainRewrite(
            function, context.body, site, helper, call, _flush(function, site, helper)
        )

    def _helper(self, site: Sequence[Mapping]) -> Helper:
        first, operation = site[0], site[0].operation.call
        assert operation
        unit = "folio" if first.is_folio else "page"
        if operation.callee == "memset":
            zero = first.arguments[1].words in _ZEROS and "memzero_page" in self.helpers
            name = f"{'memzero' if zero else 'memset'}_{unit}"
        elif len(site) == 1:
            name = f"memcpy_{'from' if first.side == SOURCE else 'to'}_{unit}"
        else:
            name = "memcpy_page"
        if any(m.is_folio for m in site) and (len(site) > 1 or operation.callee == "memset"):
            raise Leave("only a copy between a folio and a buffer is rewritten")
        if name not in self.helpers:
            zero = operation.callee == "memset" and first.arguments[1].words in _ZEROS
            wanted = f"memzero_page() or {name}()" if zero else f"{name}()"
            raise Leave(f"this tree has no {wanted}")
        return self.helpers[name]

    def _check_names(self, site: Sequence[Mapping], helper: Helper, context: Context) -> None:
        visible, first = self.visible, site[0]
        if is_public(visible.path) and visible.path in visible.headers.reached(helper.header):
            raise Leave(f"this header is part of what defines {helper.name}()")
        calls = [c for m in site for c in (m.call, m.operation.call, m.unmap.call) if c]
        private = (
            text for path, text in visible.files_containing(helper.name) if not is_public(path)
        )
        defined = {name for text in private for name in function_names(text)}
        flushes = ("flush_dcache_page", "flush_dcache_folio")
        for name in (helper.name, *(call.callee for call in calls), *flushes):
            if (
                name in defined
                or not context.standard_name(name)
                or name in first.arguments[0].scope
            ):
                raise Leave(f"`{name}` has a meaning of its own here")
        copies = first.operation.call and first.operation.call.callee == "memcpy"
        if len(site) == 1 and copies and _is_mapped(first.buffer, context.body):
            raise Leave("the other side of the copy is a mapping that stays")

    def _rewritten(
        self, function: Function, first: Mapping, helper: Helper, expected: list[Words]
    ) -> list[Words]:
        """The arguments of spatch's call, if it is the one that the guards have judged."""
        answer = self.ask(_script(first), function)
        if answer.problem:
            raise Leave(answer.problem)
        # spatch keeps the number and the order of the calls, so they pair up by position.
        tokens = code_tokens(function.source, function.start, function.end)
        before = [tokens[i].start for i, _ in spatch.calls_in([token.text for token in tokens])]
        after = dict(zip(before, answer.calls, strict=False))
        call = _parse(after.get(first.operation.start, ()))
        given = [a.words for a in call.arguments] if call and call.callee == helper.name else []
        if len(before) != len(answer.calls) or given != expected:
            raise Leave("the semantic patch does not match this form")
        return given

    def _cast(self, words: Words, mapping: Mapping, helper: Helper) -> Words:
        """Cast a buffer if need be: memcpy() takes any pointer, but most helpers take `char *`."""
        buffer = mapping.buffer
        if helper.takes_any_pointer or is_byte(self._types.pointee(self._types.of(buffer))):
            return words
        const = ("const",) if mapping.side == DESTINATION else ()
        cast = ("(", *const, "char", "*", ")")
        has_macro = any(map(self.visible.macros, words))
        if has_macro or buffer.kind in ("binary", "ternary", "assign"):
            return (*cast, "(", *words, ")")
        return (*cast, *words)


def _parse(words: Sequence[str]) -> Expr | None:
    """The expression that these tokens spell, if they are exactly one."""
    return parse_expression([token for word in words for token in code_tokens(word)])


def _unwrapped(words: Words) -> Words:
    """An offset without the parentheses that it needed beside its pointer."""
    whole = _parse(words)
    return whole.bare.words if whole and whole.bare.text != "," else words


def _is_mapped(buffer: Expr, body: Stmt) -> bool:
    """Whether a buffer is, or is ever assigned from, a mapping."""
    variables = buffer.variables()
    sources = [v.value for v in variables if v.value]
    sources += [n for n in body.nodes() if n.kind == "assign" and n.parts[0].variable in variables]
    return any(n.callee.startswith("kmap") for whole in (buffer, *sources) for n in whole.walk())


def _flush(function: Function, site: Sequence[Mapping], helper: Helper) -> Stmt | None:
    """The flush that follows the operation with only unmaps in between, if the helper has it."""
    first = site[0]
    block = first.operation.parent.children if first.operation.parent else ()
    following = block[block.index(first.operation) + 1 :]
    flush = next((s for s in following if all(s is not m.unmap for m in site)), None)
    if first.side == SOURCE or not (flush and flush.call and is_flush(flush, first)):
        return None
    # A comment on the flush would be left with nothing to describe.
    start = block[block.index(flush) - 1].end
    around = function.source[start : function.source.find("\n", flush.end) + 1 or None]
    return flush if flush.call.callee == helper.flush and not lexer.comments(around) else None
