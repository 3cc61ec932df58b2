"""Merge both sides' statements in a region where their changes meet. Any doubt gives None.

    base     open(f);  read(f, n);  close(f);
    left     open(f);  if (!n) return;  read(f, n);  close(f);
    right    open(f);  read(f, n, 0);  sync(f);  close(f);
    result   open(f);  if (!n) return;  read(f, n, 0);  sync(f);  close(f);

Each statement of the base, and each gap between two, is settled on its own. It is a doubt if both
sides put code in one gap, or if one adds code beside code that the other removed.
"""

import re
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

from freeze_tool.csource import lexer
from freeze_tool.csource.items import tokens_of
from freeze_tool.csource.statements import Atom, Statement, atoms, code_of, join, keys
from freeze_tool.merge.guards import closer, is_pure
from freeze_tool.merge.outline import Region, Statements, nesting, patched
from freeze_tool.merge.successors import Lineage
from freeze_tool.support import linediff
from freeze_tool.support.linediff import Hunk, Pair

# These match tokens with a space between each two.
_NOTHING = r"(?:\{ \} |do \{ \} while \( 0 \) |(?:\( )?\( void \) 0 (?:\) )?)?"
_EMPTY_MACRO = re.compile(rf"# define \w+ \( [^()]*\) {_NOTHING}\(\)\s*")
_UNUSED = re.compile(r"\( void \) \w+ ;")
_DECLARATION = re.compile(r"(?!(?:return|goto|else|do|case)\b)\w+ (?:[\w*]+ )+(?:= (.*) )?;")
_READS_MEMORY = re.compile(r"->|\[|(?:^|[^\w)] )\* [\w(]|\) \* \w|[/%]")
_TYPE_WORDS = {"const", "void", "char", "short", "int", "long", "unsigned", "signed", "size_t"}
IsInert = Callable[[Statement], bool]


def _reach(hunk: Hunk, old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """Find all the places where an edit could equally be said to be, since tokens repeat."""
    start, end, i, j = hunk.start, hunk.end, hunk.new_start, hunk.new_end
    if start != end and i != j:
        return start, end
    text, low, high = (new, i, j) if start == end else (old, start, end)
    left = right = 0
    while low - left > 0 and text[low - left - 1] == text[high - left - 1]:
        left += 1
    while high + right < len(text) and text[low + right] == text[high + right]:
        right += 1
    return start - left, end + right


def _includes(theirs: Hunk, their_text: Sequence[str], ours: Hunk, text: Sequence[str]) -> bool:
    """Say whether their edit is ours, but for tokens beside it that they swap one for one."""
    before, after = ours.start - theirs.start, theirs.end - ours.end
    if before < 0 or after < 0 or len(their_text) != before + len(text) + after:
        return False
    return their_text[before : before + len(text)] == text and (bool(text) or not their_text)


def merge_statement(base: Statement, ours: Statement, theirs: Statement) -> str | None:
    """Merge two edits of one statement, if an untouched token stands between them.

    base     copy(dst, src, n);
    left     copy(dst, src, min(n, cap));
    right    copy(out, src, n);
    result   copy(out, src, min(n, cap));
    """
    if ours.key in (base.key, theirs.key):
        return theirs.text
    if theirs.key == base.key:
        return ours.text
    sides = [atoms(statement.text) for statement in (base, ours, theirs)]
    b, k, t = ([atom.key for atom in side] for side in sides)
    their_hunks = linediff.hunks(b, t)
    position = {old: new for new, old in linediff.matches(b, t).items()}
    result: list[Atom] = list(sides[2])
    for hunk in reversed(linediff.hunks(b, k)):
        new = k[hunk.new_start : hunk.new_end]
        if any(_includes(h, t[h.new_start : h.new_end], hunk, new) for h in their_hunks):
            continue
        low, high = _reach(hunk, b, k)
        if any(a <= high and low <= z for a, z in (_reach(h, b, t) for h in their_hunks)):
            return None
        at = position.get(hunk.start, len(t))
        result[at : at + hunk.end - hunk.start] = sides[1][hunk.new_start : hunk.new_end]
    tail = theirs.text[sum(len(atom.lead + atom.text) for atom in sides[2]) :]
    for gap in ("", " "):
        text = "".join((atom.lead or gap) + atom.text for atom in result) + tail
        if [atom.key for atom in atoms(text)] == [atom.key for atom in result]:
            return text if not gap or base.kind == "code" else None
    return None


def is_declaration(statement: Statement) -> bool:
    return bool(_DECLARATION.fullmatch(code_of(statement)))


def is_inert(statement: Statement, names: Set[str], lineage: Lineage) -> bool:
    """Say whether a statement of a function cannot matter to added lines that use `names`.

        base     n = read(p);  use(p, n);
        left     n = read(p);  if (!n) return;  use(p, n);
        right    n = read(p);  TRACE("%d", n);  use(p, n);

    Two additions at one place are a conflict, since their order is anyone's guess. But if a build
    can define `TRACE` as nothing, either order is right. The same goes for an `assert`, and for a
    local variable that the added lines have nothing to do with.
    """
    code = code_of(statement)
    if statement.kind != "code":
        return statement.kind == "comment"
    tokens = tuple(tokens_of([statement]))
    if declaration := _DECLARATION.fullmatch(code):
        # A read through a pointer, or a division, may be just what the left side's test protects.
        value = tokens[tokens.index("=") + 1 : -1] if declaration[1] else ()
        is_plain = is_pure(value) and not _READS_MEMORY.search(declaration[1] or "")
        return is_plain and names.isdisjoint(set(filter(str.isidentifier, tokens)) - _TYPE_WORDS)
    return is_assertion_or_trace(statement, lineage)


def is_assertion_or_trace(statement: Statement, lineage: Lineage) -> bool:
    """Say whether a statement is one that a build may leave out, or only marks a name unused."""
    tokens = tuple(tokens_of([statement]))
    if tokens[1:2] == ("(",) and tokens[closer(tokens, 1) + 1 :] == (";",):
        macros = lineage.macros(tokens[0])
        is_assertion = tokens[0] == "assert" or tokens[0].lower().endswith("static_assert")
        return is_assertion or any(_EMPTY_MACRO.fullmatch(macro.code) for macro in macros)
    return bool(_UNUSED.fullmatch(code_of(statement)))


class MergedStatement(NamedTuple):
    """One statement of the merged text, with the index of each statement that it is made from."""

    text: str
    left: int | None = None
    right: int | None = None


class _Script:
    """What one side did to each statement of the base, and what it put in the gap before each."""

    def __init__(
        self, base: Statements, side: Statements, steps: Sequence[Hunk], is_inert: IsInert
    ) -> None:
        self.side, self.is_inert = side, is_inert
        self.became: dict[int, int | None] = {}
        self.before: dict[int, list[int]] = {}
        self.cut: set[int] = set()
        """The gaps in and beside code that it removed."""
        for step in steps:
            if isinstance(step, Pair):
                self.became[step.start] = step.new_start
                continue
            self.became |= dict.fromkeys(range(step.start, step.end))
            self.before.setdefault(step.start, []).extend(range(step.new_start, step.new_end))
            removed = [s for s in base[step.start : step.end] if s.kind != "comment"]
            if removed and not all(map(is_inert, [*removed, *side[step.new_start : step.new_end]])):
                self.cut.update(range(step.start, step.end + 1))

    def added(self, gap: int) -> list[Statement]:
        """List the code in a gap, without comments."""
        every = (self.side[at] for at in self.before.get(gap, []))
        return [statement for statement in every if statement.kind != "comment"]


def _merge_gap(gap: int, ours: _Script, theirs: _Script) -> list[MergedStatement] | None:
    """Decide what goes between two statements of the base."""
    mine = [MergedStatement(ours.side[at].text, left=at) for at in ours.before.get(gap, [])]
    other = [MergedStatement(theirs.side[at].text, right=at) for at in theirs.before.get(gap, [])]
    our_code, their_code = ([s.key for s in side.added(gap)] for side in (ours, theirs))
    if our_code and their_code:
        if our_code == their_code:
            return other
        # The left side took the right side's lines, and then put its own above or below them.
        # An `#endif` or a brace that closes a block of the left side's own is not the right side's.
        is_whole = sum(map(nesting, their_code)) in (0, sum(map(nesting, our_code)))
        if is_whole and their_code in (our_code[: len(their_code)], our_code[-len(their_code) :]):
            return mine if (gap in ours.cut) == (gap in theirs.cut) else None
        if gap in ours.cut | theirs.cut:
            return None
        # The left side's block ends with the statement that it was put around.
        if all(nesting(key) < 0 for key in our_code):
            return [*mine, *other]
        # A whole conditional of the left side's stays outside one that the right side ends there.
        is_conditional = our_code[0].startswith("# if") and not sum(map(nesting, our_code))
        if is_conditional and all(key.startswith("# endif") for key in their_code):
            return [*other, *mine]
        if sum(map(nesting, our_code)) or set(our_code) & set(their_code):
            return None
        if not all(map(theirs.is_inert, theirs.added(gap))):
            return None
        # Declarations lead a block. An `assert` may hold only once the left side's test has passed.
        return [*other, *mine] if all(map(is_declaration, theirs.added(gap))) else [*mine, *other]
    if (our_code and gap in theirs.cut) or (their_code and gap in ours.cut):
        return None
    # A comment that both added is written once.
    known = keys(join(part.text for part in other))
    return [*other, *(part for part in mine if keys(part.text)[0] not in known)]


def _depth(text: str) -> int:
    return lexer.mask(text).count("{") - lexer.mask(text).count("}")


def _braces_add_up(
    sides: tuple[Statements, Statements, Statements],
    region: Region,
    merged: Sequence[MergedStatement],
) -> bool:
    """Check the braces, since both sides may have removed a block by a different brace."""
    base, span = sides[0], (region.start, region.end)
    was, ours, theirs = (
        _depth("".join(statement.text for statement in patched(base, side, hunks, *span)))
        for side, hunks in zip(sides, ((), region.ours, region.theirs), strict=True)
    )
    depth = _depth("".join(part.text for part in merged))
    return depth == ours + theirs - was or depth == ours == theirs


def merge_region(
    sides: tuple[Statements, Statements, Statements], region: Region, at: int, is_inert: IsInert
) -> list[MergedStatement] | None:
    """Merge a region whose hunks are refined, and which starts `at` on the right."""
    base, left, right = sides
    ours = _Script(base, left, region.ours, lambda statement: False)
    theirs = _Script(base, right, region.theirs, is_inert)
    result: list[MergedStatement] = []
    for index in range(region.start, region.end + 1):
        if (inserted := _merge_gap(index, ours, theirs)) is None:
            return None
        result += inserted
        at += len(theirs.before.get(index, []))
        if index == region.end:
            break
        other = theirs.became.get(index, at)
        at += other is not None
        if index not in ours.became:
            if other is not None:
                result.append(MergedStatement(right[other].text, right=other))
            continue
        mine = ours.became[index]
        if mine is not None and other is not None:
            if (text := merge_statement(base[index], left[mine], right[other])) is None:
                return None
            result.append(MergedStatement(text, mine, other))
        elif mine is not None or (other is not None and right[other].key != base[index].key):
            return None  # One side removed what the other edited.
    return result if _braces_add_up(sides, region, result) else None
