"""Read the values that a module takes from a library's public headers when it is compiled.

No symbol carries these, so an old module keeps them for good. They are the enumerators, the macros
and the inline functions. libclang works each one out, so that a new spelling is no change:

    #define ROOM(size) ((size) + (1 << 4))      ROOM(0) = 16, ROOM(1) = 17, ... ROOM(4096) = 4112

What has no value against the stand-in headers, such as `4 * PAGE_SIZE`, is read as its expansion.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.items import Item, items
from freeze_tool.csource.libclang import TARGETS, Target, pretty
from freeze_tool.glue.interface import Interface, Place, parsed, public_headers
from freeze_tool.support.text import Tree, line_at

Value = int | str

# A size macro is tried at the edges of the usual blocks. The first is the one that a report shows.
_SIZES = (4096, 0, 1, 2, 15, 16, 255, 256, 4095, 65535, 1 << 16, 1 << 17, 1 << 20, 1 << 28)
# An enumerator whose value cannot be worked out gets that of the one before it, plus one.
_NO_VALUE = 0x5EED_F00D
_PROBE = "freeze_probe.c"
_PRELUDE = """\
#include <linux/limits.h>
#include <linux/types.h>
#define freeze_quoted(...) #__VA_ARGS__
#define freeze_expanded(...) freeze_quoted(__VA_ARGS__)
"""


class ConstantUse(NamedTuple):
    """One way to use a constant."""

    expression: str
    """Such as `ROOM(4096)`."""
    branch: str
    """Empty for the definition that is in force, and else which of them is meant."""
    target: str = ""

    def __str__(self) -> str:
        target = f" on {self.target}" if self.target != TARGETS[0].name else ""
        return f"{self.expression}{target}{self.branch}"


@dataclass
class Constant:
    place: Place
    values: dict[ConstantUse, Value] = field(default_factory=dict)

    def paired_with(self, new: "Constant") -> dict[ConstantUse, tuple[Value, Value]]:
        """Pair the old and the new value of each use that both versions allow."""
        pairs = {}
        for use, now in new.values.items():
            if use in self.values:
                pairs[use] = self.values[use], now
                continue
            # The number of definitions has changed, so any old one may be this one.
            olds = [
                value
                for old, value in self.values.items()
                if (old.expression, old.target) == (use.expression, use.target)
            ]
            if olds:
                pairs[use] = (now if now in olds else olds[0]), now
        return pairs


class _Definition(NamedTuple):
    parameters: Sequence[str] | None
    body: str
    place: Place


def _inline(item: Item, interface: Interface, place: Place) -> _Definition:
    """Read an inline function as a macro. One that only returns a value can be worked out."""
    signature = interface.functions.get(item.name)
    parameters = [name for _, name in signature.parameters] if signature else []
    tokens = item.tokens
    body = tokens[tokens.index("{") :]
    if body[1] == "return" and body.count(";") == 1 and body[-2] == ";":
        body = ["(", *body[2:-2], ")"]
    return _Definition(parameters, " ".join(body), place)


def _definitions(tree: Tree, interface: Interface) -> dict[str, list[_Definition]]:
    """Find each macro and inline function, in every branch of the conditionals."""
    found: dict[str, list[_Definition]] = {}
    for path in public_headers(tree):
        text = tree[path]
        for directive in lexer.directives(text):
            if macro := groups.definition(directive):
                listed = macro.parameters
                parameters = None if listed is None else re.findall(r"[\w.]+", listed)
                definition = _Definition(parameters, macro.body, (path, directive.line))
                found.setdefault(macro.name, []).append(definition)
        for item in items(text):
            if item.kind == "function":
                place = path, line_at(text, item.code_start)
                found.setdefault(item.name, []).append(_inline(item, interface, place))
    return found


def _arguments(parameters: Sequence[str] | None) -> list[str]:
    """List the calls to try: every size for all parameters, and then for each one alone."""
    if parameters is None:
        return [""]
    every = range(len(parameters))
    calls = [[size for _ in every] for size in _SIZES]
    for varied in every:
        calls += [[size if at == varied else _SIZES[0] for at in every] for size in _SIZES]
    return list(dict.fromkeys(f"({', '.join(map(str, call))})" for call in calls))


class _Probe:
    """A C file that asks clang for the value and the expansion of many expressions."""

    def __init__(self, tree: Tree, versions: Sequence[str]) -> None:
        self.tree = tree
        self.questions: list[tuple[str, ConstantUse, str]] = []
        self.setup = _PRELUDE + "".join(f'#include "{path}"\n' for path in public_headers(tree))
        # A version is meant to change. With its parts at 0, what is made of them stays too.
        self.setup += "".join(f"#undef {name}\n#define {name} 0\n" for name in versions)

    def ask(self, name: str, use: ConstantUse, expression: str) -> None:
        self.questions.append((name, use, expression))

    def ask_of(self, name: str, definitions: Sequence[_Definition]) -> None:
        """Ask for the macro as it is in force, and for each definition under a name of our own."""
        for call in _arguments(definitions[0].parameters):
            self.ask(name, ConstantUse(name + call, ""), name + call)
        for number, (parameters, body, _) in enumerate(definitions, 1):
            alias = f"freeze_{name}_{number}"
            listed = "" if parameters is None else f"({', '.join(parameters)})"
            self.setup += f"#define {alias}{listed} {body}\n"
            branch = f" (definition {number} of {len(definitions)})" if definitions[1:] else ""
            for call in _arguments(parameters):
                self.ask(name, ConstantUse(name + call, branch), alias + call)

    def _expansions(self, target: Target) -> dict[int, str]:
        lines = [
            f"const char freeze_{number}[] = freeze_expanded({expression});\n"
            for number, (_, _, expression) in enumerate(self.questions)
        ]
        found = {}
        for unit in parsed({**self.tree, _PROBE: self.setup + "".join(lines)}, [_PROBE], target):
            for cursor in unit.parsed.cursor.get_children():
                if number := re.fullmatch(r"freeze_(\d+)", cursor.spelling):
                    quoted = pretty(cursor).partition(" = ")[2]
                    found[int(number[1])] = re.sub(r'\\(["\\])', r"\1", quoted[1:-1])
        return found

    def _numbers(self, expressions: Mapping[int, str], target: Target) -> dict[int, int]:
        lines = [
            f"enum {{ freeze_before_{number} = {_NO_VALUE - 1}, freeze_{number} = ({code}) }};\n"
            for number, code in expressions.items()
        ]
        found = {}
        for unit in parsed({**self.tree, _PROBE: self.setup + "".join(lines)}, [_PROBE], target):
            wrong = {(each.path, each.line) for each in unit.diagnostics() if each.is_error}
            for cursor in unit.parsed.cursor.get_children():
                place = unit.place(cursor.location)
                if cursor.kind.name != "ENUM_DECL" or place[0] != _PROBE or place in wrong:
                    continue
                for answer in list(cursor.get_children())[1:]:
                    if answer.enum_value != _NO_VALUE:
                        found[int(answer.spelling.removeprefix("freeze_"))] = answer.enum_value
        return found

    def answers(self, target: Target) -> Iterator[tuple[str, ConstantUse, Value]]:
        expansions = self._expansions(target)
        # A statement or a brace would end the enumeration, and spoil the questions after it.
        expressions = {
            number: self.questions[number][2]
            for number, text in expansions.items()
            if text and not re.search(r"[;{}]", lexer.mask(text))
        }
        numbers = self._numbers(expressions, target)
        for number, (name, use, expression) in enumerate(self.questions):
            # A name that expands to itself and has no value is defined in another branch only.
            if number in numbers or expansions.get(number, expression) != expression:
                text = " ".join(lexer.words(expansions[number]))
                yield name, use._replace(target=target.name), numbers.get(number, text)


def holds_a_value(value: Value) -> bool:
    """Say whether this is a number, or could be one. An attribute or a type's name is not."""
    if isinstance(value, int):
        return True
    if "__attribute" in value or "__declspec" in value:
        return False
    words = lexer.words(value)
    return any(word == "sizeof" or word.isupper() or word[0] in "0123456789\"'" for word in words)


def read_constants(
    tree: Tree, interface: Interface, versions: Sequence[str]
) -> dict[str, Constant]:
    """Read every public constant, for 64 and 32 bits, but the macros of the version."""
    probe = _Probe(tree, versions)
    found = {}
    for name, enumerator in interface.enumerators.items():
        found[name] = Constant(enumerator.place)
        probe.ask(name, ConstantUse(name, ""), name)
    for name, definitions in _definitions(tree, interface).items():
        whole = [each for each in definitions if _is_balanced(each.body)]
        if name not in versions and whole == definitions:
            found.setdefault(name, Constant(definitions[0].place))
            probe.ask_of(name, definitions)
    for target in TARGETS[:2]:
        for name, use, value in probe.answers(target):
            found[name].values[use] = value
    return {
        name: each for name, each in found.items() if any(map(holds_a_value, each.values.values()))
    }


def _is_balanced(body: str) -> bool:
    code = lexer.mask(body)
    return code.count("(") == code.count(")")
