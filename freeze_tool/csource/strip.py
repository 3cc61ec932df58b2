"""Simplify a file's conditionals, keeping its meaning for any setting of the unknown macros."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from freeze_tool.csource import condition, groups, lexer
from freeze_tool.csource.condition import UNDEFINED, Macro, Macros, Simplified, TooDeep
from freeze_tool.csource.groups import Branch, Group, Part
from freeze_tool.csource.lexer import Directive
from freeze_tool.support import limits
from freeze_tool.support.errors import SourceError
from freeze_tool.support.text import splice


@dataclass(frozen=True)
class Cut:
    start: int
    end: int
    text: str
    because: frozenset[str]
    """The macros that decided it."""


@dataclass
class Stripped:
    cuts: list[Cut] = field(default_factory=list)
    overridden: dict[str, int] = field(default_factory=dict)
    """Known macros to which the file gives another meaning, and on which line."""


@lru_cache(maxsize=4)
def _loose(text: str) -> set[str]:
    """Name the file's macros that may be more than one operand, such as `#define M a || b`."""
    bare = {}
    for macro in groups.definitions(text):
        if "||" in macro.body or "?" in macro.body or macro.body.isidentifier():
            body, changed = macro.body, 1
            while changed:
                body, changed = re.subn(r"\([^()]*\)", " ", body)
            bare[macro.name, macro.body] = set(lexer.words(body))
    loose = {"||", "?"}
    while more := {name for (name, _), body in bare.items() if body & loose} - loose:
        loose |= more
    return loose - {"||", "?"}


def _common(states: Sequence[Macros]) -> Macros:
    """Keep what is known whichever of several branches was taken."""
    first, *others = states
    if all(state is first for state in others):
        return first
    merged = {}
    for name, macro in first.items():
        rest = [state.get(name) for state in others]
        if all(other == macro for other in rest):
            merged[name] = macro
        elif macro.defined and all(other and other.defined for other in rest):
            merged[name] = Macro(defined=True)
    return merged


class _Stripper:
    def __init__(self, text: str, given: Macros) -> None:
        self.text = text
        self.given = given
        self.result = Stripped()

    def run(self, parts: Sequence[Part], macros: Macros) -> Macros:
        for part in parts:
            macros = (
                self.group(part, macros) if isinstance(part, Group) else self.note(part, macros)
            )
        return macros

    def note(self, directive: Directive, macros: Macros) -> Macros:
        """Follow what a directive does to a known macro."""
        new: Macro | None
        if defined := groups.definition(directive):
            name, new = defined.name, Macro(True, None if defined.parameters else defined.body)
        elif directive.keyword == "undef":
            name, new = directive.argument.partition(" ")[0], UNDEFINED
        elif popped := re.match(r'pop_macro\s*\(\s*"(\w+)"', directive.argument):
            name, new = popped[1], None
        else:
            return macros
        if name not in self.given:
            return macros
        if new != self.given[name] and (new, self.given[name].body) != (Macro(True, ""), "1"):
            self.result.overridden.setdefault(name, directive.line)
        return {**macros, name: new} if new else {k: v for k, v in macros.items() if k != name}

    def spelling(self, head: Directive) -> tuple[str, str, str]:
        """Split a directive into the text before its keyword, the keyword, and what follows."""
        raw = self.text[head.start : head.end]
        pattern = re.compile(rf"(?:#|%:)\s*({head.keyword})\b")
        if not (match := pattern.search(lexer.mask(raw))):
            return "#", head.keyword, f" {head.argument}\n"
        return raw[: match.start(1)], head.keyword, raw[match.end() :]

    def judge(self, head: Directive, macros: Macros) -> Simplified:
        if head.keyword == "else":
            return Simplified(True, "")
        names = lexer.IDENTIFIER.findall(head.argument)
        if macros.keys().isdisjoint(names):
            return Simplified(None, "")
        if head.keyword.endswith("def"):
            if names[0] not in macros:
                return Simplified(None, "")
            truth = macros[names[0]].defined != head.keyword.endswith("ndef")
            return Simplified(truth, "", frozenset(names[:1]))
        try:
            return condition.simplify(self.spelling(head)[2], macros, _loose(self.text))
        except (TooDeep, RecursionError) as error:
            problem = f"this condition nests deeper than the limit of {limits.NESTING}"
            raise SourceError(problem, head.line, hint="Split it up.") from error

    def new_head(self, head: Directive, simplified: Simplified, *, first: bool) -> str | None:
        """Write the directive that opens a surviving branch. Give None if it stays as it is."""
        if simplified.truth and first:
            return ""
        if head.keyword == "else":
            return None
        before, keyword, rest = self.spelling(head)
        if simplified.truth:
            return f"{before}else{rest[len(rest.rstrip(chr(13) + chr(10))) :]}"
        keyword = keyword.removeprefix("el") if first else keyword
        if keyword == head.keyword and not simplified.used:
            return None
        return before + keyword + (simplified.text if simplified.used else rest)

    def group(self, group: Group, macros: Macros) -> Macros:
        cuts: list[tuple[int, int, str]] = []
        alive: list[Branch] = []
        used: frozenset[str] = frozenset()
        settled = unwrapped = False
        for branch in group.branches:
            head = branch.head
            simplified = Simplified(False, "") if settled else self.judge(head, macros)
            used |= simplified.used
            if simplified.truth is False:
                cuts.append((head.start, branch.end, ""))
                continue
            if (text := self.new_head(head, simplified, first=not alive)) is not None:
                cuts.append((head.start, head.end, text))
            settled = bool(simplified.truth)
            unwrapped = settled and not alive
            alive.append(branch)
        if unwrapped or not alive:
            cuts.append((group.endif.start, group.endif.end, ""))
        self.result.cuts += [Cut(*cut, used) for cut in cuts]
        after = [self.run(branch.inside, macros) for branch in alive]
        return _common(after if settled else [*after, macros])


def plan(text: str, macros: Macros) -> Stripped:
    stripper = _Stripper(text, macros)
    stripper.run(groups.parse(text), macros)
    return stripper.result


def strip(text: str, macros: Macros) -> str:
    return splice(text, [(cut.start, cut.end, cut.text) for cut in plan(text, macros).cuts])
