import shutil

import pytest

from freeze_tool.kernel.tree import KernelTree
from freeze_tool.recipe.load import load_recipe
from freeze_tool.review.regenerate import Request
from freeze_tool.review.run import review
from freeze_tool.review.submission import from_patch
from freeze_tool.upstream.locate import open_source
from tests.support.run import commit_all

WHY = "We need longer runs.\n\nCc: B <b@example.invalid>\n---\nv2: rebased\n"
LINK = "https://example.invalid/why"


@pytest.fixture(scope="package")
def sent(shared_toy, tmp_path_factory):
    """Shared: the toy with callers in two subsystems, and its update as a patch and a series."""
    toy = shared_toy.copy(tmp_path_factory.mktemp("sent") / "toy")
    shutil.copytree(toy.kernel / "fs/toyfs", toy.kernel / "drivers/block/ram")
    commit_all(toy.kernel, "Add a driver")
    for old, new in (("-1", "-2"), ("-2", "-3")):
        toy.commit_kernel("ToyFS: Fail otherwise", "fs/toyfs/file.c", old, new)
    toy.commit_kernel("Longer runs", "include/linux/toy_lib.h", "RUN 127", "RUN 255")
    (toy.root / "why").write_text(WHY)
    own = "--message", "why", "--link", LINK, "-s"
    toy.run("import", *own, "-o", toy.patch, expect=0)
    toy.run("import", *own, "--series", "-o", "series", "--cover-letter", "cover", expect=0)
    return toy


@pytest.fixture
def reviewed(sent, tmp_path):
    def run(text):
        (tmp_path / "given").write_text(text)
        recipe = load_recipe(sent.recipe)
        request = Request(open_source(str(sent.upstream), recipe.lib), recipe)
        return review(from_patch(KernelTree.open(sent.kernel), tmp_path / "given"), request)

    return run
