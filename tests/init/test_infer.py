"""Which rules `init` infers, and which differences it leaves to the merge."""

import pytest

from freeze_tool.init.infer import infer
from freeze_tool.init.write import recipe_text
from freeze_tool.passes.run import transform
from freeze_tool.recipe.load import linux_rules, parse_rules
from freeze_tool.recipe.schema import Library, Select

TRACE = "#ifdef TRACE\ntrace(1);\n#endif\n"
NOTICE = "/* Under the MIT licence. */\n"


def after_the_rules(theirs, ours):
    """Infer rules from two lists of files, write and load them, and give what they make."""
    upstream, tree = (
        {f"{folder}/{number}.c": text for number, text in enumerate(side)}
        for folder, side in (("src", theirs), ("lib", ours))
    )
    rules = infer(tree, dict(zip(tree, theirs, strict=True)), linux_rules())
    library = Library(id="", reason="", name="x", folder="lib/")
    select = Select(id="", reason="All.", source="src/", to="lib/")
    recipe = parse_rules({"x.toml": recipe_text("A test.", library, [select, *rules])})
    return list(transform(upstream, recipe).files.values())


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ([TRACE + "int a;\n"], ["int a;\n"]),
        (["#if FAST\nint a;\n#else\nint b;\n#endif\n"], ["int a;\n"]),
        (["#ifndef API\n#define API extern\n#endif\nAPI int a;\n"], ["int a;\n"]),
        (
            ["#ifndef PURE\n#define PURE x\n#endif\nPURE int a;\n"],
            ["#define PURE y\nPURE int a;\n"],
        ),
        (["#if defined(__GNUC__) && __GNUC__ > 4\n#endif\n"], ["#if __GNUC__ > 4\n#endif\n"]),
        (["#include <a.h>\n"] * 2, ['#include "a.h"\n'] * 2),
        (["#include <a.h>\n"] * 2, ['#include "a.h"\n', "#include <a.h>\n"]),
        (["sum_t a;\n", "sum_t b;\n"], ["struct sum a;\n", "struct sum b;\n"]),
        (["/** Not kernel-doc. */\nint a;\n"], ["/* Not kernel-doc. */\nint a;\n"]),
        (["f();\n/* fall through */\ncase 1:\n"], ["f();\nfallthrough;\ncase 1:\n"]),
        ([NOTICE] * 2, ["// SPDX-License-Identifier: MIT\n" + NOTICE] * 2),
        ([NOTICE] * 2, ["// SPDX-License-Identifier: MIT\n" + NOTICE, NOTICE]),
    ],
)
def test_the_rules_reproduce_the_tree(theirs, ours):
    assert after_the_rules(theirs, ours) == ours


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        # The tree still tests the macro elsewhere.
        ([TRACE + "int a;\n", TRACE], ["int a;\n", TRACE]),
        # It gave up one block, and would want the next for that option or architecture.
        (["#ifdef CONFIG_SMP\nint b;\n#endif\nint a;\n"], ["int a;\n"]),
        (["#ifdef __aarch64__\nint b;\n#endif\nint a;\n"], ["int a;\n"]),
        # One edited line may be a fix.
        (["copy(a, b);\n"], ["copy_safely(a, b);\n"]),
        # So may another function, or one with more arguments, however often it is used.
        (["strncpy(a, b, n);\n"] * 2, ["memcpy(a, b, n);\n"] * 2),
        (["least(a, b);\n"] * 2, ["least_t(int, a, b);\n"] * 2),
        # The notice does not offer that licence, so an import would stop at the rule.
        (
            ["/* All rights reserved. */\n", NOTICE, NOTICE],
            ["// SPDX-License-Identifier: MIT\n"] * 3,
        ),
    ],
)
def test_a_change_of_the_kernels_own_becomes_no_rule(theirs, ours):
    assert after_the_rules(theirs, ours) == theirs
