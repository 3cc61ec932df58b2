"""Rules in their first form: one folder for zstd and Linux together, which names no library."""

from pathlib import Path

import pytest

from freeze_tool.bench.workloads import Suite
from freeze_tool.check.harness import Harness
from freeze_tool.recipe.load import load_recipe
from freeze_tool.verify.setup import Setup
from tests.support.importing import run_import
from tests.support.run import git, slim_kernel

OLD = Path(__file__).parent / "fixtures/rules-36fea58"
DIGEST = "c8d23546142b9a55"
"""What 36fea58 recorded in Freeze-Rules for these."""


def test_they_keep_the_digest_that_commits_recorded():
    assert load_recipe(OLD).digest == DIGEST


def test_one_file_that_holds_them_all_works_too(tmp_path):
    texts = [path.read_text().replace("schema = 1\n", "") for path in sorted(OLD.glob("*.toml"))]
    (tmp_path / "all.toml").write_text("schema = 1\n" + "".join(texts))
    assert load_recipe(tmp_path / "all.toml").digest == DIGEST


@pytest.mark.parametrize("part", [Setup.of, Suite.of, lambda recipe: Harness.of(recipe.places)])
def test_they_borrow_what_the_other_commands_need(part):
    assert part(load_recipe(OLD)) == part(load_recipe())


def test_they_import(tmp_path):
    kernel, patch = slim_kernel("6.12", tmp_path / "linux"), tmp_path / "zstd.patch"
    run_import(kernel, "--rules", OLD)
    assert f"Freeze-Rules: digest={DIGEST}" in patch.read_text()
    git(kernel, "am", patch)
    assert git(kernel, "log", "-1", "--format=%s") == "zstd: Import upstream v1.5.7"
    assert "(__GNUC__ >= 11)" in (kernel / "lib/zstd/common/portability_macros.h").read_text()
