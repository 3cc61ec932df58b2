"""Bad input gets one message and exit 2, and nothing is written."""

import os
import shutil

import pytest

from freeze_tool.support.files import shipped
from tests.support import inputs
from tests.support.importing import release_copy, run_import
from tests.support.run import edit, git, snapshot


def missing_tag(kernel, folder):
    return [], {"tag": "v1.5.3"}, "The nearest is v1.5.2 or v1.5.4"


def option_as_tag(kernel, folder):
    return ["--tag=--output=x"], {"tag": None}, "has no tag or commit --output=x"


def not_zstd(kernel, folder):
    return [], {"upstream": kernel / "fs"}, "is not zstd"


def repository_of_something_else(kernel, folder):
    return [], {"upstream": kernel, "tag": None}, "is not zstd"


def not_a_kernel(kernel, folder):
    return ["--kernel", inputs.release("1.5.7")], {}, "is not a Linux source tree"


def shallow_clone(kernel, folder):
    git(folder, "clone", "-q", "--depth=1", "--bare", f"file://{inputs.upstream()}", "shallow")
    return [], {"upstream": folder / "shallow"}, "git fetch --unshallow"


def folder_without_base(kernel, folder):
    return [], {"upstream": inputs.release("1.5.7")}, "--base-upstream"


def base_newer_than_tree(kernel, folder):
    return ["--base", "v1.5.4"], {}, "newer than the tree"


def uncommitted(kernel, folder):
    edit(kernel / "lib/Kconfig", "ZSTD", "ZSTD ")
    return ["--apply"], {}, "uncommitted changes, such as lib/Kconfig"


def unbalanced_upstream(kernel, folder):
    (release_copy("1.5.7", folder / "zstd") / "lib/common/new.h").write_text("\n#if A\n")
    words = ["--base-upstream", inputs.upstream()]
    return words, {"upstream": folder / "zstd"}, "lib/common/new.h:2: this #if has no #endif"


def unbalanced_kernel(kernel, folder):
    edit(kernel / "lib/zstd/common/debug.c", "/* *", "#endif\n/* *")
    return [], {}, "lib/zstd/common/debug.c:1: this #endif has no #if"


def unbalanced_shim(kernel, folder):
    edit(kernel / "lib/zstd/common/mem.h", "/* SPDX", "#endif\n/* SPDX")
    return [], {}, "lib/zstd/common/mem.h:1: this #endif has no #if"


def misspelt_rule(kernel, folder):
    edit(
        shutil.copytree(shipped("rules/zstd"), folder / "rules") / "files.toml", "paths =", "path ="
    )
    return ["--rules", folder / "rules"], {}, "Did you mean `paths`?"


def downgrade(kernel, folder):
    return [], {"tag": "v1.5.0"}, "--allow-downgrade"


def unsigned(kernel, folder):
    return ["--require-signature"], {}, "the tag is not signed"


def no_spatch(kernel, folder):
    (folder / "bin").mkdir()
    os.symlink(shutil.which("git"), folder / "bin/git")
    how = {"cleanups": True, "env": {"PATH": str(folder / "bin")}}
    return [], how, "apt-get install coccinelle), or pass --no-cleanups"


def series_into_a_used_folder(kernel, folder):
    return ["--series", "-o", kernel], {}, "which freeze did not write"


def output_over_a_source(kernel, folder):
    return ["-o", kernel / "lib/zstd/Makefile"], {}, "is a file of the kernel tree"


def line_swallowed_by_a_list(kernel, folder):
    with (kernel / "lib/zstd/Makefile").open("a") as makefile:
        makefile.write("CFLAGS_compress/zstd_opt.o += -Os\n")
    return [], {}, "Makefile:44: a backslash"


CASES = [
    output_over_a_source,
    line_swallowed_by_a_list,
    missing_tag,
    option_as_tag,
    not_zstd,
    repository_of_something_else,
    not_a_kernel,
    shallow_clone,
    folder_without_base,
    base_newer_than_tree,
    uncommitted,
    unbalanced_upstream,
    unbalanced_kernel,
    unbalanced_shim,
    misspelt_rule,
    downgrade,
    unsigned,
    no_spatch,
    series_into_a_used_folder,
]


@pytest.mark.parametrize("case", CASES)
def test_refused(case, kernel, tmp_path):
    words, how, expected = case(kernel, tmp_path)
    before = snapshot(tmp_path)
    outcome = run_import(kernel, "--quiet", "--json", *words, **how, expect=2)
    assert expected in outcome.err
    assert len(outcome.err.splitlines()) == 2
    assert (outcome.json["schema"], outcome.json["ok"]) == (1, False)
    assert snapshot(tmp_path) == before
