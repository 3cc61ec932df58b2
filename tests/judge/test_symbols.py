"""Callers still compile, and every symbol resolves."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tests.judge.importing import append, function, judged, rename_upstream, the_finding
from tests.support.run import commit_all, edit

CALLER = "fs/toyfs/file.c"
NOTICE = "/* You may use this file under the BSD licence or under the GPL, as you choose. */\n"
# unpack.c has a warning, so it is always compiled with kbuild's own flags. This one is not.
QUIET = "src/pack.c"


def add_upstream(toy, code, path="src/unpack.c"):
    line = append(toy.upstream / path, code)
    commit_all(toy.upstream, "Add a function")
    return line


def take_newest(toy):
    commit_all(toy.kernel, "Prepare")
    toy.run("import", "--no-cleanups", "--tag", "HEAD", "--apply", expect=0)


def test_a_new_64_bit_division_does_not_link_for_32_bits(whole):
    wide = "unsigned long long"
    add_upstream(whole, function("TOY_half", "return a / 16;", wide, f"{wide} a"))
    assert judged(whole)["judged"]["configurations"] == ["x86_64", "i386"]
    line = add_upstream(whole, function("TOY_ratio", "return a / b;", wide, f"{wide} a, {wide} b"))
    finding = the_finding(whole)
    assert (finding["kind"], finding["path"], finding["line"]) == ("division", "src/unpack.c", line)
    assert "div_u64" in finding["hint"]


def test_a_division_by_a_constant_does_not_link_where_the_compiler_saves_space(whole):
    wide = "unsigned long long"
    add_upstream(whole, function("TOY_tenth", "return a / 10;", wide, f"{wide} a"), QUIET)
    judged(whole)
    warn = "__attribute__((__cold__, __noinline__)) " + function(
        "TOY_warn", '__asm__("nop");', "void"
    )
    # Alone this is done with multiplications, but not once it is inlined on the path of an error.
    helper = f"static {wide} fifth({wide} a) {{ return a / 5; }}\n"
    body = "if (a & 1) { TOY_warn(); return fifth(a); } return fifth(~a);"
    add_upstream(whole, warn + helper + function("TOY_onError", body, wide, f"{wide} a"), QUIET)
    assert the_finding(whole)["kind"] == "division"


def test_an_unused_function_does_not_cost_a_second_compile(whole, tmp_path):
    wide = "unsigned long long"
    unused = f"static __attribute__((unused)) {wide} ratio({wide} a) {{ return 100 / a; }}\n"
    add_upstream(whole, unused, QUIET)
    log, spy = tmp_path / "gcc.log", tmp_path / "bin/gcc"
    append(spy, f'#!/bin/sh\necho "$@" >>{log}\nexec {shutil.which("gcc")} "$@"\n')
    spy.chmod(0o755)
    env = {"PATH": f"{spy.parent}:{os.environ['PATH']}", "FREEZE_CACHE_DIR": str(tmp_path / "c")}
    judged(whole, env=env)
    compiles = re.findall(r"(?m) -c .*/lib/toy/pack\.c$", log.read_text())
    assert {"-fno-inline" in each for each in compiles} == {True}


def test_a_function_that_kept_code_declares_for_itself_must_exist(whole):
    code = "size_t TOY_bound(size_t);\n" + function("toy_room", "return TOY_bound(1);")
    append(whole.kernel / "lib/toy/stats.c", f"#include <linux/types.h>\n{code}")
    append(whole.kernel / "lib/toy/Makefile", "toy-y += stats.o\n")
    judged(whole)
    rename_upstream(whole, "TOY_bound", "TOY_worstCase")
    finding = the_finding(whole)
    assert (finding["path"], "TOY_bound" in finding["message"]) == ("lib/toy/stats.c", True)


def test_a_function_that_upstream_now_has_too_is_defined_twice(whole):
    own = function("TOY_extra", "return 0;", "int")
    append(whole.kernel / "lib/toy/stats.c", own)
    append(whole.kernel / "lib/toy/Makefile", "toy-y += stats.o\n")
    add_upstream(whole, own)
    assert "`TOY_extra` is also in" in the_finding(whole)["message"]


def test_a_caller_of_a_removed_function_is_a_finding(whole):
    line = append(whole.kernel / CALLER, function("toyfs_room", "return TOY_bound(512);"))
    assert CALLER in judged(whole)["judged"]["units"]
    rename_upstream(whole, "TOY_bound", "TOY_worstCase")
    finding = the_finding(whole)
    assert (finding["kind"], finding["path"], finding["line"]) == ("caller", CALLER, line)


def test_a_call_under_an_option_or_through_a_header_is_compiled(whole):
    append(whole.kernel / "fs/toyfs/toyfs.h", "#include <linux/toy.h>\n")
    code = function("toyfs_debug", "return TOY_bound(1);")
    text = f'#include "toyfs.h"\n#ifdef CONFIG_DEBUG_FS\n{code}#endif\n'
    append(whole.kernel / "fs/toyfs/debug.c", text)
    append(whole.kernel / "fs/toyfs/Makefile", "obj-$(CONFIG_TOY_FS) += debug.o\n")
    assert judged(whole)["judged"]["not_compiled"] == []
    rename_upstream(whole, "TOY_bound(size_t size)", "TOY_bound(size_t size, int level)")
    finding = the_finding(whole)
    assert (finding["path"], finding["line"]) == ("fs/toyfs/debug.c", 3)


def test_a_caller_that_cannot_be_built_here_has_its_names_checked(whole):
    edit(whole.kernel / CALLER, "#include <linux/highmem.h>", "#include <soc/board.h>")
    append(whole.kernel / CALLER, function("toyfs_room", "return TOY_bound(512);"))
    assert [each["path"] for each in judged(whole)["judged"]["not_compiled"]] == [CALLER]
    rename_upstream(whole, "TOY_bound", "TOY_worstCase")
    finding = the_finding(whole)
    assert (finding["path"], "TOY_bound" in finding["message"]) == (CALLER, True)


@pytest.mark.parametrize("includer", ["file.c", "../../drivers/glue.h"])
def test_a_relative_include_leads_to_the_patched_library(whole, includer):
    append(whole.upstream / "src/private.h", NOTICE + "#define TOY_STEP 2\n")
    add_upstream(whole, '#include "private.h"\n')
    take_newest(whole)
    path = Path(os.path.normpath(whole.kernel / "fs/toyfs" / includer))
    append(path, f'#include "{os.path.relpath(whole.kernel / "lib/toy/private.h", path.parent)}"\n')
    above = "" if includer == "file.c" else f'#include "{includer}"\n'
    append(whole.kernel / CALLER, above + function("toyfs_step", "return TOY_STEP;"))
    rename_upstream(whole, "TOY_STEP", "TOY_STRIDE")
    finding = the_finding(whole)
    assert (finding["path"], "TOY_STEP" in finding["message"]) == (CALLER, True)


def add_driver(toy, code):
    """It is built in, and includes nothing of the library's."""
    append(toy.kernel / "fs/Makefile", "obj-y += acme.o\n")
    return append(toy.kernel / "fs/acme.c", code)


def test_built_in_code_that_declares_a_function_for_itself_needs_it_to_stay(whole):
    add_upstream(whole, function("TOY_hidden", "return 1;", "int"))
    take_newest(whole)
    add_driver(whole, "int TOY_hidden(void);\n" + function("acme", "return TOY_hidden();", "int"))
    rename_upstream(whole, "TOY_hidden", "TOY_inner")
    report = judged(whole, expect=1)
    (finding,) = report["findings"]
    assert (finding["path"], finding["message"]) == ("fs/acme.c", "`TOY_hidden` is undefined")
    assert report["error"]["message"].startswith("the tree's own code does not fit")


def test_a_new_function_that_a_driver_defines_too_is_a_finding(whole):
    own = function("TOY_extra", "return 0;", "int")
    add_upstream(whole, own)
    add_driver(whole, "static int TOY_extra(void) { return 0; }\n")
    judged(whole)
    (whole.kernel / "fs/acme.c").write_text(own)
    finding = the_finding(whole)
    assert (finding["kind"], finding["path"], finding["line"]) == ("link", "fs/acme.c", 1)

    # With one of the old functions beside it, this is a second copy, which never could be built in.
    append(whole.kernel / "fs/copy.c", function("TOY_bound", "return 0;"))
    judged(whole)


def test_a_public_function_that_comes_to_need_an_unexported_one_does_not_link(whole):
    line = append(whole.kernel / CALLER, function("toyfs_run", "return TOY_LONGEST_RUN;"))
    longest = "TOY_API size_t TOY_longest(void);\n#define TOY_LONGEST_RUN TOY_longest()"
    edit(whole.upstream / "src/toy.h", "#define TOY_LONGEST_RUN 255", longest)
    add_upstream(whole, "size_t TOY_longest(void) { return 255; }\n")
    finding = the_finding(whole)
    assert (finding["path"], finding["line"]) == (CALLER, line)
    assert "lib/toy/unpack.c does not export it" in finding["message"]


def test_a_pick_is_judged_in_the_same_way(whole):
    wide = "unsigned long long"
    add_upstream(whole, function("TOY_ratio", "return a / b;", wide, f"{wide} a, {wide} b"))
    assert "64-bit division" in whole.run("pick", "HEAD", "-o", whole.patch, expect=1).err
