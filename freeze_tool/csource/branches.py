"""Find which branches of a file's conditionals hold some lines, and what gets them compiled.

    #ifdef CONFIG_A
    #else
    # if BITS_PER_LONG == 32
        x = 1;
    # endif
    #endif

The assignment is compiled if `!(defined(CONFIG_A)) && (BITS_PER_LONG == 32)`. One way to make that
true is to leave CONFIG_A undefined and to define BITS_PER_LONG as 32.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.condition import UNDEFINED, Macro, Macros, simplify
from freeze_tool.csource.lexer import Directive
from freeze_tool.support.text import line_at

_TESTS_OPTION = re.compile(r"\bIS_(?:ENABLED|BUILTIN|REACHABLE|MODULE)(?=\s*\()")
_MOST_TRIES = 2000


def with_plain_tests(text: str) -> str:
    """Write the kernel's IS_ENABLED(CONFIG_X), and the macros like it, as defined(CONFIG_X)."""
    return _TESTS_OPTION.sub("defined", text)


@dataclass(frozen=True)
class Stretch:
    """Lines of one file that are all compiled, or none, since they stand in the same branch."""

    path: str
    lines: tuple[int, ...]
    within: range
    """The lines of the whole branch, or of the whole file."""
    conditions: tuple[str, ...]
    """All of these must hold. They are written as what follows `#if`."""

    @property
    def condition(self) -> str:
        return " && ".join(f"({each})" for each in self.conditions)

    def solve(self, fixed: Macros) -> Macros | None:
        """Values for the other tested macros that get the lines compiled, if there are any."""
        tested = groups.tested(Directive("if", self.condition, 0, 0, 0))
        names = [name for name in dict.fromkeys(tested) if name not in fixed]
        attempts = _settings(self.condition, names, fixed) if self.conditions else iter([{}])
        for found in islice(attempts, _MOST_TRIES):
            if found is not None:
                return {name: macro for name, macro in found.items() if name not in fixed}
        return None

    @cached_property
    def macros(self) -> Macros | None:
        return self.solve({})


def _settings(condition: str, names: Sequence[str], chosen: Macros) -> Iterator[Macros | None]:
    """Try values for `names` in turn. Each dead end yields None, so that a caller can give up."""
    truth = simplify(condition, chosen).truth if chosen else None
    if truth is False:
        yield None
    elif truth or not names:
        # What is still unknown is up to the compiler, such as __has_attribute(x).
        yield chosen
    else:
        numbers = [int(digits) for digits in re.findall(r"\b(\d+)[uUlL]*\b", condition)]
        values = dict.fromkeys([1, *numbers, *(number + 1 for number in numbers)])
        for macro in (UNDEFINED, *(Macro(True, str(value)) for value in values)):
            yield from _settings(condition, names[1:], {**chosen, names[0]: macro})


def _test_of(head: Directive) -> str:
    if head.keyword.endswith("def"):
        return f"{'!' if head.keyword.endswith('ndef') else ''}defined({head.argument})"
    return with_plain_tests(head.argument)


def _is_default(branch: groups.Branch) -> bool:
    """Whether it is `#ifndef X` with `#define X` inside, as an include guard is."""
    defined = (groups.definition(part) for part in branch.inside if isinstance(part, Directive))
    names = {macro.name for macro in defined if macro}
    return branch.head.keyword == "ifndef" and branch.head.argument in names


def _branches(
    text: str, parts: Sequence[groups.Part], around: tuple[str, ...]
) -> Iterator[tuple[range, tuple[str, ...]]]:
    """The lines and the conditions of each branch, outer ones first."""
    for group in (part for part in parts if isinstance(part, groups.Group)):
        passed_over: tuple[str, ...] = ()
        ends = [*(branch.head for branch in group.branches[1:]), group.endif]
        for branch, end in zip(group.branches, ends, strict=True):
            test = _test_of(branch.head)
            is_plain = branch.head.keyword == "else" or _is_default(branch)
            conditions = (*around, *passed_over, *(() if is_plain else (test,)))
            yield range(branch.head.line + 1, end.line), conditions
            yield from _branches(text, branch.inside, conditions)
            passed_over += (f"!({test})",)


def masked_lines(text: str) -> list[str]:
    """Each line without its comments, its indentation and the inside of its literals."""
    masked = lexer.mask(text)  # which also blanks the line ends inside a comment
    lines, start = [], 0
    for line in text.split("\n"):
        lines.append(" ".join(masked[start : start + len(line)].split()))
        start += len(line) + 1
    return lines


def _code_lines(text: str) -> set[int]:
    """The lines that give a compiler something to do. A conditional or an #error does not."""
    lines = {number for number, line in enumerate(masked_lines(text), 1) if line}
    for directive in lexer.directives(text):
        if directive.keyword in (*groups.TESTS, "else", "endif", "error"):
            lines -= set(range(directive.line, line_at(text, directive.end - 1) + 1))
    return lines


def stretches(path: str, text: str, lines: Collection[int]) -> list[Stretch]:
    """The code among these lines, by branch. Code under `#if 0` is left out."""
    left = _code_lines(text).intersection(lines) if lines else set()
    if not left:
        return []
    whole = range(1, text.count("\n") + 2)
    found = []
    for within, conditions in reversed([(whole, ()), *_branches(text, groups.parse(text), ())]):
        if inside := left.intersection(within):
            left -= inside
            found.append(Stretch(path, tuple(sorted(inside)), within, conditions))
    possible = (each for each in found if "0" not in each.conditions and each.macros is not None)
    return sorted(possible, key=lambda stretch: stretch.lines)


def lines_naming(text: str, names: re.Pattern[str]) -> set[int]:
    """The lines on which the code, as against comments and strings, matches a pattern."""
    return {line_at(text, match.start()) for match in names.finditer(lexer.mask(text))}
