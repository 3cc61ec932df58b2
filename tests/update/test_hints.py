"""Each hint that proposes a rule is followed here, and its finding goes."""

import re
from pathlib import Path

import pytest

from freeze_tool.recipe.load import load_recipe
from tests.check.planting import append, rule
from tests.support.run import freeze, snapshot

PACK = "src/pack.c"


def call(code):
    return f"int TOY_x(char *s);\nint TOY_x(char *s) {{ return {code}; }}"


def said(toy, stage):
    report = toy.run("check", "--json", "--stage", stage).json
    return report["findings"]


def follow(toy, table, body, stage="import"):
    """The first finding's hint names `table`, and a rule of that table ends every finding."""
    found = said(toy, stage)
    hint = min(found, key=lambda finding: finding["severity"])["hint"]
    assert f"[[{table}]]" in hint
    if body is None:  # the hint spells it out
        body = re.search(r"headers = \[.*?\]|names = \{.*?\}", hint)[0]
    (toy.recipe / "hint.toml").write_text(f"schema = 1\n{rule(table, body)}")
    assert said(toy, stage) == []


GUARDED_CALL = f"#ifndef __NO_LIBC__\n{call('shout(s)')}\n#endif"
UNREACHED = "#ifdef __riscv_xlen\n#ifndef __NO_LIBC__\n#define TOY_FREE(s) free(s)\n#endif\n#endif"
CLASH = "#include <string.h>\nstatic inline int likely(int a, int b) { return a + b; }"


@pytest.mark.parametrize(
    ("code", "table", "body"),
    [
        (
            "#include <sys/types.h>",
            "include",
            "headers = ['<sys/types.h>']\nto = '<linux/types.h>'",
        ),
        ("#ifndef __NO_SIMD__\n#include <simd.h>\n#endif", "resolve", "define = {__NO_SIMD__='1'}"),
        ("#include <linux/bitops.h>", "provided", None),
        ("#ifdef FAST_PATH\n#endif", "resolve", "undefine = ['FAST_PATH']"),
        ("#ifdef FAST_PATH\n#endif", "varying", "names = ['FAST_PATH']"),
        (CLASH, "rename", None),
        (UNREACHED, "resolve", "define = { __NO_LIBC__ = '1' }"),
        (call("!zero(s, 0, 1)"), "rename", "names = { zero = '__builtin_memset' }"),
        (GUARDED_CALL, "resolve", "define = { __NO_LIBC__ = '1' }"),
    ],
)
def test_following_a_hint_ends_the_finding(toy, code, table, body):
    append(toy.upstream, PACK, code, code)
    follow(toy, table, body)


def test_a_symbol_that_every_kernel_has(toy):
    """Only the link shows this one, as the compiler itself makes the call."""
    code = call("__builtin_strlen(s)")
    append(toy.upstream, PACK, code, code)
    follow(toy, "provided", "symbols = ['strlen']", "build")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("foreign.c", "/* All rights reserved. */\n"),
        ("odd name.c", ""),
        ("toy_module.c", ""),
        ("link.c", None),
    ],
)
def test_a_file_that_cannot_be_taken_is_dropped(toy, name, text):
    path = toy.upstream / "src" / name
    path.symlink_to("/etc/hostname") if text is None else path.write_text(text)
    follow(toy, "drop", f"paths = ['src/{name}']")


def test_a_file_that_is_in_the_way_gets_another_path(toy):
    (toy.upstream / "src/toy_module.c").write_text("/* BSD or GPL. */\n")
    (finding,) = said(toy, "import")
    assert "[[select]]" in finding["hint"]
    other = rule("select", "source = 'src/toy_module.c'\nto = 'lib/toy/other.c'")
    (toy.recipe / "a.toml").write_text(f"schema = 1\n{other}")
    assert said(toy, "import") == []


def test_a_header_that_the_tree_has_under_another_name(toy):
    toy.add_kbuild()
    (toy.kernel / "arch/x86").mkdir(parents=True)
    (toy.kernel / "arch/x86/Kconfig").touch()
    toy.commit_upstream("Include", PACK, '"toy.h"', '"toy.h"\n#include <linux/new_limits.h>')
    words = ("import", "--tag", "HEAD", "--no-cleanups", "--json", "-o", toy.patch)
    (finding,) = toy.run(*words, expect=1).json["findings"]
    assert "[[include]] rule with headers = ['<linux/new_limits.h>']" in finding["hint"]
    other = rule("include", "headers = ['<linux/new_limits.h>']\nto = '<linux/limits.h>'")
    (toy.recipe / "hint.toml").write_text(f"schema = 1\n{other}")
    assert toy.run(*words, expect=0).json["findings"] == []


def test_the_shipped_rules_are_found_copied_and_added_to(tmp_path):
    shipped = Path(freeze("rules", expect=0).out.strip())
    copy = tmp_path / "rules"
    freeze("rules", "--copy", copy, expect=0)
    assert snapshot(copy) == snapshot(shipped)
    assert load_recipe(copy).digest == load_recipe().digest
    (copy / "mine.toml").write_text("schema = 1\n" + rule("varying", "names = ['X']"))
    assert load_recipe(copy).by_id["planted"].names == ("X",)
    assert "is in the way" in freeze("rules", "--copy", copy, expect=2).err
    assert (copy / "mine.toml").exists()
