"""Random nested conditionals, judged by the real preprocessor."""

import os
import random

import pytest

from freeze_tool.csource import groups, lexer
from freeze_tool.csource.condition import UNDEFINED, Macro
from freeze_tool.csource.strip import strip
from tests.support.cpp import meanings

SEEDS = range(3000 if os.environ.get("FREEZE_FUZZ") == "long" else 120)
UNKNOWN = ["X", "Y"]
VALUES = ["0", "1", "2", "-1", "3u", "1+2", "(4)", "X", "0x8000000000000000"]
LITERALS = [
    "0",
    "1",
    "2",
    "7",
    "0u",
    "010",
    "1L",
    "'a'",
    "0xffffffffffffffff",
    "9223372036854775807",
]
BINARY = [*["&&", "||"] * 6, "==", "!=", "<", ">", "<=", ">=", "+", "-", "*", "&", "|", "^"]


def expression(rng, depth):
    name = rng.choice("ABCXY")
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([name, name, f"defined({name})", f"defined {name}", rng.choice(LITERALS)])
    a, b, c = (expression(rng, depth - 1) for _ in range(3))
    gap = rng.choice([" ", " ", " \\\n  ", " /* c */ "])
    return rng.choice(
        [
            *[f"{a}{gap}{rng.choice(BINARY)} {b}"] * 5,
            *[f"({a})"] * 2,
            f"{rng.choice('!!-~+')} {a}",
            f"{a} ? {b} : {c}",
            f"({a}) {rng.choice('/%')} (({b}) | 1)",
            f"(({a}) {rng.choice(['<<', '>>'])} (({b}) & 63))",
        ]
    )


def block(rng, depth):
    text = ""
    for _ in range(rng.randint(1, 3)):
        text += f"line_{rng.randrange(10**6)}\n"
        name = rng.choice("ABC")
        if rng.random() < 0.06:
            text += f"#undef {name}\n" + rng.choice(["", f"#define {name} {rng.choice(VALUES)}\n"])
        if depth:
            other = rng.choice("ABCXY")
            text += rng.choice(
                [f"#ifdef {other}", f"#ifndef {other}", *[f"#if {expression(rng, 3)}"] * 4]
            )
            text += f"\n{block(rng, depth - 1)}"
            for _ in range(rng.randrange(3)):
                text += f"#elif {expression(rng, 3)}\n{block(rng, depth - 1)}"
            text += rng.choice(["", f"#else\n{block(rng, depth - 1)}"]) + "#endif\n"
    return text


@pytest.mark.parametrize("seed", SEEDS)
def test_the_preprocessor_agrees(seed):
    rng = random.Random(seed)
    bodies = {name: rng.choice([None, None, None, *VALUES]) for name in "ABC"}
    macros = {name: Macro(True, body) if body else UNDEFINED for name, body in bodies.items()}
    flags = [f"-D{name}={body}" if body else f"-U{name}" for name, body in bodies.items()]
    text = block(rng, 2)

    output = strip(text, macros)

    expected = meanings(text, flags, UNKNOWN)
    assert expected
    assert meanings(output, flags, UNKNOWN) == expected
    changed = {d.argument for d in lexer.directives(text) if d.keyword == "undef"}
    left = {name for directive in lexer.directives(output) for name in groups.tested(directive)}
    assert left <= {*UNKNOWN, *changed}
    if not changed:
        assert strip(output, macros) == output
